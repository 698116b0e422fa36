"""Whether a server is in a match, and what its pod carries meanwhile.

A match begins when opsState becomes Allocated. It is then recorded twice, so that either record restores the other: on
the GameServer, by the annotation `allocated-at`, and on the pod, by the annotation `match`. It ends on purpose when
opsState is set to None, WaitToBeDeleted or Kill, and by itself when the game's process is gone. Any other opsState, an
empty one and a missing GameServer leave it running. So does the None that lifts a Maintaining which was set by hand.
"""

from datetime import datetime

import msgspec

from trimtab.api.game import keys
from trimtab.api.game.server import ALLOCATED, IDLE, KILL, WAIT_TO_BE_DELETED, GameServer
from trimtab.api.meta import Model, Time
from trimtab.api.pod import Pod

BY_HAND, BY_QUALITY = "hand", "quality"  # the values of keys.MAINTAINED_BY


class Run(Model, frozen=True):
    """One life of a container."""

    restarts: int = 0
    started_at: Time | None = None  # None if it was not running


class Match(Model, frozen=True):
    """The record on a pod."""

    since: Time
    allocation_id: str = ""  # empty if opsState was set directly
    runs: dict[str, Run] = {}  # of each container, when the match began

    @classmethod
    def beginning(cls, pod: Pod, since: datetime, allocation_id: str = "") -> "Match":
        runs = {
            each.name: Run(each.restart_count, each.state.running.started_at if each.state.running else None)
            for each in pod.status.container_statuses
        }
        return cls(since, allocation_id, runs)

    @classmethod
    def on(cls, pod: Pod) -> "Match | None":
        try:
            return msgspec.json.decode(pod.metadata.annotations[keys.MATCH], type=cls)
        except (KeyError, msgspec.DecodeError, RecursionError):
            return None

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def in_match(game: GameServer | None, pod: Pod | None) -> bool:
    """Without the pod, the answer is the GameServer's alone, which is the same unless someone has just wiped it."""
    if game is None:
        return is_recorded(None, pod)
    if game.spec.ops_state == ALLOCATED:
        return True
    return is_recorded(game, pod) and not _is_ended(game)


def is_recorded(game: GameServer | None, pod: Pod | None) -> bool:
    """Whether a match is running, or has ended and is not yet cleared away. Such a server is not handed out as idle."""
    if pod and keys.MATCH in pod.metadata.annotations:
        return True
    return game is not None and (
        keys.ALLOCATED_AT in game.metadata.annotations or keys.ALLOCATION_ID in game.metadata.labels
    )


def _is_ended(game: GameServer) -> bool:
    annotations = game.metadata.annotations
    if game.spec.ops_state in (WAIT_TO_BE_DELETED, KILL) or keys.MATCH_OVER in annotations:
        return True
    # One that was replaced whole has lost our annotations, and its None is only the manifest's.
    is_whole = keys.POD_UID in annotations or is_recorded(game, None)
    return game.spec.ops_state == IDLE and is_whole and annotations.get(keys.MAINTAINED_BY) != BY_HAND
