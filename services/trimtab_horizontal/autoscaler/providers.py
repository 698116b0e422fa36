"""Asks each provider for its count, and picks one."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from trimtab.api.horizontal.autoscaler import PortraitValue, Provider
from trimtab.api.horizontal.portrait import PortraitData
from trimtab.errors import InputError
from trimtab_horizontal.cron import Schedule, schedule_at

_NOTHING = Schedule(None, None, None)


class Dynamic(NamedTuple):
    """What is known of a Dynamic provider's portrait."""

    data: PortraitData | None = None
    failure: str = ""
    pending: bool = False  # its algorithm has yet to run, so the data may be out of date
    measured_at: int | None = None  # the online count from which the data was worked out, if that matters
    futile: str = ""  # what in its spec can never act


@dataclass(frozen=True)
class Choice:
    value: PortraitValue | None
    failures: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    next_edge: datetime | None = None  # when any provider's count may change


def choose(providers: Sequence[Provider], portraits: Mapping[str, Dynamic], now: datetime) -> Choice:
    """The highest priority wins; on a tie, the most replicas; then the first."""
    offers, failures, pending, edges = [], [], [], []
    for index, provider in enumerate(providers):
        name, schedule = str(provider.type), _NOTHING
        try:
            if provider.type == "Static" and provider.static:
                schedule = Schedule(provider.static.replicas, None, None)
            elif provider.type == "Cron" and provider.cron:
                schedule = schedule_at(provider.cron.crons, now, f"spec.portraitProviders[{index}].cron.crons")
            elif provider.dynamic:
                name = f"Dynamic-{provider.dynamic.portrait_type}"
                portrait = portraits.get(provider.dynamic.portrait_type, Dynamic(pending=True))
                failures += [f"{name}: {portrait.failure}"] if portrait.failure else []
                pending += [name] if portrait.pending else []
                schedule = schedule_of(portrait.data, now)
        except InputError as error:
            failures.append(f"{name}: {error}")
        edges.append(schedule.next_edge)
        if schedule.replicas is not None:
            value = PortraitValue(name, schedule.replicas, schedule.until)
            offers.append(((provider.priority, value.replicas, -index), value))
    winner = max(offers, key=lambda offer: offer[0])[1] if offers else None
    return Choice(winner, tuple(failures), tuple(pending), earliest(*edges))


def schedule_of(data: PortraitData | None, now: datetime) -> Schedule:
    """Raises InputError."""
    if data is None or (data.expire_time and data.expire_time <= now):
        return _NOTHING
    if data.type == "Static" and data.static:
        schedule = Schedule(data.static.replicas, None, None)
    elif data.type == "Cron" and data.cron:
        schedule = schedule_at(data.cron.crons, now, "status.portraitData.cron.crons")
    elif data.type == "TimeSeries" and data.time_series:
        points = sorted(data.time_series.time_series, key=lambda point: point.timestamp)
        past = bisect_right(points, now.timestamp(), key=lambda point: point.timestamp)
        following = datetime.fromtimestamp(points[past].timestamp, UTC) if past < len(points) else None
        schedule = Schedule(points[past - 1].replicas if past else None, following, following)
    else:
        raise InputError("status.portraitData", f"type {data.type} lacks its block")
    until, next_edge = earliest(schedule.until, data.expire_time), earliest(schedule.next_edge, data.expire_time)
    return Schedule(schedule.replicas, until, next_edge)


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
