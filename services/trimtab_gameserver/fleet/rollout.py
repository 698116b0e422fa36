"""Which pods may be created now and on which revision, and which servers start their update."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api import size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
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


def roll(fleet: Fleet, members: Sequence[Server], current: Revision, update: Revision, now: datetime) -> Rollout:
    """`members` are the managed servers, lowest id first."""
    rolling, on_delete = fleet.rolling, fleet.spec.update_strategy.type == "OnDelete"
    outdated = [each for each in members if each.present and update.name not in (each.revision_name, each.marked_for)]
    missing = [each for each in members if not each.present]
    # A new pod fills the partition first.
    held_back = 0 if on_delete or current is update else min(len(missing), max(0, rolling.partition - len(outdated)))
    revisions = {each.id: current if index < held_back else update for index, each in enumerate(missing)}
    orders = {each.id: revisions[each.id] for each in _may_be_created(fleet, members, now)}
    if on_delete or not (quota := max(0, len(outdated) + held_back - rolling.partition)):
        return Rollout(orders)

    ranked = update_order(outdated)
    in_place_only = rolling.pod_update_policy == "InPlaceOnly"
    blocked = [each for each in ranked if in_place_only and not fits_in_place(each, update)]
    passed_over = {each.id for each in blocked}
    possible = [each for each in ranked if each.id not in passed_over]
    due = [each for each in possible if not each.protected][:quota]
    overflow = frozenset([each.id for each in possible if each.protected][: quota - len(due)])
    blocked = blocked if len(due) < quota else []
    if rolling.paused or fleet.pause:
        return Rollout(orders, blocked=blocked, remaining=len(due))

    unavailable = {each.id for each in members if each.marked_for or not each.available(now)}
    most, starts = budget(rolling.max_unavailable, fleet.spec.replicas), []
    for server in due:
        if server.game and (server.id in unavailable or len(unavailable) < most):
            unavailable.add(server.id)
            starts.append(server)
    return Rollout(orders, starts, overflow, blocked, len(due))


def _may_be_created(fleet: Fleet, members: Sequence[Server], now: datetime) -> list[Server]:
    vacant = [each for each in members if each.named_pod is None]
    if (written := fleet.spec.scale_strategy.max_unavailable) is None:
        return vacant
    unavailable = sum(each.present and not each.available(now) for each in members)
    return vacant[: max(0, budget(written, fleet.spec.replicas) - unavailable)]
