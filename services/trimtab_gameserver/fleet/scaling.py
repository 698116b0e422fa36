"""Which ids a set has. They are stored on the set and pods follow them, so a pod in flux never loses its place."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from trimtab.api.game import keys
from trimtab.api.game.autoscaling import MOST_SERVERS
from trimtab.api.game.ids import Ids
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.game.server import ALLOCATED, IDLE, KILL, MAINTAINING, WAIT_TO_BE_DELETED, State
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.kinds import POD
from trimtab.api.meta import Object
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab.messages.decisions import Verdict
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Confirm, Event, Patch, differences, metadata
from trimtab_gameserver.fleet.fleet import Fleet, Lifecycle, Server, priority

_RANKS = {KILL: 0, WAIT_TO_BE_DELETED: 1, ALLOCATED: 3, MAINTAINING: 4}  # None and custom values are 2


@dataclass(frozen=True)
class Scaling:
    replicas: int
    managed: Ids
    reserved: Ids
    implicit: Ids
    overflow: frozenset[int]  # would be removed, but for their protection
    surge: Ids = field(default_factory=Ids)  # the part of `managed` that is beyond `replicas`, for an update


def reserved_ids(owner: GameServerSet) -> Ids:
    try:
        return Ids.from_entries(owner.spec.reserve_game_server_ids)
    except ValueError as error:
        raise InputError("spec.reserveGameServerIds", str(error)) from error


def stored_ids(owner: Object, key: str) -> Ids | None:
    try:
        return Ids.parse(owner.metadata.annotations[key])
    except (KeyError, ValueError):
        return None


def recorded_members(owner: Object) -> Ids | None:
    managed = stored_ids(owner, keys.MANAGED_IDS)
    return managed if managed is not None and managed.size <= 2 * MOST_SERVERS else None


def recorded_surge(owner: Object) -> Ids:
    return (stored_ids(owner, keys.SURGE_IDS) or Ids()) - ~(recorded_members(owner) or Ids())


def strays(fleet: Fleet, servers: Iterable[Server]) -> list[Server]:
    """Running servers that the stored ids lack and that we never chose to remove: adopted, or lost in an edit."""
    unrecorded = recorded_members(fleet.owner) is None
    return [
        each for each in servers if not each.managed and each.live and (unrecorded or (each.game and not each.fenced))
    ]


def deletion_order(servers: Iterable[Server]) -> list[Server]:
    def rank(server: Server) -> tuple[int, int, bool, bool, bool, int]:
        own = priority(server.game.spec.deletion_priority) if server.game else 0
        ready, started = server.state is State.READY, server.state is not State.CREATING
        return _RANKS.get(server.ops_state, 2), -own, server.live, ready, started, -server.id

    return sorted(servers, key=rank)


def members_of(fleet: Fleet, servers: Mapping[int, Server]) -> list[Server]:
    """Who is in the running. A reserved id leaves at once, though a protected pod stays until its release."""
    ids = (fleet.managed | Ids.of(each.id for each in strays(fleet, servers.values()))) - reserved_ids(fleet.owner)
    return [servers[number] for number in ids if not servers[number].is_extra]


def after_kills(replicas: int, members: list[Server]) -> int:
    """Each kill lowers the count by one, unless a scale-down that is under way pays for it."""
    kills = sum(each.ops_state == KILL for each in members)
    return replicas - max(0, kills - max(0, len(members) - replicas))


def scale(
    fleet: Fleet, servers: Mapping[int, Server], replicas: int, spared: Callable[[Server], bool] = lambda _: False
) -> Scaling:
    """`servers` has every managed id, and every id that has a pod or a GameServer."""
    owner, reserved, members = fleet.owner, reserved_ids(fleet.owner), members_of(fleet, servers)
    killed = Ids.of(each.id for each in members if each.ops_state == KILL)
    staying = [each for each in members if each.ops_state != KILL]
    ranked = deletion_order(staying) if (excess := len(staying) - replicas) > 0 and not fleet.pause else []
    removed = [each.id for each in ranked if not (each.protected or spared(each))][:excess]
    overflow = frozenset([each.id for each in ranked if each.protected][: excess - len(removed)])
    victims = killed | Ids.of(removed)

    managed = Ids.of(each.id for each in staying) - victims
    draining = Ids.of(each.id for each in servers.values() if each.lifecycle == Lifecycle.PREPARING_DELETE)
    managed |= Ids.of(islice(~(managed | reserved | killed | draining | fleet.surge), max(0, -excess)))
    leaving = (each for each in servers.values() if each.id not in managed and not each.is_extra)
    overflow |= {each.id for each in leaving if each.present and each.protected}

    if owner.spec.scale_strategy.scale_down_strategy_type == "ReserveIds":
        reserved |= victims
    before = (stored_ids(owner, keys.IMPLICIT_IDS) or Ids()) | (stored_ids(owner, keys.RESERVED_IDS) or Ids())
    return Scaling(replicas, managed, reserved, (before | victims) - reserved - managed, overflow)


def fences(servers: Mapping[int, Server], scaling: Scaling) -> list[Action]:
    """Mark those who leave before the outcome is stored. Any conflict means that the ranking was stale."""
    actions: list[Action] = []
    for server in servers.values():
        leaves = server.id not in scaling.managed
        if server.game is None:
            if leaves and server.managed and server.pod:  # its GameServer may be allocated, and not yet in the cache
                actions.append(Confirm(GAME_SERVER, server.key, server.named_game))
        elif leaves and not server.fenced:
            reserved = server.id in reserved_ids(server.fleet.owner)
            why = verdicts.on_leaving(server, reserved=reserved, replicas=scaling.replicas)
            actions.append(Patch(GAME_SERVER, server.game, metadata({keys.DELETING: "true"}), why=why))
        elif not leaves and not server.managed:  # it returns; or it strays, unless our fence has not reached the cache
            revived = server.fenced and server.ops_state in (KILL, WAIT_TO_BE_DELETED)
            actions.append(Patch(GAME_SERVER, server.game, {"spec": {"opsState": IDLE}} if revived else {}))
    return actions


def reprieves(fleet: Fleet, returned: Iterable[Server]) -> list[Action]:
    """For members that are still fenced. A deletion may be on its way, and fails on a new version of the pod."""
    body = metadata(annotations={keys.FENCED_FOR: fleet.owner.metadata.resource_version})
    return [Patch(POD, each.pod, body, fenced=False) for each in returned if each.pod and each.present]


def unfences(reprieved: Iterable[Server]) -> list[Action]:
    """Not while it stands for a pod that is going, which an allocator may still see as ready."""
    return [
        Patch(GAME_SERVER, each.game, metadata({keys.DELETING: "false"}))
        for each in reprieved
        if each.game and each.fenced and (each.present or keys.POD_UID not in each.game.metadata.annotations)
    ]


def record(fleet: Fleet, scaling: Scaling, why: Verdict | None = None) -> list[Action]:
    """The count and the ids change in one patch."""
    owner = fleet.owner
    records = {
        keys.MANAGED_IDS: scaling.managed,
        keys.RESERVED_IDS: scaling.reserved,
        keys.IMPLICIT_IDS: scaling.implicit,
        **({keys.APPLIED_REPLICAS: owner.spec.replicas} if owner.replicas_are_applied else {}),
    }
    annotations = {key: str(it) for key, it in records.items()} | {keys.SURGE_IDS: str(scaling.surge) or None}
    body = metadata(annotations=differences(annotations, owner.metadata.annotations))
    spec: Json = {} if scaling.replicas == owner.spec.replicas else {"replicas": scaling.replicas}
    if scaling.reserved != reserved_ids(owner):
        spec["reserveGameServerIds"] = scaling.reserved.entries()
    if spec:
        body["spec"] = spec
    changes_count = "replicas" in spec or fleet.managed.size != scaling.managed.size
    actions: list[Action] = [Patch(WHOLE_SET, owner, body, why=why if changes_count else None)] if body else []
    if (before := fleet.managed.size) != (after := scaling.managed.size):
        occasion = owner.metadata.resource_version
        actions.append(Event(WHOLE_SET, owner, "Normal", "Scale", f"scale from {before} to {after}", occasion))
    return actions
