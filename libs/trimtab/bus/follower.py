"""Reads a last-value stream: everything stored, then each change.

A consumer that resumes on a wiped stream skips messages without any error. So the follower watches the
stream's identity, and ends as soon as it cannot vouch for what it has delivered.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from nats.js.api import StreamInfo

from trimtab.bus.connection import Bus
from trimtab.errors import UnavailableError
from trimtab.messages.subject import Stream, Subject

_CHECK_INTERVAL = 2.0
_LONGEST_GAP = 60.0  # far below the time for which deletions are kept


@dataclass(frozen=True, slots=True)
class Delivery:
    subject: str
    payload: bytes
    sequence: int  # in the stream; 0 if it came straight from its publisher
    headers: dict[str, str]


@dataclass
class Follower:
    bus: Bus
    stream: Stream
    start: StreamInfo
    sequence: int = 0
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)

    async def until_invalid(self) -> None:
        """Return when the stream was replaced or rolled back, or was out of sight for too long."""
        seen_at = time.monotonic()
        while True:
            await asyncio.sleep(_CHECK_INTERVAL)
            if time.monotonic() - seen_at > _LONGEST_GAP:
                return
            with suppress(UnavailableError):
                delivered = self.sequence
                info = await stream_info(self.bus, self.stream)
                if info.created != self.start.created or info.state.last_seq < delivered:
                    return
                seen_at = time.monotonic()
                if info.state.messages == 0:
                    self.caught_up.set()


async def stream_info(bus: Bus, stream: Stream) -> StreamInfo:
    with bus.errors_explained():
        return await bus.jetstream.stream_info(stream.name)


async def stored_subjects(bus: Bus, subject: Subject[Any], *first: str) -> list[tuple[str, ...]]:
    """The values of every stored name that begins with these. The server lists at most 100,000."""
    with bus.errors_explained():
        info = await bus.jetstream.stream_info(subject.stream.name, subjects_filter=f"{subject.name(*first)}.>")
    return list(filter(None, map(subject.values, info.state.subjects or ())))


@asynccontextmanager
async def follow(
    bus: Bus, stream: Stream, deliver: Callable[[Delivery], None], pattern: str = ""
) -> AsyncIterator[Follower]:
    """Call `deliver` in stream order for as long as the context is open."""
    follower = Follower(bus, stream, await stream_info(bus, stream))

    async def on_message(message: Msg) -> None:
        metadata = message.metadata
        follower.sequence = metadata.sequence.stream
        deliver(Delivery(message.subject, message.data, follower.sequence, message.headers or {}))
        if metadata.num_pending == 0 or follower.sequence >= follower.start.state.last_seq:
            follower.caught_up.set()

    with bus.errors_explained():
        subscription = await bus.jetstream.subscribe(
            pattern or (stream.patterns[0] if len(stream.patterns) == 1 else ">"),
            stream=stream.name,
            cb=on_message,
            ordered_consumer=True,
            idle_heartbeat=2,
            inactive_threshold=30,
        )
    try:
        with bus.errors_explained():
            consumer = await subscription.consumer_info()
        if consumer.num_pending == 0 and not (consumer.delivered and consumer.delivered.consumer_seq):
            follower.caught_up.set()
        yield follower
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()
