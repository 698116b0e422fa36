"""Kubernetes' HorizontalPodAutoscaler on CPU utilisation, with its default timing and tolerance."""

import math
from collections import deque

from trimtab_backtest.fleet import Fleet
from trimtab_backtest.run import Seen
from trimtab_backtest.scenario import Scenario

SYNC = 15  # seconds
_TOLERANCE = 0.1
_DOWN_WINDOW = 300


def proposal(current: int, measured: int, percent: int, target: int) -> int:
    """`percent` is the utilisation of the `measured` pods. The others are not ready, or have no whole sample yet."""
    ratio = percent / target
    if ratio > 1 and measured < current:
        ratio = int(percent * measured / current) / target  # they count as using nothing
        return current if ratio <= 1 + _TOLERANCE else math.ceil(ratio * current)
    return current if 1 - _TOLERANCE <= ratio <= 1 + _TOLERANCE else math.ceil(ratio * measured)


class Stabiliser:
    """From proposals to counts. `behavior` is whether the HPA has that field, with its defaults."""

    def __init__(self, current: int, now: float, *, behavior: bool = False, window: float = _DOWN_WINDOW) -> None:
        self._window = window
        self._proposals, self._behavior = deque([(now, current)]), behavior

    def next_count(self, current: int, proposed: int, now: float) -> int:
        self._proposals.append((now, proposed))
        while (age := now - self._proposals[0][0]) > self._window or (self._behavior and age == self._window):
            self._proposals.popleft()
        highest = max(count for _, count in self._proposals)
        if self._behavior:
            return max(min(max(proposed, min(current, highest)), max(2 * current, current + 4)), 1)
        return max(min(highest, max(2 * current, 4)), 1)


class Hpa:
    def __init__(self, scenario: Scenario, target: int) -> None:
        self._cores, self._target, self._least = scenario.pod_cores, target, scenario.min_replicas
        self._scale_in, self._stabiliser = scenario.scale_in, Stabiliser(1, 0)

    def start(self, work: float) -> tuple[int, float]:
        replicas = max(math.ceil(100 * work / self._cores / self._target), self._least)
        self._stabiliser = Stabiliser(replicas, 0, behavior=bool(self._scale_in), window=self._scale_in or _DOWN_WINDOW)
        return replicas, self._cores

    def act(self, fleet: Fleet, seen: Seen) -> None:
        if seen.used and seen.used.time == seen.time:
            percent = int(100 * seen.used.cores / self._cores + 1e-9)
            measured = min(seen.used.pods, fleet.ready, fleet.replicas)
            proposed = proposal(fleet.replicas, measured, percent, self._target)
            fleet.scale(max(self._stabiliser.next_count(fleet.replicas, proposed, fleet.now), self._least))
