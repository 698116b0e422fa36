"""One pod under load, as a fluid queue. The sandbox and the benchmarks share it."""

from dataclasses import dataclass
from typing import NamedTuple

BACKLOG_SECONDS = 10  # requests beyond this much work are dropped


class Load(NamedTuple):
    rate: float  # requests per second
    cpu_per_request: float  # CPU seconds
    wait_per_request: float = 0.0  # a dependency's delay, which no CPU shortens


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
    backlog: float = 0.0  # requests that wait for CPU
    serving: float = 0.0  # requests that run, or wait for the dependency

    def step(self, load: Load, cores: float, seconds: float) -> Outcome:
        rate, cost, wait = load
        capacity = cores / cost
        offered = self.backlog + rate * seconds
        served = min(offered, capacity * seconds)
        self.backlog = min(offered - served, BACKLOG_SECONDS * capacity)

        utilisation = min(rate / capacity, 0.99)
        own_time = cost / min(cores, 1) + wait
        queueing = cost / cores * utilisation / (1 - utilisation)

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
