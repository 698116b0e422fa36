"""Turns all that `spec.autoscaling` asks for at one moment into a plain buffer of idle servers."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.api.game.autoscaling import Autoscaling, CapacityBuffer
from trimtab.api.game.server_set import SetSpec
from trimtab_gameserver.fleet.buffer import Buffer, buffer_of, census_of
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.places import Family, Places, fresh
from trimtab_gameserver.fleet.schedules import in_force, under

_PLACE = "spec.autoscaling"
_ANY_TIME = datetime(2030, 1, 1, tzinfo=UTC)


class Demand(NamedTuple):
    rule: Autoscaling  # with counts of idle servers, and without counters, lists or schedules
    grounds: list[str]  # for the journal
    until: datetime | None  # when a schedule may change it


def demand_of(spec: SetSpec, given: Autoscaling, members: Sequence[Server], now: datetime) -> Demand:
    """Every minimum is kept. Above them all, the lowest maximum holds."""
    rule, schedule, until = in_force(given, now)
    census, buffer = census_of(members), buffer_of(rule)
    # A maximum that a schedule only inherits does not cap its minimum.
    is_uncapped = schedule and schedule.min_available is not None and schedule.max_available is None
    least = (Buffer(buffer.least) if is_uncapped else buffer).minimum(census)
    bounds, grounds = [(least, buffer.maximum(census))], [f"the schedule {schedule.name} applies"] if schedule else []
    for family, name, wanted in _capacity_buffers(rule):
        places = Places.of(spec, family, name, ((each.ops_state, each.game) for each in members))
        bounds.append(_parsed(wanted, f"{_PLACE}.{family}[{name}]").in_servers(places, census.idle))
        grounds.append(f"{places.free} places were free in {name}")
    least = max(each for each, _ in bounds)
    most = min((max(least, each) for _, each in bounds if each is not None), default=None)
    plain = replace(rule, min_available=least, max_available=most, counters={}, lists={}, schedules=())
    return Demand(plain, grounds, until)


def check(spec: SetSpec, given: Autoscaling) -> None:
    """Raises InputError now for what would be wrong under any schedule."""
    in_force(given, _ANY_TIME)
    scheduled = {f"{_PLACE}.schedules[{index}]": under(each, given) for index, each in enumerate(given.schedules)}
    for place, rule in ({_PLACE: given} | scheduled).items():
        Buffer.parse(rule.min_available, rule.max_available, place)
        for family, name, wanted in _capacity_buffers(rule):
            _parsed(wanted, f"{place}.{family}[{name[:80]}]")
            fresh(spec, family, name, f"{place}.{family}")


def _capacity_buffers(rule: Autoscaling) -> Iterator[tuple[Family, str, CapacityBuffer]]:
    for name, wanted in rule.counters.items():
        yield "counters", name, wanted
    for name, wanted in rule.lists.items():
        yield "lists", name, wanted


def _parsed(wanted: CapacityBuffer, place: str) -> Buffer:
    return Buffer.parse(wanted.min_available, wanted.max_available, place)
