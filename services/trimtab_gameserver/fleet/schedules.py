"""Which of a set's schedules applies, and what that makes of its autoscaling."""

from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.api.cron import firings_around, zone_named
from trimtab.api.duration import read_duration
from trimtab.api.game.autoscaling import Autoscaling, Schedule
from trimtab.errors import InputError

_REPLACED = ("min_available", "max_available", "min_replicas", "max_replicas", "counters", "lists")


class InForce(NamedTuple):
    rule: Autoscaling
    schedule: Schedule | None
    until: datetime | None  # when any schedule next begins or ends


def in_force(rule: Autoscaling, now: datetime) -> InForce:
    """Raises InputError for a fault in any schedule, whether or not it applies now."""
    applying, edges = [], []
    for index, schedule in enumerate(rule.schedules):
        applies, changes = _state_of(schedule, now, f"spec.autoscaling.schedules[{index}]")
        edges += [edge for edge in changes if edge and edge > now]
        if applies:
            applying.append(schedule)
    if not applying:
        return InForce(rule, None, min(edges, default=None))
    return InForce(under(applying[0], rule), applying[0], min(edges, default=None))


def under(schedule: Schedule, rule: Autoscaling) -> Autoscaling:
    given = {name: getattr(schedule, name) for name in _REPLACED}
    merged = replace(rule, schedules=(), **{name: value for name, value in given.items() if value is not None})
    if schedule.max_replicas is not None:  # a bound that the schedule gives outranks one that it inherits
        merged = replace(merged, min_replicas=min(merged.min_replicas, schedule.max_replicas))
    return merged


def _state_of(schedule: Schedule, now: datetime, place: str) -> tuple[bool, list[datetime | None]]:
    """Whether it applies, and the times at which that may change."""
    start, end = schedule.between.start, schedule.between.end
    if start and end and end <= start:
        raise InputError(f"{place}.between.end", "it is not after start")
    is_between = (start is None or start <= now) and (end is None or now < end)
    if (period := schedule.active_period) is None:
        return is_between, [start, end]
    zone = zone_named(period.timezone, f"{place}.activePeriod.timezone")
    opened, opens = firings_around(period.start_cron, zone, now, f"{place}.activePeriod.startCron")
    closes = opened + timedelta(seconds=read_duration(f"{place}.activePeriod.duration", period.duration))
    return is_between and now < closes, [start, end, opens, closes]
