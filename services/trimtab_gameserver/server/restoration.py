"""Brings back a GameServer that was deleted during a match."""

from trimtab.api.game import keys
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import Match, in_match
from trimtab.api.game.server import ALLOCATED, GameServer, GameServerSpec
from trimtab.api.kinds import POD
from trimtab.api.meta import Key, ObjectMeta
from trimtab.api.pod import Pod
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.stored import canonical, stamp
from trimtab_gameserver.view import View


class DeletedGames:
    """The last version of each, until it is back or its pod is gone. Without it, the pod's record has to do."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._last: dict[Key, GameServer] = {}
        view[GAME_SERVER].on_put(self._on_game)
        view[POD].on_put(self._on_pod)

    def get(self, key: Key) -> GameServer | None:
        return self._last.get(key)

    def _on_game(self, old: GameServer | None, new: GameServer | None) -> None:
        if new:
            self._last.pop(new.key, None)
        elif old and (pod := self._view[POD].get(old.key)):
            is_own = old.metadata.annotations.get(keys.POD_UID) == pod.metadata.uid
            if is_own and (in_match(old, pod) or in_match(None, pod)):
                self._last[old.key] = old

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or new.metadata.uid != old.metadata.uid):
            self._last.pop(old.key, None)


def from_pod(server: Server, update: Revision) -> GameServer | None:
    """As much as the pod tells. What the counters and lists held is not known, so they come back full."""
    if (pod := server.pod) is None or not server.in_match:
        return None
    labels, annotations = (_synced(each) for each in (pod.metadata.labels, pod.metadata.annotations))
    added = {"labels": {key: update.labels.get(key) for key in labels}, "annotations": list(annotations)}
    if record := Match.on(pod):
        labels |= {keys.ALLOCATION_ID: record.allocation_id} if record.allocation_id else {}
        annotations |= {keys.ALLOCATED_AT: stamp(record.since, exact=True), keys.ALLOCATION_KEYS: canonical(added)}
    spec = GameServerSpec(
        ALLOCATED,
        counters={name: Counter(each.capacity, each.capacity) for name, each in server.fleet.spec.counters.items()},
        lists={name: ValueList(capacity=0) for name in server.fleet.spec.lists},
    )
    return GameServer(ObjectMeta(pod.key.name, labels=labels, annotations=annotations), spec)


def _synced(of_pod: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in of_pod.items() if key.startswith(keys.SYNC)}
