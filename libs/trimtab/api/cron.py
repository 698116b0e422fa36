"""Cron expressions and time zones, as resources spell them.

A time that daylight saving skips fires at the jump, and a time that it repeats fires the first time.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from trimtab.errors import InputError

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONGEST_SHIFT = timedelta(hours=2)  # of a clock, for daylight saving


def zone_named(name: str, place: str) -> tzinfo:
    try:
        if name == "localtime":  # a file beside the zones, which means something else on each machine
            raise ValueError(name)
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            place, f"{name[:60]!r} is not a time zone", "use an IANA name, such as Europe/Paris"
        ) from error


def firings_around(expression: str, zone: tzinfo, now: datetime, place: str) -> tuple[datetime, datetime]:
    """The latest at or before `now`, and the first after it. Raises InputError."""
    try:
        return _firings_around(expression, zone, now.replace(second=0, microsecond=0))
    except (CronSimError, ValueError) as error:
        cause = f"{expression[:60]!r} is not a cron expression ({str(error).lower()})"
        raise InputError(place, cause, "write minute, hour, day of month, month and weekday") from error


@lru_cache(maxsize=4096)
def always_coincides(expression: str, other: str) -> bool:
    """Whether `other` is known to fire whenever `expression` does. False if either cannot be read."""
    try:
        first, second = (CronSim(_normalised(each), datetime(2000, 1, 1, tzinfo=UTC)) for each in (expression, other))
    except (CronSimError, ValueError):
        return False
    times = first.minutes <= second.minutes and first.hours <= second.hours and first.months <= second.months
    is_daily = second.day_and and second.days >= set(range(1, 32)) and second.weekdays >= set(range(7))
    days = first.day_and == second.day_and and first.days <= second.days and first.weekdays <= second.weekdays
    return times and (is_daily or days)


@lru_cache(maxsize=4096)
def _firings_around(expression: str, zone: tzinfo, minute: datetime) -> tuple[datetime, datetime]:
    fields = _normalised(expression)
    # Near a shift, the order on the wall clock is not the order in time. So begin clear of it, and compare instants.
    offsets = {(minute + side * _LONGEST_SHIFT).astimezone(zone).utcoffset() for side in (-1, 1)}
    margin = _LONGEST_SHIFT * (len(offsets) - 1)
    before = _firings(fields, (minute + margin + timedelta(seconds=1)).astimezone(zone), reverse=True)
    after = _firings(fields, (minute - margin).astimezone(zone), reverse=False)
    latest, following = next((t for t in before if t <= minute), None), next((t for t in after if t > minute), None)
    if latest is None or following is None:
        raise ValueError("it never fires")
    return latest, following


def _firings(fields: str, start: datetime, *, reverse: bool) -> Iterator[datetime]:
    return (firing.astimezone(UTC) for firing in CronSim(fields, start, reverse=reverse))


def _normalised(expression: str) -> str:
    fields = _SHORTHANDS.get(expression.strip().lower(), expression).replace("?", "*").split()
    if len(fields) != 5:
        raise ValueError(f"it has {len(fields)} fields")
    # A day field with a step is a restriction, so that either may match. cronsim takes any leading * for none.
    fields[2] = re.sub(r"^\*/(?!1$)", "1-31/", fields[2])
    fields[4] = re.sub(r"(?<![\w-])(\*|\w+)/(?!1$)", lambda step: f"{step[1].replace('*', '0')}-6/", fields[4])
    return " ".join(fields)
