"""The cluster as the watcher publishes it, in the form that the scheduler reads."""

import gc
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from trimtab.api.catalogue import MIRRORED
from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Key
from trimtab.capacity.stand_ins import stand_in_for, stand_in_for_stub
from trimtab.errors import UnavailableError
from trimtab.messages.call import Call
from trimtab.messages.questions import Question
from trimtab.runtime.cache import Cache
from trimtab.scheduling import Cluster
from trimtab.scheduling.inputs.objects import left_out
from trimtab.scheduling.profile import Profile
from trimtab.scheduling.tracker import Tracker
from trimtab_simulator.lanes import Lanes
from trimtab_simulator.questions import work_for

_COPY_SECONDS = 0.25  # questions share a copy for this long, so that a busy cluster does not cost each a rebuild


class Mirror:
    def __init__(self, cache: Cache, profiles: Mapping[str, Profile], lanes: Lanes) -> None:
        self._cache, self._profiles, self._lanes = cache, profiles, lanes
        self._tracker = Tracker()
        self._unreadable: dict[tuple[Kind[Any], Key], str] = {}
        self._copy: Cluster | None = None
        self._copied_at = 0.0
        self._changed = False
        self._stand_ins: set[Key] = set()  # for the pods that are stubs
        cache[POD].on_stub(self._on_pod_stub)
        for kind in MIRRORED:
            cache[kind].on_put(partial(self._on_put, kind))

    async def answer(self, call: Call[Any, Any], request: Question) -> Any:
        if stale_reason := self._cache.stale_reason(MIRRORED):
            raise UnavailableError(f"the mirror is stale: {stale_reason}")
        return await self._lanes.run(work_for(call, request, self._tracker, self._cluster()), request.timeout_seconds)

    def _cluster(self) -> Cluster:
        if self._copy is None:
            gc.freeze()  # or each full collection would walk the whole cluster in the middle of a question
        if self._copy is None or (self._changed and time.monotonic() - self._copied_at > _COPY_SECONDS):
            self._copy, self._copied_at, self._changed = self._tracker.cluster(self._profiles), time.monotonic(), False
        self._copy.warnings = self._left_out()
        return self._copy

    def _left_out(self) -> list[str]:
        stubs = {(kind, key): stub.problem for kind in MIRRORED for key, stub in self._cache[kind].stubs.items()}
        if not (problems := self._unreadable | stubs):
            return []
        (kind, key), problem = next(iter(problems.items()))
        others = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        return [left_out(kind, key, problem) + others]

    def _on_put(self, kind: Kind[Any], old: Any, new: Any) -> None:
        if old is not None or new is not None:
            self._put(kind, (new or old).key, new)
        if kind is POD and self._stand_ins:
            self._drop_stand_ins()

    def _put(self, kind: Kind[Any], key: Key, item: Any) -> None:
        self._unreadable.pop((kind, key), None)
        self._changed = True
        if kind is POD and key in self._cache[POD].stubs:
            return  # its stand-in has taken its place
        try:
            self._tracker.put(kind, key, item)
        except Exception as error:
            self._unreadable[kind, key] = str(error)
            if kind is POD and item.spec.node_name:
                self._tracker.put(POD, key, stand_in_for(item))
            raise  # for the cache to name it

    def _on_pod_stub(self, key: Key) -> None:
        stub = self._cache[POD].stubs[key]
        self._tracker.put(POD, key, stand_in_for_stub(key, stub) if stub.node else None)
        self._stand_ins.add(key)
        self._changed = True

    def _drop_stand_ins(self) -> None:
        pods = self._cache[POD]
        for key in self._stand_ins - pods.stubs.keys():
            self._stand_ins.remove(key)
            if pods.get(key) is None:
                self._put(POD, key, None)
