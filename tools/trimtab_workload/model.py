"""One pod under load, as a fluid queue. The sandbox and the benchmarks share it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

BACKLOG_SECONDS = 10  # requests beyond this much work are dropped


class Load(NamedTuple):
    rate: float  # requests per second
    cpu_per_request: float  # CPU seconds
    wait_per_request: float = 0.0  # a dependency's delay, which no CPU shortens

    def time_alone(self, cores: float) -> float:
        """The response time of a request that meets no queue. It runs on one thread."""
        return self.cpu_per_request / min(cores, 1) + self.wait_per_request


class Outcome(NamedTuple):
    """One step. Requests are counted in fractions."""

    response_time: float  # of a request that arrives in this step
    arrived: float
    finished: float
    dropped: float
    in_flight: float
    cpu_seconds: float


@dataclass
class PodModel:
    backlog: float = 0.0  # requests that wait for CPU or for a worker
    serving: float = 0.0  # requests that run, or wait for the dependency

    def step(self, load: Load, cores: float, seconds: float, workers: float = math.inf) -> Outcome:
        """Each of the `workers` is taken by one request at a time, also while that waits for the dependency."""
        rate, cost = load.rate, load.cpu_per_request
        own_time = load.time_alone(cores)
        capacity = min(cores / cost, workers / own_time)
        offered = self.backlog + rate * seconds
        served = min(offered, capacity * seconds)
        self.backlog = min(offered - served, BACKLOG_SECONDS * capacity)

        utilisation = min(rate / capacity, 0.99)
        queueing = max(cost / cores, own_time / workers) * utilisation / (1 - utilisation)

        # Little's law, kept honest: every request that goes in comes out once.
        finished = max(self.serving + served - served / seconds * own_time, 0)
        self.serving += served - finished
        return Outcome(
            response_time=own_time + queueing + self.backlog / capacity,
            arrived=rate * seconds,
            finished=finished,
            dropped=offered - served - self.backlog,
            in_flight=self.backlog + self.serving,
            cpu_seconds=served * cost,
        )
