"""The VerticalPodAutoscaler's recommender and updater, with the defaults of its version 1.8.

It never changes the count, so it is given, with hindsight, enough replicas for the run's peak.
"""

import math
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY, HOUR, Series
from trimtab_backtest.fleet import Fleet, Group
from trimtab_backtest.policies.vpa_histogram import CPU, DecayingHistograms
from trimtab_backtest.run import Seen
from trimtab_backtest.scenario import Scenario

_PERIOD = 60
_HISTORY = 8 * DAY
_PEAK_UTILISATION = 0.85


class Recommendation(NamedTuple):
    """In millicores."""

    lower: int
    target: int
    upper: int


class Histogram:
    """CPU samples, whose weight halves each day."""

    def __init__(self) -> None:
        self._histogram = DecayingHistograms(CPU, 1)
        self._samples, self._first, self._last = 0, math.inf, 0.0

    def add(self, times: Floats, cores: Floats, pods: int) -> None:
        self._histogram.add(times, np.zeros(len(cores), int), cores, pods)
        self._first, self._last = min(self._first, times[0]), times[-1]
        self._samples += pods * len(cores)

    def recommendation(self) -> Recommendation:
        days = min((self._last - self._first) / DAY, self._samples / 1440)
        return Recommendation(*(int(amount) for amount in self._histogram.recommendation(np.array([days]))[:, 0]))


class Vpa:
    def __init__(self, scenario: Scenario, history: Series, peak: float, *, in_place: bool) -> None:
        self._most, self._in_place = round(scenario.max_cores * 1000), in_place
        self._replicas = max(math.ceil(peak / scenario.max_cores / _PEAK_UTILISATION), 2)
        self._histogram, past = Histogram(), history.last(int(_HISTORY // history.step))
        used = np.minimum(past.values / self._replicas, scenario.max_cores)
        self._histogram.add(past.times - past.end - _PERIOD, used, self._replicas)

    def start(self, work: float) -> tuple[int, float]:
        target = max(self._histogram.recommendation().target, math.ceil(1150 * work / self._replicas))
        return self._replicas, min(target, self._most) / 1000

    def act(self, fleet: Fleet, seen: Seen) -> None:
        if seen.used is None or seen.time % _PERIOD:
            return
        self._histogram.add(np.array([seen.time]), np.array([seen.used.cores]), fleet.ready)
        advice = Recommendation(*(min(amount, self._most) for amount in self._histogram.recommendation()))
        fleet.template = advice.target / 1000  # its webhook sizes every new pod
        budget = max(fleet.replicas // 2 - (fleet.replicas - fleet.ready), 0)
        for group in [group for group in fleet.serving if _is_due(group, advice, fleet.now)]:
            if not (pods := min(group.pods, budget)):
                break
            budget -= pods
            if self._in_place and fleet.template <= fleet.room(group):
                fleet.resize(fleet.split(group, pods), fleet.template)
            else:
                fleet.evict(group, pods)


def _is_due(group: Group, advice: Recommendation, now: float) -> bool:
    request = round(group.cores * 1000)
    differs = abs(request - advice.target) >= 0.1 * request
    outside = not advice.lower <= request <= advice.upper
    return request != advice.target and (outside or (differs and now - group.ready_at >= 12 * HOUR))
