"""Protects the pod of a server that was just allocated. No reply says Allocated before this is done.

The set's PodDisruptionBudget selects the pod by a label, and refuses evictions from the moment that it is written.
"""

import asyncio
import time
from datetime import datetime

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.game.match import Match
from trimtab.api.game.server import ALLOCATED, GameServer
from trimtab.api.game.server_set import SetSummary
from trimtab.api.kinds import BUDGET, NODE, POD
from trimtab.api.meta import Key
from trimtab.api.placement import EVICTION_BANS
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.cache import Cache
from trimtab.runtime.writer import is_stale
from trimtab_gameserver.actions import Event
from trimtab_gameserver.allocation.candidates import is_leaving
from trimtab_gameserver.allocation.locks import PATCH_SECONDS
from trimtab_gameserver.allocation.nodes import Fitness, fitness
from trimtab_gameserver.fleet.companions import budget_key
from trimtab_gameserver.server.mirror import change_events
from trimtab_gameserver.stored import read_time, stamp
from trimtab_gameserver.view import View, owner_by_name
from trimtab_gameserver.writer import Writer

_ATTEMPTS = 5
_EVICTION_SECONDS = 0.25  # from the API server's look at a pod's labels to its mark on that pod, with a wide margin
_WARY_SECONDS = 60


class Protection:
    def __init__(self, cache: Cache, view: View, writer: Writer) -> None:
        self._cache, self._view, self._writer = cache, view, writer
        self._wary_until = 0.0
        view[POD].on_change(self._on_pod)

    def open_set(self, key: Key) -> SetSummary | None:
        """The set, unless it is being deleted or lacks the budget that would protect a match."""
        owner, budget = self._view[GAME_SERVER_SET].get(key), self._view[BUDGET].get(budget_key(key))
        if owner is None or owner.metadata.deletion_timestamp:
            return None
        labels = {keys.OWNER: key.name, keys.OPS_STATE: ALLOCATED, keys.PROTECTED: "true"}
        has_budget = budget is not None and budget.spec.selector is not None and budget.spec.selector.matches(labels)
        return owner if has_budget or not owner.spec.protected_ops_states else None

    async def put_on(self, game: GameServer, *, is_new: bool) -> bool:
        """Whether the pod is now protected, and staying. `is_new` if the match may only just have begun."""
        key = owner_by_name(game.key)
        if key is None or (owner := self.open_set(key)) is None:
            return False
        protects = bool(owner.spec.protected_ops_states)
        for _ in range(_ATTEMPTS):
            if (pod := self._staying_pod(game)) is None:
                return False
            if Match.on(pod) and (pod.metadata.labels.get(keys.PROTECTED) == "true" or not protects):
                if is_new and self._expects_evictions(pod):
                    # One that looked at the labels just before our write goes on. Give it time to show.
                    await asyncio.sleep(_EVICTION_SECONDS)
                    await self._view.refresh(POD, game.key)
                return self._staying_pod(game) is not None
            await self._write(pod, game, _pod_patch(pod, game, clock.now(), protects=protects))
        return False

    async def _write(self, pod: Pod, game: GameServer, body: Json) -> None:
        try:
            await self._writer.patch_now(POD, pod.key, body, PATCH_SECONDS)
        except ApiError as error:
            if not is_stale(error):
                raise
            await self._view.refresh(POD, pod.key)
            return
        if pod.metadata.labels.get(keys.OPS_STATE) != game.ops_state:
            for event in change_events(game, pod, {keys.OPS_STATE: game.ops_state}):
                if isinstance(event, Event):
                    self._writer.announce(event)

    def _staying_pod(self, game: GameServer) -> Pod | None:
        pod = self._view[POD].get(game.key)
        return pod if pod and is_pod_of(game, pod) and not is_leaving(pod) else None

    def _expects_evictions(self, pod: Pod) -> bool:
        node = self._cache[NODE].get(Key("", pod.spec.node_name))
        return time.monotonic() < self._wary_until or fitness(node, pod) is not Fitness.SOUND

    def _on_pod(self, pod: Pod) -> None:
        if keys.OWNER in pod.metadata.labels and pod.condition("DisruptionTarget"):
            self._wary_until = time.monotonic() + _WARY_SECONDS


def is_pod_of(game: GameServer, pod: Pod) -> bool:
    return game.metadata.annotations.get(keys.POD_UID, pod.metadata.uid) == pod.metadata.uid


def _pod_patch(pod: Pod, game: GameServer, now: datetime, *, protects: bool) -> Json:
    """With what the controller would mirror, which spares it a write. Fenced, since it records the pod's restarts."""
    about = game.metadata
    since = read_time(about.annotations.get(keys.ALLOCATED_AT)) or now
    record = Match.on(pod) or Match.beginning(pod, since, about.labels.get(keys.ALLOCATION_ID, ""))
    labels, annotations = _synced(about.labels), _synced(about.annotations) | {keys.MATCH: str(record)}
    if protects:
        labels[keys.PROTECTED] = "true"
        annotations |= EVICTION_BANS
    if pod.metadata.labels.get(keys.OPS_STATE) != game.ops_state:
        labels[keys.OPS_STATE], annotations[keys.OPS_STATE_TIME] = game.ops_state, stamp(now)
    return {"metadata": {"labels": labels, "annotations": annotations} | pod.preconditions()}


def _synced(of_game: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in of_game.items() if key.startswith(keys.SYNC)}
