"""Extra servers that stand in for those which an update takes down. They are members, and no part of `replicas`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from trimtab.api.game.ids import Ids
from trimtab.api.game.server import KILL
from trimtab_gameserver.fleet.fleet import Fleet, Server
from trimtab_gameserver.fleet.rollout import Rollout
from trimtab_gameserver.fleet.scaling import Scaling, deletion_order, reserved_ids


def standing(fleet: Fleet, servers: Mapping[int, Server]) -> list[Server]:
    """The extra servers that may stay."""
    extra = (servers[id_] for id_ in fleet.surge - reserved_ids(fleet.owner) if id_ in servers)
    return [each for each in extra if each.is_extra and each.ops_state != KILL]


def with_surge(fleet: Fleet, servers: Mapping[int, Server], scaling: Scaling, rollout: Rollout, room: int) -> Scaling:
    """One is added for each server that waits for its update, and stays for as long as one is not back.

    `scaling` is of the ordinary members, `rollout` of those and the standing extra ones, and `room` is what the
    namespace's ceiling leaves.
    """
    extra = standing(fleet, servers)
    needed = rollout.waiting + len(rollout.down - {each.id for each in extra})
    wanted = len(extra) if fleet.pause else min(fleet.max_surge, max(0, room), needed, max(len(extra), rollout.waiting))

    excess = max(0, len(extra) - wanted)
    removed = [each.id for each in deletion_order(extra) if not each.protected][:excess]
    overflow = [each.id for each in extra if each.protected][: excess - len(removed)]
    taken = scaling.managed | scaling.reserved | Ids.of(servers)
    surge = (Ids.of(each.id for each in extra) - Ids.of(removed)) | Ids.of(islice(~taken, max(0, wanted - len(extra))))
    managed = scaling.managed | surge
    return replace(
        scaling,
        managed=managed,
        surge=surge,
        implicit=(scaling.implicit | fleet.surge) - scaling.reserved - managed,
        overflow=scaling.overflow.union(overflow),
    )
