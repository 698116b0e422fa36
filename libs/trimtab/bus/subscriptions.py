"""Receives a subject's messages for some keys only: the stored ones, then each new one. A key is the first parameter.

A consumer of NATS 2.9 has one filter, and a consumer for each key would be heavy. A plain subscription costs next to
nothing, and gets what is published to a stream as well. Unlike a consumer, it may miss a message, deliver one twice, or
deliver one that the stream has refused. So this is for messages that are repeated, and written without a precondition.
"""

import asyncio
from collections.abc import Callable, Set
from contextlib import suppress
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from trimtab.bus.connection import Bus
from trimtab.bus.follower import Delivery, stored_subjects
from trimtab.messages.subject import Subject

_READS_AT_ONCE = 32  # their replies are in the way of the leases', which share the connection


class Subscriptions:
    def __init__(self, bus: Bus, subject: Subject[Any], deliver: Callable[[Delivery], None]) -> None:
        self._bus, self._subject, self._deliver = bus, subject, deliver
        self._by_key: dict[str, Subscription] = {}
        self._heard: set[str] | None = None  # while stored messages are read, the names that have had a newer one

    async def add(self, keys: Set[str]) -> None:
        """Returns when the stored messages of the new keys have been delivered. If it fails, it has added none."""
        if not (new := keys - self._by_key.keys()):
            return
        self._heard = set()
        try:
            with self._bus.errors_explained():
                await asyncio.gather(*map(self._subscribe, new))
            stored = await stored_subjects(self._bus, self._subject)
            self._bus.check_subscriptions(self._subject)
            names = [self._subject.name(*values) for values in stored if values[0] in new]
            for start in range(0, len(names), _READS_AT_ONCE):
                await self._deliver_stored(names[start : start + _READS_AT_ONCE], self._heard)
        except BaseException:
            await self.keep_only(self._by_key.keys() - new)
            raise
        finally:
            self._heard = None

    async def keep_only(self, keys: Set[str]) -> None:
        await asyncio.gather(*map(self._unsubscribe, self._by_key.keys() - keys))

    async def _subscribe(self, key: str) -> None:
        rest = ".>" if len(self._subject.parameters) > 1 else ""
        self._by_key[key] = await self._bus.client.subscribe(self._subject.name(key) + rest, cb=self._on_message)

    async def _unsubscribe(self, key: str) -> None:
        with suppress(nats.errors.Error):
            await self._by_key.pop(key).unsubscribe()

    async def _deliver_stored(self, names: list[str], heard: Set[str]) -> None:
        found = await asyncio.gather(*(self._bus.last_stored(self._subject.stream, name) for name in names))
        for name, stored in zip(names, found, strict=True):
            if stored and name not in heard:
                self._deliver(Delivery(name, stored.data or b"", stored.seq or 0, stored.headers or {}))

    async def _on_message(self, message: Msg) -> None:
        if self._heard is not None:
            self._heard.add(message.subject)
        self._deliver(Delivery(message.subject, message.data, 0, message.headers or {}))
