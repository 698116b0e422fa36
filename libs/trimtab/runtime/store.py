"""The cached objects of one kind."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Generic

from trimtab.api.kinds import T
from trimtab.api.meta import Key
from trimtab.messages.reconcile import Stub, Synced


class Index(Generic[T]):
    """Finds objects by values derived from them."""

    def __init__(self, values_of: Callable[[T], Iterable[Hashable]]) -> None:
        self._values_of = values_of
        self._objects: dict[Hashable, dict[Key, T]] = {}
        self._left_out: set[Key] = set()  # those whose values could not be derived

    def __getitem__(self, value: Hashable) -> list[T]:
        return list(self._objects.get(value, {}).values())

    def values(self) -> list[Hashable]:
        return list(self._objects)

    def update(self, old: T | None, new: T | None) -> None:
        if old is not None and old.key in self._left_out:
            self._left_out.remove(old.key)
        elif old is not None:
            for value in set(self._values_of(old)):
                del self._objects[value][old.key]
                if not self._objects[value]:
                    del self._objects[value]
        if new is not None:
            try:
                values = list(self._values_of(new))
            except Exception:
                self._left_out.add(new.key)
                raise
            for value in values:
                self._objects.setdefault(value, {})[new.key] = new


class Store(Generic[T]):
    def __init__(self) -> None:
        self._objects: dict[Key, T] = {}
        self._listeners: list[Callable[[T | None, T | None], None]] = []
        self._stub_listeners: list[Callable[[Key], None]] = []
        self.stubs: dict[Key, Stub] = {}
        self.synced: Synced | None = None
        self.in_namespace = self.index(lambda item: [item.metadata.namespace])

    def __iter__(self) -> Iterator[T]:
        return iter(list(self._objects.values()))

    def get(self, key: Key) -> T | None:
        return self._objects.get(key)

    def keys(self) -> list[Key]:
        return [*self._objects, *self.stubs]

    def index(self, values_of: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        """Make all indexes before the cache starts and before `on_change`, so that listeners see them current."""
        index = Index(values_of)
        self._listeners.append(index.update)
        return index

    def on_change(self, listener: Callable[[T], None]) -> None:
        """Call the listener with the old and with the new version, after the store has changed."""

        def with_old(old: T | None, _: T | None) -> None:
            if old is not None:
                listener(old)

        def with_new(_: T | None, new: T | None) -> None:
            if new is not None:
                listener(new)

        self._listeners += [with_old, with_new]  # apart, since the one may fail where the other does not

    def on_put(self, listener: Callable[[T | None, T | None], None]) -> None:
        """Call the listener with both versions at once."""
        self._listeners.append(listener)

    def on_stub(self, listener: Callable[[Key], None]) -> None:
        self._stub_listeners.append(listener)

    def put(self, key: Key, new: T | None, stub: Stub | None = None) -> None:
        """Raises what a listener has raised, but only when all have heard."""
        old = self._objects.pop(key, None)
        self.stubs.pop(key, None)
        if new is not None:
            self._objects[key] = new
        elif stub is not None:
            self.stubs[key] = stub
            for stub_listener in self._stub_listeners:
                stub_listener(key)
        failure = None
        for listener in self._listeners:
            try:
                listener(old, new)
            except Exception as error:
                failure = error
        if failure:
            raise failure

    def clear(self) -> None:
        self.synced = None
        for key in self.keys():
            with suppress(Exception):  # the object that a listener fails on is gone all the same
                self.put(key, None)
