"""The `queueModel` law: size for the arrival rate and the backlog in one step.

Every threshold is relative to the target, the size or the load's own noise, so there are no gains to tune. It
grows when the present load does not fit, and shrinks only when even a bad moment would fit with room to spare.
Between the two it leaves the pod alone, which is why it settles.
"""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats, Reading, or_else, toward
from trimtab.capacity.diagnosis import Diagnosis
from trimtab.capacity.queueing import cores_for

_MEAN_UTILISATION = 0.85  # at most, at the mean rate
_AIM = 0.7  # of the time that the target leaves for queueing
_MARGIN = 3.0  # standard deviations of the arrival rate to leave room for
_LEVEL_SHIFT = 4.0  # standard deviations beyond which a change is not noise
_DRAIN_WITHIN = 0.6  # of the time to the next sample; the resize itself takes some of it
_LOOK_AHEAD = 5  # samples of a rising trend to size for
_SMALLEST_STEP = 1.1
_SAMPLES_BEFORE_SHRINKING = 8  # so that a restart does not act on a first impression
_PATIENCE = 3  # periods of surplus before shrinking


class Level(NamedTuple):
    """The arrival rate as it has been lately. It starts as NaN."""

    samples: Floats
    rate: Floats
    trend: Floats  # per sample
    bias: Floats  # the smoothed error of the prediction
    variance: Floats  # of the noise, relative to the square of the rate
    error: Floats  # of the previous prediction
    surplus_since: Floats
    shrunk_at: Floats  # the rate at the last shrink, until the pod grows again
    regret: Floats  # how often lately a shrink was undone under the same load


def queue_model(
    before: Level, found: Diagnosis, now: Reading[Floats], target: Floats, period: float
) -> tuple[Floats, Level]:
    """The cores that each pod should have."""
    level = _follow(before, found, now)
    rate, noise = level.rate, _noise(level, now)
    climb = np.maximum(level.trend - 0.1 * noise, 0)
    slack = np.fmax(target - found.wait - found.service, 0.1 * np.minimum(found.service, target))

    def size_for(peak_rate: Floats) -> Floats:
        for_latency = cores_for(peak_rate * found.cost, found.service, _AIM * slack)
        return np.maximum(for_latency, rate * found.cost / _MEAN_UTILISATION)

    comfortable = size_for(np.maximum(rate + _MARGIN * noise, found.arrivals) + _LOOK_AHEAD * climb)
    next_look = np.fmax(np.maximum(target, period), np.minimum(found.interval, now.window))
    to_drain = found.backlog * found.cost / (_DRAIN_WITHIN * next_look)
    bare = cores_for(found.arrivals * found.cost, found.service, 0.9 * slack) + to_drain

    # The model alone never grows a pod. Its latency or its measured utilisation has to agree.
    near_target = found.latency > np.where(found.measured, 0.8, 1) * target
    lagging = near_target & (found.cpu_bound | (rate > 1.1 * before.rate)) & (bare > now.size)
    soon = np.maximum(found.arrivals / 0.97, (rate + 0.5 * noise + 3 * climb) / 0.95)
    filling = found.measured & (soon * found.cost > now.size)
    grow = lagging | filling | found.starved
    grown = np.fmax(comfortable + to_drain, now.size * np.where(found.starved, 1.25, _SMALLEST_STEP))

    # Each shrink that noise alone undoes widens the band, so that steady load ends in a steady size.
    undone = grow & (np.abs(before.rate - before.shrunk_at) < 2 * noise)
    regret = 0.999 * or_else(before.regret) + undone
    unused = np.fmax(size_for(rate + (2 + regret) * _MARGIN * noise), comfortable) * _SMALLEST_STEP < now.size
    surplus = (unused | (found.idle & np.isnan(found.cost))) & ~grow & ~near_target
    surplus_since = np.where(surplus, np.fmin(before.surplus_since, now.time), np.nan)
    shrink = (now.time - surplus_since > (_PATIENCE - 0.5) * period) & (level.samples >= _SAMPLES_BEFORE_SHRINKING)

    cores = np.where(grow, grown, np.where(shrink, or_else(comfortable), now.size))
    shrunk_at = np.where(grow, np.nan, np.where(shrink, rate, before.shrunk_at))
    return cores, level._replace(surplus_since=surplus_since, shrunk_at=shrunk_at, regret=regret)


def _follow(old: Level, found: Diagnosis, now: Reading[Floats]) -> Level:
    """Holt's smoothing, which speeds up while it keeps erring to one side and jumps to a new level at once."""
    noise, trend = _noise(old, now), or_else(old.trend)
    predicted = np.maximum(old.rate + trend, 0)
    error = np.where(found.failing & ~found.saturated, 0, found.arrivals - predicted)
    bounded = np.clip(error, -_LEVEL_SHIFT * noise, _LEVEL_SHIFT * noise)
    bias = toward(or_else(old.bias), bounded, 0.25)
    weight = np.where(
        error != bounded, 1, np.fmax(1 / (old.samples + 1), np.clip(np.abs(bias / noise) - 0.9, 0.08, 0.8))
    )
    # A ramp errs the same way twice in a row. Only what differs from one error to the next is noise.
    jitter = ((bounded - old.error) / np.maximum(np.maximum(old.rate, found.arrivals), 1 / now.window)) ** 2 / 2
    variance = toward(old.variance, jitter, np.fmax(1 / old.samples, 0.04))
    return old._replace(
        samples=np.fmax(old.samples, 0) + 1,
        rate=np.where(np.isnan(old.rate), found.arrivals, predicted + weight * error),
        trend=0.9 * trend + or_else(0.4 * np.where(old.samples >= 3, weight, 0) ** 2 * bounded),
        bias=bias,
        variance=np.where(found.failing | found.slow, old.variance, variance),
        error=bounded,
    )


def _noise(level: Level, now: Reading[Floats]) -> Floats:
    """The standard deviation of a sample's rate: as observed, and at least that of independent arrivals."""
    independent = np.maximum(level.rate, 1e-3) / now.window
    noise: Floats = np.sqrt(np.fmax(np.fmax(level.variance, 0.02**2) * level.rate**2, independent))
    return noise
