"""Windows between the firings of two cron expressions. One is open when its latest start is after its latest end."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab.api.cron import firings_around, zone_named
from trimtab.api.horizontal.fields import ReplicaCron
from trimtab.errors import InputError


class Schedule(NamedTuple):
    replicas: int | None  # None outside every window
    until: datetime | None  # the end of the window that decides
    next_edge: datetime | None


def schedule_at(crons: Sequence[ReplicaCron], now: datetime, place: str) -> Schedule:
    """Raises InputError."""
    windows, edges, names = [], [], set()
    for index, cron in enumerate(crons):
        at = f"{place}[{index}]"
        if cron.name in names:
            raise InputError(f"{at}.name", f"{cron.name[:60]!r} is used twice")
        names.add(cron.name)
        zone = zone_named(cron.time_zone, f"{at}.timeZone")
        started, next_start = firings_around(cron.start, zone, now, f"{at}.start")
        ended, next_end = firings_around(cron.end, zone, now, f"{at}.end")
        edges += [next_start, next_end]
        if started > ended:
            windows.append((cron.replicas, next_end))
    replicas, until = max(windows, default=(None, None))
    return Schedule(replicas, until, min(edges, default=None))
