"""The highest sample in each of the latest slots of time.

`values` has a row for each age, the present slot first. A clock that goes back begins no new slot.
"""

import numpy as np

from trimtab.capacity.columns import Floats


class Peaks:
    def __init__(self, width: float, slots: int, rows: int) -> None:
        self.width = width
        self.slot: int | None = None
        self.values: Floats = np.full((slots, rows), np.nan)

    def advance(self, now: float) -> bool:
        """Whether a new slot has begun."""
        slot = int(now // self.width)
        if self.slot is not None:
            if slot <= self.slot:
                return False
            self._age(slot - self.slot)
        self.slot = slot
        return True

    def note(self, samples: Floats) -> None:
        self.values[0] = np.fmax(self.values[0], samples)

    def highest(self, ages: slice = slice(None)) -> Floats:
        """0 where there is no sample."""
        peaks: Floats = np.fmax.reduce(self.values[ages], axis=0, initial=0)
        return peaks

    def _age(self, slots: int) -> None:
        self.values = np.roll(self.values, slots, axis=0)
        self.values[:slots] = np.nan


class SampledPeaks(Peaks):
    """Counts only the slots that have a sample, so that a gap makes it forget nothing."""

    def _age(self, slots: int) -> None:
        sampled = ~np.isnan(self.values[0])
        self.values[1:] = np.where(sampled, self.values[:-1], self.values[1:])
        self.values[0] = np.nan
