"""Which pods may be created now and on which revision, and which servers start their update."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api import size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import IDLE, State
from trimtab_gameserver.actions import Action, Patch, metadata
from trimtab_gameserver.fleet.fleet import Fleet, Server, budget, priority
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.server.overrides import resized_between


@dataclass(frozen=True)
class Rollout:
    orders: dict[int, Revision]
    starts: list[Server] = field(default_factory=list)
    overflow: frozenset[int] = frozenset()  # would be updated, but for their protection
    blocked: list[Server] = field(default_factory=list)  # by InPlaceOnly
    remaining: int = 0  # that are still to start
    waiting: int = 0  # of those, for want of other servers to stand in
    down: frozenset[int] = frozenset()  # that serve nobody now, or are about to stop
    floor: int = 0  # the ready idle servers to keep, if that is what holds the update

    def marks(self, update: Revision) -> list[Action]:
        """The mark and an allocation are both fenced, so a server gets one or the other."""
        mark = metadata(annotations={keys.UPDATING: update.name})
        return [Patch(GAME_SERVER, server.game, mark) for server in self.starts if server.game]


def update_order(servers: Iterable[Server]) -> list[Server]:
    return sorted(servers, key=lambda each: (-priority(each.game.spec.update_priority if each.game else 0), -each.id))


def fits_in_place(server: Server, update: Revision) -> bool:
    old = server.fleet.revisions.get(server.revision_name)
    if server.pod is None or old is None or not old.reaches_in_place(update):
        return False
    resized = resized_between(server, old, update)
    return not (resized and size_requests.objection(server.pod, resized))


def roll(
    fleet: Fleet, members: Sequence[Server], current: Revision, update: Revision, now: datetime, floor: int = 0
) -> Rollout:
    """`members` are the managed servers, lowest id first. No update leaves fewer than `floor` ready and idle."""
    rolling, on_delete = fleet.rolling, fleet.spec.update_strategy.type == "OnDelete"
    outdated = [each for each in members if each.present and update.name not in (each.revision_name, each.marked_for)]
    missing = [each for each in members if not each.present]
    # A new pod fills the partition first.
    held_back = 0 if on_delete or current is update else min(len(missing), max(0, rolling.partition - len(outdated)))
    revisions = {each.id: current if index < held_back else update for index, each in enumerate(missing)}
    orders = {each.id: revisions[each.id] for each in _may_be_created(fleet, members, now)}
    down = frozenset(each.id for each in members if _is_down(each, now)) if fleet.surge else frozenset[int]()
    if on_delete or not (quota := max(0, len(outdated) + held_back - rolling.partition)):
        return Rollout(orders, down=down)

    ranked = update_order(outdated)
    in_place_only = rolling.pod_update_policy == "InPlaceOnly"
    blocked = [each for each in ranked if in_place_only and not fits_in_place(each, update)]
    passed_over = {each.id for each in blocked}
    possible = [each for each in ranked if each.id not in passed_over]
    due = [each for each in possible if not each.protected][:quota]
    overflow = frozenset([each.id for each in possible if each.protected][: quota - len(due)])
    blocked = blocked if len(due) < quota else []
    if rolling.paused or fleet.pause:
        return Rollout(orders, blocked=blocked, remaining=len(due), down=down)

    starts, held_by_floor = _within_budget(fleet, members, due, floor, now)
    down |= {each.id for each in starts}
    waiting = len(due) - len(starts)
    return Rollout(orders, starts, overflow, blocked, len(due), waiting, down, floor if held_by_floor else 0)


def _within_budget(
    fleet: Fleet, members: Sequence[Server], due: Sequence[Server], floor: int, now: datetime
) -> tuple[list[Server], bool]:
    """Those who may start, and whether the floor holds any back. Each extra server widens the budget by one."""
    unavailable = {each.id for each in members if each.marked_for or not each.available(now)}
    most = fleet.max_unavailable + min(fleet.max_surge, sum(each.is_extra for each in members))
    spare = sum(_can_be_allocated(each, now) for each in members) - floor if floor else len(members)
    starts, held_by_floor = [], False
    for server in due:
        if server.game is None or (server.id not in unavailable and len(unavailable) >= most):
            continue
        if server.is_ready_and_idle(now):
            if spare <= 0:
                held_by_floor = True
                continue
            spare -= 1
        unavailable.add(server.id)
        starts.append(server)
    return starts, held_by_floor


def _can_be_allocated(server: Server, now: datetime) -> bool:
    """The allocator goes by the GameServer's status, which follows the pod's."""
    reported = server.game is not None and server.game.status.current_state == State.READY
    return reported and server.is_ready_and_idle(now) and not server.fenced


def _is_down(server: Server, now: datetime) -> bool:
    if server.ops_state == IDLE and not (server.game and server.game.spec.network_disabled):
        return not _can_be_allocated(server, now)
    return not server.protected and not server.available(now)


def _may_be_created(fleet: Fleet, members: Sequence[Server], now: datetime) -> list[Server]:
    vacant = [each for each in members if each.named_pod is None]
    if (written := fleet.spec.scale_strategy.max_unavailable) is None:
        return vacant
    unavailable = sum(each.present and not each.available(now) for each in members)
    return vacant[: max(0, budget(written, fleet.spec.replicas) - unavailable)]
