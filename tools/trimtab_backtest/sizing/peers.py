"""The requests that the VPA and KRR would set. Each sees only earlier samples, and gives NaN until it has an answer."""

import numpy as np
from numpy.typing import NDArray

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY, HOUR
from trimtab.sizing.slow.law import Resources
from trimtab_backtest.policies.vpa_histogram import CPU, MEMORY, DecayingHistograms

_VPA_POD_AGE, _VPA_DIFFERENCE = 12 * HOUR, 0.1
_KRR_WINDOW, _KRR_LEAST_POINTS = 14 * DAY, 100
_KRR_PERCENTILE, _KRR_MEMORY_MARGIN = 95, 1.15
_KRR_LEAST_CORES, _KRR_LEAST_MEMORY = 0.01, 100 * 2**20


def vpa(used: Resources, step: float) -> Resources:
    """Its recommender and updater with their defaults. Pods are resized in place, so they keep their age."""
    steps, rows = used.cores.shape
    recommender, requests = _VpaRecommender(rows), np.empty((2, steps, rows))
    request, created = np.full((2, rows), np.nan), step * np.isnan(used).all(axis=0).argmin(axis=0)
    for index in range(steps):
        now = index * step
        lower, target, upper = recommender.recommendation()
        is_outside = (request < lower) | (request > upper) | (np.isnan(request) & ~np.isnan(target))
        differs = np.nansum(np.abs(request - target) / request, axis=0) >= _VPA_DIFFERENCE
        is_due = is_outside.any(axis=0) | (differs & (now - created >= _VPA_POD_AGE))
        requests[:, index] = request = np.where(is_due, target, request)
        recommender.note(now, Resources(used.cores[index], used.memory[index]), step)
    return Resources(requests[0] / 1000, requests[1])


class _VpaRecommender:
    def __init__(self, rows: int) -> None:
        self._cpu, self._memory = DecayingHistograms(CPU, rows), DecayingHistograms(MEMORY, rows)
        self._days_sampled = np.zeros((2, rows))
        self._day, self._days_peak = 0.0, np.full(rows, np.nan)

    def note(self, now: float, used: Resources, seconds: float) -> None:
        self._days_sampled += ~np.isnan(used) * seconds / DAY
        sampled = np.flatnonzero(~np.isnan(used.cores))
        self._cpu.add(now, sampled, used.cores[sampled], 1)

        # Memory has one sample a day, its peak, which is replaced when it is exceeded.
        if (day := now // DAY * DAY) != self._day:
            self._day, self._days_peak = day, np.full_like(self._days_peak, np.nan)
        peak = np.fmax(self._days_peak, used.memory)
        exceeded = peak > self._days_peak
        replaced, added = np.flatnonzero(exceeded), np.flatnonzero(exceeded | np.isnan(self._days_peak) & (peak >= 0))
        self._memory.add(day, replaced, self._days_peak[replaced], -1)
        self._memory.add(day, added, peak[added], 1)
        self._days_peak = peak

    def recommendation(self) -> Floats:
        """By bound, resource and row."""
        days = self._days_sampled.max(axis=0)
        amounts = np.stack([self._cpu.recommendation(days), self._memory.recommendation(days)], axis=1)
        return np.where(self._days_sampled > 0, amounts, np.nan)


def krr(used: Resources, step: float) -> Resources:
    """Its `simple` strategy, applied once a day."""
    requests = Resources(np.full_like(used.cores, np.nan), np.full_like(used.memory, np.nan))
    day, window = max(round(DAY / step), 1), round(_KRR_WINDOW / step)
    for index in range(day, len(used.cores), day):
        for request in requests:
            request[index : index + day] = request[index - 1]
        cores, memory = (samples[max(index - window, 0) : index] for samples in used)
        if (known := _has_enough(cores)).any():
            usual = np.nanpercentile(cores[:, known], _KRR_PERCENTILE, axis=0)
            requests.cores[index : index + day, known] = np.maximum(usual, _KRR_LEAST_CORES)
        if (known := _has_enough(memory)).any():
            peak = np.nanmax(memory[:, known], axis=0)
            requests.memory[index : index + day, known] = np.maximum(_KRR_MEMORY_MARGIN * peak, _KRR_LEAST_MEMORY)
    return requests


def _has_enough(samples: Floats) -> NDArray[np.bool_]:
    return np.asarray((~np.isnan(samples)).sum(axis=0) >= _KRR_LEAST_POINTS)
