"""The `queueModel` law: size for the arrival rate and the backlog in one step.

Every threshold is relative to the target, the size or the load's own noise, so there are no gains to tune. It
grows when the present load does not fit, and shrinks only when even a bad moment would fit with room to spare.
Between the two it leaves the pod alone, which is why it settles.
"""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats, Reading, toward
from trimtab.capacity.diagnosis import Diagnosis
from trimtab.capacity.queueing import cores_for

_MEAN_UTILISATION = 0.85  # at most, at the mean rate
_AIM = 0.7  # of the time that the target leaves for queueing
_MARGIN = 3.0  # standard deviations of the arrival rate to leave room for
_LEVEL_SHIFT = 4.0  # standard deviations beyond which a change is not noise
_DRAIN_WITHIN = 0.6  # of the time to the next sample; the resize itself takes some of it
_SMALLEST_STEP = 1.1
_SAMPLES_BEFORE_SHRINKING = 8  # so that a restart does not act on a first impression
_PATIENCE = 3  # periods of surplus before shrinking


class Level(NamedTuple):
    """The arrival rate as it has been lately. It starts as NaN."""

    samples: Floats
    rate: Floats
    variance: Floats  # relative to the square of the rate
    surplus_since: Floats


def queue_model(
    level: Level, found: Diagnosis, now: Reading[Floats], target: Floats, period: float
) -> tuple[Floats, Level]:
    """The cores that each pod should have."""
    rate, variance, shifted_up = _follow_rate(level, found, now)
    noise = _noise(rate, variance, now.window)
    slack = np.fmax(target - found.wait - found.service, 0.1 * np.minimum(found.service, target))

    def size_for(peak_rate: Floats) -> Floats:
        for_latency = cores_for(peak_rate * found.cost, found.service, _AIM * slack)
        return np.maximum(for_latency, rate * found.cost / _MEAN_UTILISATION)

    comfortable = size_for(np.maximum(rate + _MARGIN * noise, found.arrivals))
    next_look = np.fmax(np.maximum(target, period), np.minimum(found.interval, now.window))
    to_drain = found.backlog * found.cost / (_DRAIN_WITHIN * next_look)
    bare = cores_for(found.arrivals * found.cost, found.service, 0.9 * slack) + to_drain

    # The model alone never grows a pod. Its latency or its measured utilisation has to agree.
    near_target = found.latency > np.where(found.measured, 0.8, 1) * target
    lagging = near_target & (found.cpu_bound | (shifted_up > 0)) & (bare > now.size)
    filling = found.measured & (np.maximum(found.arrivals / 0.97, rate / 0.92) * found.cost > now.size)
    grow = lagging | filling | found.starved
    grown = np.fmax(comfortable + to_drain, now.size * np.where(found.starved, 1.25, _SMALLEST_STEP))

    unused = np.fmax(size_for(rate + (_MARGIN + 2) * noise), comfortable) * _SMALLEST_STEP < now.size
    surplus = (unused | (found.idle & np.isnan(found.cost))) & ~grow & ~near_target
    surplus_since = np.where(surplus, np.fmin(level.surplus_since, now.time), np.nan)
    samples = np.fmax(level.samples, 0) + 1
    shrink = (now.time - surplus_since > (_PATIENCE - 0.5) * period) & (samples >= _SAMPLES_BEFORE_SHRINKING)

    cores = np.select([grow, shrink], [grown, np.nan_to_num(comfortable)], now.size)
    return cores, Level(samples, rate, variance, surplus_since)


def _follow_rate(level: Level, found: Diagnosis, now: Reading[Floats]) -> tuple[Floats, Floats, Floats]:
    """Smooth out noise, but jump to a new level at once."""
    limit = _LEVEL_SHIFT * _noise(level.rate, level.variance, now.window)
    change = found.arrivals - level.rate
    weight = np.fmax(1 / (level.samples + 1), 0.1)
    rate = toward(level.rate, found.arrivals, np.where(np.abs(change) > limit, 1, weight))
    # A jump counts as the largest noise, so that load that keeps jumping earns a wider margin.
    deviation = np.minimum(np.abs(change), limit) / np.maximum(level.rate, 1 / now.window)
    variance = toward(level.variance, deviation**2, np.fmax(1 / level.samples, 0.04))
    rate = np.where(found.failing & ~found.saturated, toward(level.rate, rate, 0), rate)
    return rate, np.where(found.failing | found.slow, level.variance, variance), np.where(change > limit, 1.0, 0.0)


def _noise(rate: Floats, variance: Floats, window: Floats) -> Floats:
    """The standard deviation of a sample's rate: as observed, and at least that of independent arrivals."""
    noise: Floats = np.sqrt(np.fmax(np.fmax(variance, 0.02**2) * rate**2, rate / window))
    return noise
