"""When to read and when to report. Both follow from the clock, so a report is fresh when the collector wants it."""

import math
from typing import NamedTuple


class Tick(NamedTuple):
    at: float  # Unix time
    reports: bool


class Schedule(NamedTuple):
    period: float
    due: float = 0

    def next_tick(self, now: float, last: float) -> Tick:
        """At most a second apart. One that would come right after the `last` is left out, as too short to measure."""
        ticks = math.ceil(self.period)
        step = self.period / ticks
        after = now if now < last - step else max(now, last + step / 2)  # the clock may have been set back
        number = math.floor((after - self.due) / step) + 1
        # On a starved node a tick can be missed, and its report must not be.
        has_missed = self._periods_at(after) > self._periods_at(last + step / 2)
        return Tick(self.due + number * step, number % ticks == 0 or has_missed)

    def _periods_at(self, time: float) -> int:
        return math.floor((time - self.due) / self.period)
