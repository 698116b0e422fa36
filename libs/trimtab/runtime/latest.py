"""The cached objects of one kind, brought forward by the API server's replies, so that no write is planned twice."""

import time

from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key, Object
from trimtab.messages.reconcile import Stub
from trimtab.runtime.cache import Cache
from trimtab.runtime.store import Store

_AHEAD_SECONDS = 30  # by then the cache has caught up, or has skipped an object that came and went
_GRAVES = 20_000


def version_of(item: Object) -> int:
    return int(item.metadata.resource_version or 0)


class Latest(Store[T]):
    """The newest version of each object that we have heard of."""

    def __init__(self) -> None:
        super().__init__()
        self._ahead: dict[Key, float] = {}
        # A reply can arrive after the news of the object's deletion. True where only the cache has said so.
        self._graves: dict[str, bool] = {}

    def advance(self, item: T) -> None:
        old = self.get(item.key)
        if item.metadata.uid not in self._graves and (old is None or version_of(old) <= version_of(item)):
            if old is None or version_of(old) < version_of(item):
                self._ahead[item.key] = time.monotonic()
            if old != item:
                self.put(item.key, item)

    def is_ahead(self, key: Key) -> bool:
        """Whether the cache has yet to show what a reply has."""
        return key in self._ahead

    def put(self, key: Key, new: T | None, stub: Stub | None = None) -> None:
        if new is None:
            self._ahead.pop(key, None)
        super().put(key, new, stub)

    def bury(self, item: T, *, by_cache: bool = False) -> None:
        self._graves[item.metadata.uid] = by_cache
        if len(self._graves) > _GRAVES:
            del self._graves[next(iter(self._graves))]
        if (old := self.get(item.key)) and old.metadata.uid == item.metadata.uid:
            self.put(item.key, None)

    def follow(self, cache: Cache, kind: Kind[T]) -> None:
        def on_put(before: T | None, cached: T | None) -> None:
            if cached:
                self._take(cached, before)
            elif before and (not cache.caught_up or before.key in cache[kind].stubs):
                self.put(before.key, None)  # out of sight, which is not to say gone
            elif before:
                self.bury(before, by_cache=True)

        cache[kind].on_put(on_put)

    def overdue(self) -> list[Key]:
        late = [key for key, since in self._ahead.items() if time.monotonic() - since > _AHEAD_SECONDS]
        for key in late:
            del self._ahead[key]
        return late

    def _take(self, cached: T, before: T | None) -> None:
        if not self._graves.get(cached.metadata.uid, True):
            return
        self._graves.pop(cached.metadata.uid, None)  # a kind that was not served for a moment comes back
        known = self.get(cached.key)
        # Only a reply outranks the cache. Versions fall when etcd is restored from a backup.
        was_level = known and before and version_of(known) == version_of(before)
        if known is None or was_level or version_of(known) < version_of(cached):
            self._ahead.pop(cached.key, None)
            self.put(cached.key, cached)
        elif version_of(known) == version_of(cached):
            self._ahead.pop(cached.key, None)
