"""A load that pauses and comes back.

To a trend filter the pause is a collapse and the return a surge that may go on. Both are only the old load, whose
size is known.
"""

import math
from dataclasses import dataclass

from trimtab.sizing import constants

_SMOOTHING = 0.1  # for each sample


@dataclass
class Lull:
    usual_rate: float = 0
    usual_size: int = 0  # the millicores that it had at that rate
    rate: float = 0
    began_at: float | None = None
    _low_at: float = -math.inf
    _carriers: int = 0

    def note(self, now: float, rate: float, size: int, carriers: int, period: float) -> None:
        """`carriers` are the pods that must be able to share the load. If they change, the old size is no guide."""
        self.rate = rate
        if rate < constants.LULL_BEGINS * self.usual_rate:
            self.began_at, self._low_at = self.began_at or now, now
        if self.began_at:
            is_over = now - self._low_at > constants.LULL_PERIODS * period
            if not (is_over or now - self.began_at > constants.LONGEST_LULL_SECONDS or carriers != self._carriers):
                return
            self.began_at, self.usual_rate = None, rate
        if rate >= constants.FAILOVER_RETURNED * self.usual_rate:
            self.usual_size = size
        self.usual_rate += _SMOOTHING * (rate - self.usual_rate) if self.usual_rate else rate
        self._carriers = carriers

    def is_silent(self, now: float, period: float) -> bool:
        is_young = self.began_at is not None and now - self.began_at < constants.LULL_PERIODS * period
        return is_young and self.rate < constants.SILENCE * self.usual_rate

    @property
    def is_within_the_usual(self) -> bool:
        """Whether there has been a lull, and the load since has not gone beyond what it was."""
        return self.began_at is not None and self.rate <= constants.RETURN_MARGIN * self.usual_rate
