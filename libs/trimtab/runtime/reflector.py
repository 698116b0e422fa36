"""Keeps something in memory equal to a stream, or to one replica's share of it, through restarts and wipes of NATS."""

import asyncio
from collections.abc import Callable, Set
from functools import partial
from typing import Any, Protocol

from trimtab.bus.connection import Bus
from trimtab.bus.follower import Delivery, follow
from trimtab.bus.subscriptions import Subscriptions
from trimtab.errors import UnavailableError
from trimtab.messages.subject import Stream, Subject
from trimtab.runtime.jobs import until_first
from trimtab.runtime.problems import Problems

_RETRY_SECONDS = 0.5


class Sink(Protocol):
    stream: Stream
    caught_up: bool

    def reset(self) -> None: ...

    def accept(self, delivery: Delivery) -> None:
        """Raises ValueError or DecodeError for a malformed message."""


class ShareSink(Protocol):
    caught_up: bool

    def forget(self, key: str) -> None:
        """The key has left this replica's share."""

    def accept(self, delivery: Delivery) -> None:
        """Raises ValueError or DecodeError for a malformed message."""


async def reflect(bus: Bus, sink: Sink, problems: Problems) -> None:
    async def mark(caught_up: asyncio.Event) -> None:
        await caught_up.wait()
        sink.caught_up = True
        await asyncio.Future()

    while True:
        sink.caught_up = False
        sink.reset()
        try:
            async with follow(bus, sink.stream, partial(_deliver, sink, problems)) as follower:
                problems.clear(sink.stream.name)
                await until_first(follower.until_invalid(), mark(follower.caught_up))
        except UnavailableError as error:
            problems.report(sink.stream.name, str(error))
            await asyncio.sleep(_RETRY_SECONDS)


class ShareReflector:
    """Feeds a sink the messages of the keys that `share` gives, beginning with the stored ones. No others arrive."""

    def __init__(
        self, bus: Bus, subject: Subject[Any], share: Callable[[], Set[str]], sink: ShareSink, problems: Problems
    ) -> None:
        self._stream, self._share, self._sink, self._problems = subject.stream, share, sink, problems
        self._subscriptions = Subscriptions(bus, subject, partial(_deliver, sink, problems))
        self._keys: Set[str] = set()
        self._changed = asyncio.Event()
        self._has_gap = False
        bus.on_reconnect(self._on_reconnect)

    def share_changed(self) -> None:
        self._sink.caught_up = False
        self._changed.set()

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                try:
                    await self._catch_up()
                except UnavailableError as error:
                    self._problems.report(self._stream.name, str(error))
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    self._problems.clear(self._stream.name)
                    self._sink.caught_up = not self._changed.is_set()
                    await self._changed.wait()
        finally:
            await self._subscriptions.keep_only(set())

    async def _catch_up(self) -> None:
        before, self._keys = self._keys, self._share()
        has_gap, self._has_gap = self._has_gap, False
        await self._subscriptions.keep_only(set() if has_gap else self._keys)
        for key in before - self._keys:
            self._sink.forget(key)
        await self._subscriptions.add(self._keys)

    def _on_reconnect(self) -> None:
        self._has_gap = True
        self.share_changed()


def _deliver(sink: Sink | ShareSink, problems: Problems, delivery: Delivery) -> None:
    try:
        sink.accept(delivery)
    except Exception as error:  # or the follower would not learn that it has caught up
        problems.skipped("bus", delivery.subject, str(error))
