"""Keeps something in memory equal to a stream, through restarts and wipes of NATS."""

import asyncio
from typing import Protocol

import msgspec

from trimtab.bus.connection import Bus
from trimtab.bus.follower import Delivery, follow
from trimtab.errors import UnavailableError
from trimtab.messages.subject import Stream
from trimtab.runtime.jobs import until_first
from trimtab.runtime.problems import Problems


class Sink(Protocol):
    stream: Stream
    caught_up: bool

    def reset(self) -> None: ...

    def accept(self, delivery: Delivery) -> None:
        """Raises ValueError or DecodeError for a malformed message."""


async def reflect(bus: Bus, sink: Sink, problems: Problems) -> None:
    def deliver(delivery: Delivery) -> None:
        try:
            sink.accept(delivery)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            problems.skipped("bus", delivery.subject, str(error))

    async def mark(caught_up: asyncio.Event) -> None:
        await caught_up.wait()
        sink.caught_up = True
        await asyncio.Future()

    while True:
        sink.caught_up = False
        sink.reset()
        try:
            async with follow(bus, sink.stream, deliver) as follower:
                problems.clear(sink.stream.name)
                await until_first(follower.until_invalid(), mark(follower.caught_up))
        except UnavailableError as error:
            problems.report(sink.stream.name, str(error))
            await asyncio.sleep(0.5)
