"""From a FleetAutoscaler's policy to a set's `autoscaling`. No I/O."""

from collections.abc import Iterator, Mapping

import msgspec

from trimtab.api.game.autoscaling import MOST_SERVERS
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab_cli.suggest.agones.resources import Amount, CapacityPolicy, GameServerSpec, Policy, SchedulePolicy

# A schedule inherits what it does not give, and in Agones it inherits nothing.
_NO_BUFFERS: Json = {"minAvailable": 0, "counters": {}, "lists": {}}


def autoscaling_of(policy: Policy, server: GameServerSpec) -> tuple[Json, list[str]]:
    """Empty if nothing carries over. A chain ends at its first entry that always applies."""
    base: Json = {}
    schedules: list[Json] = []
    notes = []
    for entry in _entries(policy):
        schedule = entry.schedule if entry.type == "Schedule" else None
        inner = schedule.policy if schedule else entry
        if (buffer := _buffer(inner, server)) is None:
            notes.append(f"The FleetAutoscaler's {inner.type} policy does not carry over. KEDA can set the count.")
        elif schedule:
            schedules.append(
                {"name": entry.id or f"schedule-{len(schedules)}"} | _when(schedule) | _NO_BUFFERS | buffer
            )
        else:
            base = buffer
            break
    if schedules and not base:
        notes.append("Outside its schedules the set keeps no buffer, and does not shrink.")
    return base | ({"schedules": schedules} if schedules else {}), notes


def _entries(policy: Policy) -> Iterator[Policy]:
    if policy.type != "Chain":
        yield policy
    for entry in policy.chain:
        yield from _entries(entry)


def _buffer(policy: Policy, server: GameServerSpec) -> Json | None:
    match policy:
        case Policy(type="Buffer", buffer=buffer) if buffer:
            return _exactly(buffer.buffer_size) | _bounds(buffer.min_replicas, buffer.max_replicas)
        case Policy(type="Counter", counter=counter) if counter:
            return _capacity_buffer(counter, "counters", server.counters)
        case Policy(type="List", list_=list_) if list_:
            return _capacity_buffer(list_, "lists", server.lists)
        case Policy(type="Buffer" | "Counter" | "List"):
            raise InputError("The FleetAutoscaler", f"a {policy.type} policy has no {policy.type.lower()}", "add it")
    return None


def _capacity_buffer(policy: CapacityPolicy, field: str, held: Mapping[str, Counter | ValueList]) -> Json:
    """Agones bounds the fleet's total capacity, which is a count of servers times each one's."""
    if policy.key not in held or not (each := held[policy.key].capacity):
        raise InputError("The FleetAutoscaler", f"the Fleet's {field} have no capacity for {policy.key[:63]!r}")
    fewest, most = -(-policy.min_capacity // each), policy.max_capacity // each
    return {field: {policy.key: _exactly(policy.buffer_size)}} | _bounds(fewest, max(fewest, most, 1))


def _exactly(size: Amount) -> Json:
    return {"minAvailable": size, "maxAvailable": size}


def _bounds(fewest: int, most: int) -> Json:
    return {"minReplicas": min(fewest, MOST_SERVERS), "maxReplicas": min(most, MOST_SERVERS)}


def _when(schedule: SchedulePolicy) -> Json:
    """In Agones, a period with no start or no duration is always active."""
    period = schedule.active_period
    parts = {"between": schedule.between, "activePeriod": period if period.start_cron and period.duration else None}
    return {name: part for name, part in msgspec.to_builtins(parts).items() if part}
