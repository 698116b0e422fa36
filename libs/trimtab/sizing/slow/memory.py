"""The memory request: a margin above the week's peak. A pod cannot give memory back, so no pattern is followed."""

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import HOUR
from trimtab.sizing.slow.peaks import SampledPeaks

_MIB = 2**20
LEAST = 16 * _MIB
_MARGIN = 1.085
_SLOT = 6 * HOUR
_GROWTH, _SURPLUS = 1.01, 0.1


class MemoryHistory:
    def __init__(self, rows: int) -> None:
        self.week = SampledPeaks(_SLOT, int(7 * 24 * HOUR / _SLOT) + 1, rows)

    def advance(self, now: float) -> None:
        self.week.advance(now)

    def note(self, working_set: Floats) -> None:
        self.week.note(working_set)

    def recommendation(self) -> Floats:
        """In whole MiB, or NaN before the first sample."""
        wanted = np.maximum(np.ceil(_MARGIN * self.week.highest() / _MIB) * _MIB, LEAST)
        return np.where(np.isnan(self.week.values).all(axis=0), np.nan, wanted)


def next_request(request: Floats, recommendation: Floats) -> Floats:
    is_due = (recommendation > _GROWTH * request) | (recommendation < (1 - _SURPLUS) * request)
    return np.where(is_due | np.isnan(request), recommendation, request)
