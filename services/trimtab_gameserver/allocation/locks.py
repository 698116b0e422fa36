"""Binds each request to one candidate at a time, by compare-and-set on the bus.

A wipe of NATS loses these locks. So a lock is acted on only after the stream has been seen to be the one that we know,
and a new stream is used only once the patches planned under the old one can no longer land and their outcome has been
read. A frozen replica can send such a patch at any later time, so the versions that it could name are fenced off.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from trimtab.api.game.server import GameServer
from trimtab.bus.connection import Bus, SupersededError
from trimtab.bus.follower import stream_info
from trimtab.errors import UnavailableError
from trimtab.messages.allocation import FENCES, LOCKS, AllocationFence, AllocationLock

SEND_WITHIN = 1.5  # seconds from the check of the stream to the sending of a patch
PATCH_SECONDS = 3  # after which the API server gives up on a patch
_WAIT_OUT = SEND_WITHIN + PATCH_SECONDS + 0.5
_SERVICE = ("gameserver",)

Request = tuple[str, str]  # namespace and request id


class RequestLock:
    """One request's lock, as one attempt last saw it."""

    def __init__(self, bus: Bus, request: Request, epoch: datetime) -> None:
        self._bus, self._sequence = bus, 0
        self.request, self.epoch = request, epoch  # the epoch names the stream
        self.target: AllocationLock | None = None

    def names(self, game: GameServer) -> bool:
        """If so, a patch of this version can still succeed, and no other may be tried."""
        return self.target == _version(game)

    async def move_to(self, game: GameServer) -> None:
        """If another attempt at the request came first, this learns of its target instead."""
        if self.names(game):
            return
        try:
            self._sequence = await self._bus.publish(LOCKS, self.request, _version(game), after=self._sequence)
            self.target = _version(game)
        except SupersededError:
            await self.has_moved()

    async def has_moved(self) -> bool:
        """Read it again, and say whether another attempt has written it."""
        known = self._sequence
        self.target, self._sequence = await self._bus.last(LOCKS, self.request)
        return self._sequence != known


class Locks:
    def __init__(
        self, bus: Bus, fence: Callable[[datetime], Awaitable[None]], read_holders: Callable[[], Awaitable[None]]
    ) -> None:
        self._bus, self._fence, self._read_holders = bus, fence, read_holders
        self._fencing: asyncio.Task[None] | None = None
        self._known: datetime | None = None  # the stream's creation
        self._rebuilding: asyncio.Task[None] | None = None
        self._next_check: asyncio.Task[float] | None = None
        self._checking = asyncio.Lock()

    async def run(self) -> None:
        while True:
            with suppress(UnavailableError):
                if (created := await self._created()) != self._known:
                    self._known, self._rebuilding = None, asyncio.create_task(self._rebuild(created))
                    await self._rebuilding
            await asyncio.sleep(0.5 if self._known is None else 2)

    async def open(self, request: Request) -> RequestLock:
        """The request's lock, once the stream may be used. It is taken to be unset until a write finds otherwise."""
        if self._known is None and self._rebuilding:
            await asyncio.wait([self._rebuilding])
        if self._known is None:
            raise UnavailableError(self._bus.problem or "waiting out allocations that may be in flight")
        return RequestLock(self._bus, request, self._known)

    async def vouch(self, epoch: datetime) -> float:
        """Prove that all that was read and written since `epoch` was taken went to one stream.

        Returns the monotonic time by which a patch must be sent. Requests that wait together share one check.
        """
        if self._next_check is None:
            self._next_check = asyncio.create_task(self._check())
        deadline = await asyncio.shield(self._next_check)
        if self._known != epoch:
            raise UnavailableError("the bus was wiped meanwhile")
        return deadline

    async def _rebuild(self, created: datetime) -> None:
        """Fencing a huge fleet is slow. Once all patches but a frozen replica's have ended, players wait no longer."""
        if self._fencing:
            self._fencing.cancel()
        fenced = asyncio.Event()
        self._fencing = asyncio.create_task(self._keep_fenced(created, fenced))
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_OUT):
                await fenced.wait()
        await self._read_holders()
        self._known = created

    async def _keep_fenced(self, created: datetime, fenced: asyncio.Event) -> None:
        """The word that it is done is repeated, since the stream's messages expire."""
        done = AllocationFence(created)
        while True:
            with suppress(UnavailableError):
                if not fenced.is_set() and (await self._bus.last(FENCES, _SERVICE))[0] != done:
                    await self._fence(created)
                fenced.set()
                await self._bus.publish(FENCES, _SERVICE, done)
            await asyncio.sleep(60 if fenced.is_set() else 2)

    async def _check(self) -> float:
        async with self._checking:
            self._next_check = None  # a request that comes from now on needs a later answer
            asked_at = time.monotonic()
            if await self._created() != self._known:
                self._known = None
            return asked_at + SEND_WITHIN

    async def _created(self) -> datetime:
        created = (await stream_info(self._bus, LOCKS.stream)).created
        assert created is not None
        return created


def _version(game: GameServer) -> AllocationLock:
    return AllocationLock(game.key.name, game.metadata.uid, game.metadata.resource_version)
