"""Sends a scene's requests, each at its time and on a connection of its own, whatever became of the others.

It uses bare sockets, since an HTTP client would cost as much CPU as the servers do, and Redis needs them anyway.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing

from tests.e2e.traffic import PATIENCE, Reply
from tests.lab.record import MachineRecord, Record
from tests.lab.software import Request

Address = tuple[str, int]


class Stopwatch:
    """The lab's time: seconds since this was made."""

    def __init__(self) -> None:
        self.started_at = time.time()
        self._zero = time.monotonic()

    def now(self) -> float:
        return time.monotonic() - self._zero

    async def sleep_until(self, moment: float) -> None:
        await asyncio.sleep(moment - self.now())


async def is_answered(address: Address, request: Request) -> bool:
    try:
        async with asyncio.timeout(PATIENCE):
            reader, writer = await asyncio.open_connection(*address)
            with closing(writer):
                writer.write(request.payload)
                return request.is_answered_by(await reader.read())
    except OSError:  # which a timeout is, too
        return False


async def send_load(
    address: Address,
    schedule: Sequence[tuple[float, Request]],
    watch: Stopwatch,
    record: Record,
    machine: MachineRecord,
) -> None:
    async def send(due: float, request: Request) -> None:
        machine.lateness.append(watch.now() - due)
        answered = await is_answered(address, request)
        record.replies.append(Reply(due, watch.now() - due if answered else PATIENCE, answered))

    async with asyncio.TaskGroup() as requests:
        for due, request in schedule:
            await watch.sleep_until(due)
            requests.create_task(send(due, request))
