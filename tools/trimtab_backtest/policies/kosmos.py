"""KOSMOS as it was published: a PI controller for each pod, a 30 s window, and one of its two replica logics.

As in its own benchmarks, pods have a node each, and a minimum of the size that they start at.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from trimtab.sizing.laws.gain_control import Gains, gain_control
from trimtab_backtest.fleet import Fleet
from trimtab_backtest.run import Seen
from trimtab_backtest.scenario import STEP, Scenario

_WINDOW = 30 // STEP
_QUIET, _UP_AFTER, _DOWN_AFTER = 150, 15, 30  # seconds
_SATURATED, _DEAD_BAND = 0.8, 0.2
_MOST_REPLICAS = 100_000


def proposal(replicas: int, response_time: float, target: float, saturation: float, *, like_hpa: bool) -> int:
    proportional = max(math.floor(replicas * response_time / target + 0.5), 1)
    if like_hpa:
        return replicas if abs(response_time / target - 1) <= _DEAD_BAND else min(proportional, _MOST_REPLICAS)
    return replicas + 1 if saturation > _SATURATED else min(replicas, proportional)


@dataclass
class Gate:
    """Lets a proposal through once it has pointed the same way for long enough."""

    changed_at: float = 0
    since: float = 0
    direction: int = 0

    def next_count(self, replicas: int, proposed: int, now: float) -> int:
        direction = (proposed > replicas) - (proposed < replicas) if now - self.changed_at >= _QUIET else 0
        if direction != self.direction:
            self.direction, self.since = direction, now
        if not direction or now - self.since <= (_UP_AFTER if direction > 0 else _DOWN_AFTER):
            return replicas
        self.changed_at, self.direction = now, 0
        return proposed


@dataclass
class _Pod:
    window: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_WINDOW))  # requests, seconds
    gains: tuple[float, ...] = (math.nan,) * len(Gains._fields)


class Kosmos:
    def __init__(self, scenario: Scenario, *, adaptive: bool, like_hpa: bool) -> None:
        self._scenario, self._adaptive, self._like_hpa = scenario, adaptive, like_hpa
        self._pods: dict[int, _Pod] = {}
        self._gate = Gate()

    def start(self, work: float) -> tuple[int, float]:
        cores = max(self._scenario.max_cores * _SATURATED * 0.75, self._scenario.pod_cores)
        return max(math.ceil(work / cores / _SATURATED), 1), cores

    def act(self, fleet: Fleet, seen: Seen) -> None:
        self._pods = {group.number: self._pods.get(group.number) or _Pod() for group in fleet.serving}
        for group, outcome in seen.outcomes:
            if pod := self._pods.get(group.number):
                pod.window.append((outcome.finished, outcome.finished * outcome.response_time))
        pods, scenario = list(self._pods.values()), self._scenario
        requests, seconds = np.array([[sum(each[i] for each in pod.window) for pod in pods] for i in (0, 1)], float)
        desired, gains = gain_control(
            Gains(*np.array([pod.gains for pod in pods]).T),
            np.array([round(group.cores * 1000) for group in fleet.serving], float),
            seconds / np.maximum(requests, 1e-9),
            np.array(scenario.target),
            self._adaptive,
        )
        learned = zip(*(each.tolist() for each in gains), strict=True)
        for group, pod, millicores, own in zip(fleet.serving, pods, desired.tolist(), learned, strict=True):
            if pod.window:
                pod.gains = own
                fleet.resize(group, max(millicores / 1000, scenario.pod_cores))

        weights = np.array([group.pods for group in fleet.serving])
        overall = float(weights @ seconds / max(weights @ requests, 1e-9))
        saturation = max(group.cores / fleet.room(group) for group in fleet.serving)
        proposed = proposal(fleet.replicas, overall, scenario.target, saturation, like_hpa=self._like_hpa)
        fleet.scale(self._gate.next_count(fleet.replicas, proposed, fleet.now))
