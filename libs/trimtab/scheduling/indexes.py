"""Two indexes that keep a lookup from visiting every pod or selector, and that are cheap to fork."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from trimtab.scheduling.terms import Tag

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


class Ledger(Generic[K, V]):
    """A multiset for each key. Forks share each one until they change it."""

    def __init__(self) -> None:
        self._counts: dict[K, dict[V, int]] = {}
        self._owned: set[K] = set()

    def __contains__(self, key: K) -> bool:
        return key in self._counts

    def __getitem__(self, key: K) -> Mapping[V, int]:
        return self._counts.get(key, {})

    def keys(self) -> Iterable[K]:
        return self._counts.keys()

    def add(self, key: K, member: V, count: int) -> None:
        if key not in self._owned:
            self._counts[key] = dict(self._counts.get(key, ()))
            self._owned.add(key)
        members = self._counts[key]
        if total := members.get(member, 0) + count:
            members[member] = total
        else:
            del members[member]
            if not members:
                del self._counts[key]
                self._owned.remove(key)

    def fork(self) -> "Ledger[K, V]":
        fork: Ledger[K, V] = Ledger()
        fork._counts = self._counts.copy()
        self._owned = set()
        return fork


class TagIndex(Generic[V]):
    """Things that select pods, each filed under one of the tags that it needs a pod to carry."""

    def __init__(self) -> None:
        self._filed: dict[Tag, tuple[V, ...]] = {}
        self._places: dict[V, Tag] = {}

    def add(self, item: V, needs: Sequence[Tag]) -> None:
        if item not in self._places:
            # The emptiest place, so that a label which all selectors share does not gather them all.
            tag = self._places[item] = min(needs, key=lambda tag: len(self._filed.get(tag, ())), default=None)
            self._filed[tag] = (*self._filed.get(tag, ()), item)

    def remove(self, item: V) -> None:
        tag = self._places.pop(item)
        if rest := tuple(other for other in self._filed.pop(tag) if other != item):
            self._filed[tag] = rest

    def candidates(self, tags: Iterable[Tag]) -> tuple[V, ...]:
        """All that could select a pod with these tags."""
        filed = self._filed
        found = filed.get(None, ())
        for tag in tags:
            if tag in filed:
                found += filed[tag]
        return found

    def fork(self) -> "TagIndex[V]":
        fork: TagIndex[V] = TagIndex()
        fork._filed, fork._places = self._filed.copy(), self._places.copy()
        return fork
