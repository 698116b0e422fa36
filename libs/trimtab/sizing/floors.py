"""The least CPU that a container is left with, in millicores."""

import math
from typing import NamedTuple

from trimtab.sizing import constants


def default_floor(template: int) -> int:
    """For a container whose limit follows its request: a quarter of its template, and at least 100m."""
    return min(max(math.ceil(constants.FLOOR_SHARE * template), constants.FLOOR_CPU), template)


def room_for_bursts(use: float, template: int, *, sees_throttling: bool) -> int:
    """The limit that a container needs for its bursts, and to outlast a step in its load until that is seen.

    `use` is in cores. The work that arrives in one quota period strays by the square root of its mean.
    """
    spread = constants.BURST_SPREAD if sees_throttling else constants.UNSEEN_BURST_SPREAD
    for_bursts = 1000 * (use + math.sqrt(spread * use))
    for_a_step = min(1000 * constants.STEP * use, 1000 * use + constants.STEP_CPU, constants.STEP_SHARE * template)
    return math.ceil(min(max(for_bursts, for_a_step), constants.BURSTS_MATTER_UNDER))


class FadingFloor(NamedTuple):
    """What a size that proved too small leaves behind."""

    millicores: int
    set_at: float
    use: float = 0  # cores, if the floor holds only for this much load

    def at(self, now: float, use: float) -> int:
        """It fades by the hour and not by the period, since every change of it is a resize."""
        hours = max((now - self.set_at) // 3600, 0)
        faded = self.millicores * math.pow(constants.FLOOR_KEPT_EACH_HOUR, hours)
        return math.floor(faded * min(use / self.use, 1) if self.use else faded)


def higher(old: FadingFloor | None, new: FadingFloor, use: float) -> FadingFloor:
    return old if old and old.at(new.set_at, use) > new.at(new.set_at, use) else new
