"""Indexes that keep a lookup from visiting every pod or selector, and that are cheap to fork."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Generic, TypeVar

from trimtab.scheduling.terms import Tag

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_SHARDS = 256


class Shards(Generic[K, V]):
    """A dictionary in pieces. Forks share each piece until they write to it."""

    def __init__(self) -> None:
        self._pieces: list[dict[K, V]] = [{}] * _SHARDS
        self._owned = [False] * _SHARDS

    def __iter__(self) -> Iterator[K]:
        return chain.from_iterable(self._pieces)

    def get(self, key: K) -> V | None:
        return self._pieces[hash(key) % _SHARDS].get(key)

    def piece(self, key: K) -> dict[K, V]:
        """The one that has or would have this key, to write to."""
        index = hash(key) % _SHARDS
        if not self._owned[index]:
            self._pieces[index], self._owned[index] = self._pieces[index].copy(), True
        return self._pieces[index]

    def fork(self) -> "Shards[K, V]":
        fork: Shards[K, V] = Shards()
        fork._pieces, self._owned = self._pieces.copy(), [False] * _SHARDS
        return fork


class Ledger(Generic[K, V]):
    """A multiset for each key. Forks share each one until they change it."""

    def __init__(self) -> None:
        self._counts: Shards[K, dict[V, int]] = Shards()
        self._owned: dict[K, dict[V, int]] = {}

    def __iter__(self) -> Iterator[K]:
        return iter(self._counts)

    def __getitem__(self, key: K) -> Mapping[V, int]:
        return self._counts.get(key) or {}

    def add(self, key: K, member: V, count: int) -> bool:
        """Whether that made the key appear or vanish."""
        if (members := self._owned.get(key)) is None:
            piece = self._counts.piece(key)
            members = piece[key] = self._owned[key] = dict(piece.get(key, ()))
        appears = not members
        if total := members.get(member, 0) + count:
            members[member] = total
        else:
            del members[member]
            if not members:
                del self._counts.piece(key)[key], self._owned[key]
        return appears or not members

    def fork(self) -> "Ledger[K, V]":
        fork: Ledger[K, V] = Ledger()
        fork._counts, self._owned = self._counts.fork(), {}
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
