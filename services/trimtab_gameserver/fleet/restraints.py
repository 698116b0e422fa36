"""What keeps a set from the count that it is given: its namespace's ceiling, and a manifest that is applied again."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from trimtab.api.ceilings import ceiling_of
from trimtab.api.conditions import condition
from trimtab.api.game import keys
from trimtab.api.game.server import IDLE, WAIT_TO_BE_DELETED
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.meta import Condition, Object
from trimtab.capacity.reverts import REVERTED, Reverts
from trimtab_gameserver.fleet.fleet import Fleet, Server
from trimtab_gameserver.fleet.scaling import Scaling, reserved_ids, scale

_REPLICAS, _RESERVED = "spec.replicas", "spec.reserveGameServerIds"


def scale_within(
    fleet: Fleet,
    servers: Mapping[int, Server],
    replicas: int,
    namespace: Object | None,
    *,
    by_rule: bool,
    count_owner: str,
) -> tuple[Scaling, list[Condition]]:
    """Only a count that somebody means may cost a match."""
    ceiling = ceiling_of(namespace, "replicas", fleet.managed.size - fleet.surge.size)
    reverted, capped = not by_rule and _is_revert(fleet.owner, count_owner), replicas > ceiling.most
    allowed, gently = min(replicas, ceiling.most), by_rule or reverted or capped
    result = scale(fleet, servers, allowed, lambda each: gently and each.ops_state not in (IDLE, WAIT_TO_BE_DELETED))
    notes = [ceiling.condition] if capped else []
    if reverted and result.managed.size - len(result.overflow) > replicas:
        message = f"a manifest has set {_REPLICAS} back to {replicas}; busy servers stay until they are released"
        notes.append(condition(REVERTED, True, REVERTED, message))
    return result if by_rule else replace(result, replicas=replicas), notes


def without_reverted(
    owner: GameServerSet, scaling: Scaling, reverts: Reverts, now: datetime
) -> tuple[Scaling, list[Condition]]:
    """The servers are as planned. Only the fields that keep being set back are not told."""
    count, ids = (
        reverts.standing((owner.metadata.uid, name), name, *values, now)
        for name, values in _fields(owner, scaling).items()
    )
    if count.held:
        scaling = replace(scaling, replicas=owner.spec.replicas)
    if ids.held:
        written = reserved_ids(owner)
        scaling = replace(scaling, reserved=written, implicit=(scaling.implicit | scaling.reserved) - written)
    return scaling, [*(count.conditions or ids.conditions)]


def note_writes(owner: GameServerSet, scaling: Scaling, reverts: Reverts, now: datetime) -> None:
    for name, (before, after) in _fields(owner, scaling).items():
        if before != after:
            reverts.wrote((owner.metadata.uid, name), before, after, now)


def _fields(owner: GameServerSet, scaling: Scaling) -> dict[str, tuple[object, object]]:
    return {_REPLICAS: (owner.spec.replicas, scaling.replicas), _RESERVED: (reserved_ids(owner), scaling.reserved)}


def _is_revert(owner: GameServerSet, count_owner: str) -> bool:
    """A replace strips the record of what was applied before, so no record counts as the same count."""
    before = owner.metadata.annotations.get(keys.APPLIED_REPLICAS)
    return owner.replicas_are_applied and (bool(count_owner) or before in (None, str(owner.spec.replicas)))
