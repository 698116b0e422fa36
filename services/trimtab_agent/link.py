"""The agent's end of the bus: one plain subscription and one subject to publish on, and no other right."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg

from trimtab.bus.connection import Bus, TooLargeError
from trimtab.errors import UnavailableError
from trimtab.messages.agents import ASSIGNMENTS, READINGS, Assignment, NodeReadings
from trimtab.runtime.problems import Problems


class Link:
    def __init__(self, bus: Bus, node: str) -> None:
        self._bus, self._node = bus, node
        self._problems = Problems()

    def unready(self) -> list[str]:
        return [self._bus.problem] if self._bus.problem else []

    async def publish(self, readings: NodeReadings) -> None:
        """What cannot be sent now is dropped. The collector has taken over by the time that it could be."""
        try:
            with suppress(UnavailableError):
                await self._bus.send(READINGS, readings.subject_values, readings)
        except TooLargeError as error:
            self._problems.skipped("bus", READINGS.name(self._node), str(error))

    async def receive(self, assign: Callable[[Assignment], None]) -> None:
        async def on_message(message: Msg) -> None:
            try:
                assign(ASSIGNMENTS.decode(message.data))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._problems.skipped("bus", message.subject, str(error))

        try:
            await self._bus.connect()
            await self._bus.client.subscribe(ASSIGNMENTS.name(self._node), cb=on_message)
            await self._bus.closed.wait()
        finally:
            await self._bus.close()
        raise UnavailableError(f"NATS at {self._bus.address} closed the connection for good")

    async def log_outages(self) -> None:
        while True:
            await asyncio.sleep(2)
            self._problems.note("bus", self._bus.problem)
