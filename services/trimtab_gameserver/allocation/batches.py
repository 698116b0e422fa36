"""Writes picks to their servers. Those that wait for the same server share one patch.

Each patch is fenced, so a server takes only one at a time. Without batches, a rush of backfills would go at the pace of
one round trip each.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import ALLOCATED, GameServer
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.service import Service
from trimtab_gameserver import verdicts
from trimtab_gameserver.allocation.candidates import Pick, grant_each
from trimtab_gameserver.allocation.grant import patch_between
from trimtab_gameserver.allocation.holders import Holders
from trimtab_gameserver.allocation.locks import PATCH_SECONDS, Locks, RequestLock
from trimtab_gameserver.allocation.pool import Pool
from trimtab_gameserver.allocation.protection import Protection
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import Writer

_RIVALRY_SECONDS = 5


class _Waiter(NamedTuple):
    lock: RequestLock
    outcome: asyncio.Future[GameServer | None]


class Batches:
    def __init__(
        self,
        service: Service,
        view: View,
        writer: Writer,
        pool: Pool,
        locks: Locks,
        holders: Holders,
        protection: Protection,
    ) -> None:
        self._service, self._view, self._writer = service, view, writer
        self._pool, self._locks, self._holders, self._protection = pool, locks, holders, protection
        self._waiting: dict[Key, dict[Pick, _Waiter]] = {}
        self._workers: dict[Key, asyncio.Task[None]] = {}
        self._rivals_until = 0.0

    @property
    def has_rivals(self) -> bool:
        """Whether someone else has lately been quicker to a server."""
        return time.monotonic() < self._rivals_until

    async def write(self, pick: Pick, lock: RequestLock) -> GameServer | None:
        """The server, granted and protected. After None the request may still hold it; the lock says where to look."""
        waiter = _Waiter(lock, asyncio.get_running_loop().create_future())
        self._waiting.setdefault(pick.key, {})[pick] = waiter
        if pick.key not in self._workers:
            self._workers[pick.key] = asyncio.create_task(self._work(pick.key))
        return await waiter.outcome

    async def _work(self, key: Key) -> None:
        try:
            while batch := self._waiting.pop(key, None):
                await self._settle(key, batch)
                self._pool.put_back(key, list(batch))
        finally:
            del self._workers[key]

    async def _settle(self, key: Key, batch: dict[Pick, _Waiter]) -> None:
        """Gives each waiter its outcome, unless its client has hung up."""
        try:
            game, served = await self._write(key, {pick: waiter.lock for pick, waiter in batch.items()})
        except Exception as error:
            if isinstance(error, InputError) and len(batch) > 1:  # it is the fault of one of them
                for pick, waiter in batch.items():
                    await self._settle(key, {pick: waiter})
            for waiter in batch.values():
                if not waiter.outcome.done():
                    waiter.outcome.set_exception(error)
        else:
            for pick, waiter in batch.items():
                if not waiter.outcome.done():
                    waiter.outcome.set_result(game if pick in served else None)

    async def _write(self, key: Key, locks: dict[Pick, RequestLock]) -> tuple[GameServer | None, Sequence[Pick]]:
        if (stored := self._pool.stored(key)) is None:
            return None, ()
        game, pod = stored
        wanted, served = await self._lock(game, pod, locks)
        if not served or (written := await self._patch(game, wanted)) is None:
            return None, ()
        for pick in served:
            self._service.journal.action(verdicts.on_allocation(written, pick.request.request_id))
        is_protected = await self._protection.put_on(written, is_new=game.ops_state != ALLOCATED)
        return written, served if is_protected else ()

    async def _lock(self, game: GameServer, pod: Pod, locks: dict[Pick, RequestLock]) -> tuple[GameServer, list[Pick]]:
        """Bind the requests to this version of the server. Returns it as those that may go ahead would leave it."""
        _, fitting = grant_each(locks, game, pod, clock.now())
        if not fitting:
            return game, []
        await all_of(locks[pick].move_to(game) for pick in fitting)
        deadline = await self._locks.vouch(min(locks[pick].epoch for pick in fitting))
        bound = (pick for pick in fitting if locks[pick].names(game) and not self._holders[locks[pick].request])
        return grant_each(bound, game, pod, clock.now()) if time.monotonic() < deadline else (game, [])

    async def _patch(self, game: GameServer, wanted: GameServer) -> GameServer | None:
        try:
            return await self._writer.patch_now(GAME_SERVER, game.key, patch_between(game, wanted), PATCH_SECONDS)
        except ApiError as error:
            if error.code in (413, 422) and "metadata.uid" not in error.message:
                raise InputError("metadata", error.message) from error
            if error.code not in (404, 409, 422, 504):
                self._service.unavailable(error)
                raise
            self._rivals_until = time.monotonic() + _RIVALRY_SECONDS
            await self._view.refresh(GAME_SERVER, game.key)
        except UnavailableError:
            pass  # it may have gone through; the next attempt reads the object
        return None
