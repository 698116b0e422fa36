"""Which servers are on offer, and what a request would make of one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from trimtab.api.game import keys
from trimtab.api.game.match import is_recorded
from trimtab.api.game.server import ALLOCATED, IDLE, GameServer, State
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.selector import LabelSelector
from trimtab.messages.allocation import AllocationRequest, ServerSelector, ServerState
from trimtab_gameserver.allocation.grant import granted, holds
from trimtab_gameserver.allocation.places import after_actions, has_places
from trimtab_gameserver.fleet.fleet import state_of


@dataclass(frozen=True, eq=False)
class Pick:
    """A request, the server that it is trying for, and the selector that led there."""

    request: AllocationRequest
    selector: ServerSelector
    key: Key


def is_leaving(pod: Pod) -> bool:
    """An eviction, a preemption and a node's shutdown all set the condition before they end the pod."""
    disruption = pod.condition("DisruptionTarget")
    return bool(pod.metadata.deletion_timestamp or pod.finished or (disruption and disruption.status == "True"))


def offered_as(game: GameServer, pod: Pod) -> ServerState | None:
    """Ready for an idle server, Allocated for a match that others may join, and None for any other."""
    about, network = game.metadata, game.status.network_status
    is_sound = (
        game.status.current_state == State.READY == state_of(pod)
        and about.annotations.get(keys.POD_UID) == pod.metadata.uid
        and not (is_chosen(game) or is_leaving(pod) or game.spec.network_disabled)
        and (keys.NETWORK_TYPE not in pod.metadata.annotations or network.current_network_state == "Ready")
    )
    if is_sound and game.ops_state == IDLE and not is_recorded(game, pod):
        return "Ready"
    if is_sound and game.ops_state == ALLOCATED and keys.CONFIRM_BY not in about.annotations:  # which may yet be killed
        return "Allocated"
    return None


def is_chosen(game: GameServer) -> bool:
    """Whether it is marked for removal or for an update."""
    about = game.metadata
    return bool(
        about.deletion_timestamp or about.labels.get(keys.DELETING) == "true" or keys.UPDATING in about.annotations
    )


def suits(request: AllocationRequest, selector: ServerSelector, game: GameServer) -> bool:
    return (
        has_places(selector, game.spec)
        and LabelSelector(selector.match_labels, selector.match_expressions).matches(game.metadata.labels)
        and after_actions(request, game.spec) is not None
    )


def grant_each(picks: Iterable[Pick], game: GameServer, pod: Pod, now: datetime) -> tuple[GameServer, list[Pick]]:
    """The server after each pick in turn that it still suits, and those picks."""
    served = []
    for pick in picks:
        is_open = offered_as(game, pod) == pick.selector.game_server_state and not holds(pick.request.request_id, game)
        if is_open and suits(pick.request, pick.selector, game):
            game = granted(pick.request, game, now) or game
            served.append(pick)
    return game, served
