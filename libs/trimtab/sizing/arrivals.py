"""Follows a workload's arrival rate, and bounds it for the time until the next resize can act.

Four trend filters run side by side, from one that averages minutes to one that believes the last sample. Each
counts as much as it has been right lately. The margin comes from the misses of their joint prediction at the very
lead that it is used for, so it is narrow under a smooth wave and wide under bursts, with nothing to set.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Flags, Floats
from trimtab.capacity.elementwise import (
    Operand,
    clip,
    fmax,
    isnan,
    maximum,
    minimum,
    or_else,
    pick,
    toward,
    where,
)
from trimtab.sizing.scatter import Scatter

_LEVEL_GAINS = (0.04, 0.2, 0.55, 0.95)
_TREND_GAINS = tuple(gain**2 / (2 - gain) for gain in _LEVEL_GAINS)  # Benedict and Bordner's pairing
_LONGEST_LEAD = 12  # samples
_MOMENT = 5  # seconds; the queue's own formula covers the chance within a shorter time

# How many samples each memory spans.
_SCORED, _RECENT, _USUAL, _LONG = 6, 50, 600, 7200
_PRIOR = 500  # samples that the first guess at the long memory is worth

# Misses are measured in standard deviations of independent arrivals.
_LEAST_WIDTH = 3.8
_CLUMP_WIDTH = 4.5  # in deviations of the load's own scatter, whose tail is longer than the normal
_RECENT_SHARE, _LONG_SHARE = 1.5, 2.25
_NORMAL_RECENT, _NORMAL_LONG = 0.5, 1.5  # the two memories, under normal noise
_BURSTY = 2  # of the long memory's root beyond the normal; from here on a surge is taken at its word
_GREATEST_LESSON = 4  # margins; no margin would have covered more
_LEAST_MARGIN = 0.03  # of the rate
_GREATEST_MARGIN = 0.25  # of the rate, for each sample of the lead
_SHORTEST_LEAD = 2  # samples, when they are fresh and their window is one period
_SUDDEN_DROP = 0.5  # of the rate


class _Filter(NamedTuple):
    level: Floats
    trend: Floats  # per sample
    score: Floats  # its mean square error


class Arrivals(NamedTuple):
    """What is carried from one sample to the next. It starts as NaN."""

    samples: Floats
    usual: Floats  # the rate over the last hour or so
    recent_misses: Floats  # their mean square
    long_misses: Floats  # their mean fourth power, which weighs the rare large ones
    scatter: Scatter
    filters: Sequence[_Filter]
    predictions: Sequence[Floats]  # newest first

    @classmethod
    def of(cls, rows: Sequence[Floats]) -> "Arrivals":
        filters = [_Filter(*rows[start : start + 3]) for start in range(7, ROWS - _LONGEST_LEAD, 3)]
        return cls(rows[0], rows[1], rows[2], rows[3], Scatter(*rows[4:7]), filters, rows[-_LONGEST_LEAD:])

    def rows(self) -> list[Floats]:
        return [*self[:4], *self.scatter, *chain.from_iterable(self.filters), *self.predictions]


ROWS = 7 + 3 * len(_LEVEL_GAINS) + _LONGEST_LEAD


class Expectation(NamedTuple):
    rate: Floats  # now
    steady: Floats  # by the slowest filter, which chance hardly moves
    ahead: Floats  # at the lead
    margin: Floats  # on top of that
    chance: Floats  # the part of the margin that even a steady load needs
    fallen_from: Floats  # the rate that was due, if most of a long-known load has just vanished; otherwise NaN


def follow(
    old: Arrivals, rate: Floats, lead: Floats, credible: Flags, counted_for: Floats
) -> tuple[Expectation, Arrivals]:
    """`lead` is in samples. A `rate` that is not credible is replaced by what was expected.

    `counted_for` is the seconds over which requests were counted, and NaN for a rate that only stands for usage.
    """
    samples = or_else(old.samples) + 1
    gains = zip(old.filters, _LEVEL_GAINS, _TREND_GAINS, strict=True)
    filters = [_filtered(each, rate, credible, level_gain, trend_gain) for each, level_gain, trend_gain in gains]
    level, trend = _consensus(filters)
    # A fall is not extrapolated: being early with it saves little, and it may turn at any moment.
    ahead = level + lead * maximum(trend, 0)
    usual = toward(old.usual, level, maximum(1 / samples, 1 / _USUAL))

    due = pick(old.predictions, lead - 1)
    recent, long = or_else(old.recent_misses, _NORMAL_RECENT), or_else(old.long_misses, _NORMAL_LONG)
    deviation = _deviation(or_else(due), usual)
    miss = where(credible, fmax(rate - due, 0), 0) / deviation
    width = _width(recent, long)
    lesson = minimum(miss, _GREATEST_LESSON * width) ** 2
    recent = _taught(recent, lesson, _RECENT, lead)
    long = _taught(long, lesson * lesson, minimum(samples + _PRIOR, _LONG), lead)

    # A sample beyond the margin is no noise, so it is believed at once.
    ahead = where(miss > width, maximum(ahead, rate), ahead)
    least = maximum(_LEAST_WIDTH * np.sqrt(ahead / _MOMENT), _LEAST_MARGIN * ahead)
    margin = clip(_margin(recent, long, ahead, usual, lead), least, least + _GREATEST_MARGIN * lead * ahead)

    steady = filters[0].level
    typical = maximum(steady, usual)
    variance = (typical + 1 / _MOMENT) / minimum(counted_for, _MOMENT)
    scatter = old.scatter.after(rate, variance, samples, credible & (counted_for > 0))
    # A clump is as likely in a lull as at any time, so its margin is neither capped by the rate nor laid on a dip.
    clump = _CLUMP_WIDTH * np.sqrt(scatter.proven * typical / _MOMENT)
    margin = where(clump > 0, maximum(margin, clump + clip(steady - ahead, 0, clump)), margin)

    known = minimum(due, usual)  # the end of a burst is no drop
    dropped = credible & (samples >= _USUAL) & (known - rate > maximum(_SUDDEN_DROP * known, width * deviation))
    learned = Arrivals(samples, usual, recent, long, scatter, filters, [ahead, *old.predictions[:-1]])
    return Expectation(level, steady, ahead, margin, least, where(dropped, known, np.nan)), learned


def _filtered(old: _Filter, rate: Floats, credible: Flags, level_gain: float, trend_gain: float) -> _Filter:
    trend, score = or_else(old.trend), or_else(old.score)
    predicted = where(isnan(old.level), rate, old.level + trend)
    error = where(credible, rate - predicted, 0)
    return _Filter(
        predicted + level_gain * error, trend + trend_gain * error, score + (error * error - score) / _SCORED
    )


def _consensus(filters: Sequence[_Filter]) -> tuple[Floats, Floats]:
    """The level and the trend."""
    level = trend = total = 0 * filters[0].level
    for each in filters:
        weight = (each.score + 1e-12) ** -2
        level, trend, total = level + weight * each.level, trend + weight * each.trend, total + weight
    return maximum(level / total, 0), trend / total


def _taught(mean: Floats, lesson: Floats, span: Operand, lead: Floats) -> Floats:
    """A surprise is missed for a whole lead, and at most quadruples a mean: only repeated ones widen a margin."""
    return minimum(
        mean + (lesson - mean) / span, 4 ** (1 / maximum(lead, _SHORTEST_LEAD)) * maximum(mean, _NORMAL_RECENT)
    )


def _margin(recent: Floats, long: Floats, ahead: Floats, usual: Floats, lead: Floats) -> Floats:
    """Both additions are for loads that have shown bursts, so neither costs a smooth one anything."""
    bursts = maximum(long**0.25 - _NORMAL_LONG**0.25, 0)
    # A miss stays unanswered for the whole lead, so the later the samples are, the rarer it has to be.
    for_lateness = _LONG_SHARE * bursts * (np.sqrt(maximum(lead / _SHORTEST_LEAD, 1)) - 1)
    # The misses were learned at the usual rate. Far above it, the next one is in proportion to the surge itself.
    surge = lead * (ahead - usual) - _SHORTEST_LEAD * usual
    for_surge = minimum(bursts / _BURSTY, 1) * _GREATEST_MARGIN * surge
    return maximum((_width(recent, long) + for_lateness) * _deviation(ahead, usual), for_surge)


def _width(recent: Floats, long: Floats) -> Floats:
    return maximum(_RECENT_SHARE * np.sqrt(recent) + _LONG_SHARE * long**0.25, _LEAST_WIDTH)


def _deviation(rate: Floats, usual: Floats) -> Floats:
    """Of independent arrivals. The usual rate counts most, since a lull does not make the next burst smaller."""
    return np.sqrt((0.25 * rate + 0.75 * usual + 1 / _MOMENT) / _MOMENT)
