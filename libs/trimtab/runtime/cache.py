"""The cluster as the watcher has published it, for the kinds that a service declares."""

import time
from collections.abc import Iterable
from typing import Any

from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key
from trimtab.api.owners import Lookup, typed_lookup
from trimtab.bus.follower import Delivery
from trimtab.messages.reconcile import CLUSTER, RECONCILE, STALE_AFTER, SYNCED, Availability
from trimtab.runtime import clock
from trimtab.runtime.faults import UNTIL_CLEARED, Faults
from trimtab.runtime.store import Store

_TOPIC = "cache"


class Cache:
    stream = CLUSTER

    def __init__(self, kinds: Iterable[Kind[Any]]) -> None:
        self._stores: dict[Kind[Any], Store[Any]] = {kind: Store() for kind in kinds}
        self._kinds = {kind.token: kind for kind in self._stores}
        self._heard_at: dict[Kind[Any], float] = {}  # monotonic, so that no step of a clock makes old news fresh
        self.caught_up = False
        self.faults = Faults()  # of its objects, for whoever works through them

    def __getitem__(self, kind: Kind[T]) -> Store[T]:
        return self._stores[kind]

    def lookup(self, *kinds: Kind[Any]) -> Lookup:
        """Finds a pod's owners, if they are of these kinds."""
        return typed_lookup(kinds, lambda kind, key: self[kind].get(key))

    def reset(self) -> None:
        for kind, store in self._stores.items():
            store.clear()
            self.faults.clear_all(_TOPIC, kind)

    def accept(self, delivery: Delivery) -> None:
        if (kind := self._kinds.get(delivery.subject.split(".", 4)[3])) is None:
            return
        store, subject = self._stores[kind], RECONCILE[kind]
        if SYNCED.values(delivery.subject):
            store.synced, self._heard_at[kind] = SYNCED.decode(delivery.payload), time.monotonic()
            return
        if (values := subject.values(delivery.subject)) is None:
            raise ValueError("the subject names no object")
        key = Key(*values)
        event = subject.decode(delivery.payload)
        if (event.object.key != key) if event.object else not (event.stub or event.deleted_at):
            raise ValueError("the message does not describe the object that its subject names")
        self.faults.clear(_TOPIC, kind, key)
        try:
            store.put(key, event.object, event.stub)
        except Exception as error:
            if event.object:
                self.faults.note(_TOPIC, kind, event.object.metadata, error, UNTIL_CLEARED)

    def installed(self, kind: Kind[Any]) -> bool:
        synced = self[kind].synced
        return synced is not None and synced.availability is Availability.CURRENT

    def age(self) -> float | None:
        """Seconds since the least current kind was known to be complete."""
        times = [store.synced.time for store in self._stores.values() if store.synced]
        return (clock.now() - min(times)).total_seconds() if times else None

    def stale_reason(self, kinds: Iterable[Kind[Any]]) -> str:
        """Why these kinds cannot be acted on now; empty if they can."""
        now = clock.now()
        for kind in kinds:
            synced = self[kind].synced
            if not self.caught_up or synced is None:
                return f"waiting for the watcher to publish {kind.plural}"
            if synced.availability is Availability.UNUSABLE:
                return synced.problem
            if max(abs((now - synced.time).total_seconds()), time.monotonic() - self._heard_at[kind]) > STALE_AFTER:
                return f"the watcher has not confirmed {kind.plural} for over {STALE_AFTER:.0f} s"
        return ""
