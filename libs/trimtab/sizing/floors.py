"""The least CPU that a container is left with, in millicores."""

import math
from datetime import UTC, datetime

from trimtab.api.workload_size import Floor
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


def room_between_stalls(use: float, spread: float = constants.WATCHED_BURST_SPREAD) -> int:
    """The same under a node agent. A step is answered within seconds, so only the bursts need room."""
    return math.ceil(min(1000 * (use + math.sqrt(spread * use)), constants.BURSTS_MATTER_UNDER))


def floor_at(floor: Floor, now: float, use: float) -> int:
    """Under this many cores of use. It fades by the hour and not by the period, since every change is a resize."""
    hours = max((now - floor.since.timestamp()) // 3600, 0)
    faded = floor.cpu * math.pow(constants.FLOOR_KEPT_EACH_HOUR, hours)
    return math.floor(faded * min(1000 * use / floor.use, 1) if floor.use else faded)


def raised(old: Floor | None, millicores: int, now: float, use: float = 0) -> Floor:
    """A floor of at least this much. With `use`, in cores, it holds in full only under that much load."""
    if old and floor_at(old, now, use) >= millicores:
        return old
    return Floor(millicores, whole_second(now), math.floor(1000 * use))


def whole_second(time: float) -> datetime:
    """As Kubernetes stores times."""
    return datetime.fromtimestamp(math.floor(time), UTC)
