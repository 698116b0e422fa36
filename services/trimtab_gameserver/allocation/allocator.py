"""Takes a server for a request. Any replica may take any request, and any attempt may die at any line.

No server goes to two requests, since the patch is fenced. No request gets two servers, since its lock names one version
of one server, and moves on only when that version can no longer be patched.
"""

import asyncio
import time
from datetime import datetime

from prometheus_client import Counter, Histogram

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.game.server import IDLE, GameServer
from trimtab.api.kinds import POD
from trimtab.api.meta import Key, Object
from trimtab.bus.connection import SupersededError
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError, ignoring
from trimtab.messages.allocation import AllocationConfirmation, AllocationLock, AllocationReply, AllocationRequest
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import metadata
from trimtab_gameserver.allocation.grant import check, check_identity, grant, holder_of, reply_for
from trimtab_gameserver.allocation.locks import PATCH_SECONDS, Locks, Request
from trimtab_gameserver.allocation.pool import Pool
from trimtab_gameserver.stored import stamp
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import Writer

_AT_ONCE = 32
_FENCED_AT_ONCE = 8
_MOST_WAITING = 10_000
_ATTEMPTS = 12
_RIVALRY_SECONDS = 5
_REPLIES = Counter("trimtab_allocations_total", "Allocation requests, by the state of their reply.", ["state"])
_SECONDS = Histogram("trimtab_allocation_seconds", "How long an allocation request took.")


class Allocator:
    def __init__(self, service: Service, view: View, writer: Writer) -> None:
        self._service, self._view, self._writer = service, view, writer
        self._holders = view[GAME_SERVER].index(
            lambda game: [(game.key.namespace, holder_of(game))] * bool(holder_of(game))
        )
        self._pool = Pool(view[GAME_SERVER_SET].get)
        self._locks = Locks(service.bus, self._fence, self._read_holders)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._waiting = 0
        self._rivals_until = 0.0
        for state in ("Allocated", "UnAllocated", "Contention"):
            _REPLIES.labels(state)
        view.on_change((GAME_SERVER, POD), self._on_change)
        service.background(self._locks.run)

    async def allocate(self, request: AllocationRequest) -> AllocationReply:
        check(request)
        self._check_scope(request.namespace)
        if self._waiting >= _MOST_WAITING:
            raise UnavailableError(f"more than {_MOST_WAITING:,} requests are waiting")
        self._waiting += 1
        try:
            with _SECONDS.time():
                async with self._turns:
                    reply = await self._allocate(request)
        finally:
            self._waiting -= 1
        _REPLIES.labels(reply.state).inc()
        return reply

    async def confirm(self, request: AllocationConfirmation) -> AllocationReply:
        """The patch and the controller's Kill are both fenced, so exactly one of them happens."""
        check_identity(request)
        self._check_scope(request.namespace)
        for _ in range(_ATTEMPTS):
            # The allocation may be another replica's, and a moment old.
            game = await self._holding((request.namespace, request.request_id)) or await self._search(request)
            if game is None:
                return AllocationReply("UnAllocated")
            with ignoring(404, 409):
                if keys.CONFIRM_BY in game.metadata.annotations:
                    body = metadata(annotations={keys.CONFIRM_BY: None})
                    body["metadata"]["resourceVersion"] = game.metadata.resource_version
                    game = await self._writer.patch_now(GAME_SERVER, game.key, body, PATCH_SECONDS)
                return self._reply(game)
        return AllocationReply("Contention")

    async def _allocate(self, request: AllocationRequest) -> AllocationReply:
        name, lock, sequence = (request.namespace, request.request_id), None, 0
        epoch = await self._locks.epoch()
        for attempt in range(_ATTEMPTS):
            game = await self._holding(name)
            if lock and not game:
                game = await self._view.refresh(GAME_SERVER, Key(request.namespace, lock.name))
            if game and holder_of(game) == request.request_id:
                return self._reply(game)
            if game and lock == _lock_on(game):  # a patch of this version can still succeed, so no other may be tried
                if won := await self._take(request, game, epoch):
                    return self._reply(won)
                continue
            self._check_cache()
            if game := self._pool.pick(request, self._is_mine if time.monotonic() < self._rivals_until else None):
                try:
                    lock, sequence = _lock_on(game), await self._locks.write(name, _lock_on(game), sequence)
                    if won := await self._take(request, game, epoch):
                        return self._reply(won)
                    continue
                except SupersededError:
                    pass
                finally:
                    self._pool.put_back(game.key)
            # There is no candidate, or the lock was not ours to set. Either way, another attempt may be under way.
            expected, (lock, sequence) = sequence, await self._locks.read(name)
            if sequence == expected:
                await self._locks.vouch(epoch)
                self._check_cache()
                if not self._holders[name] and not self._pool.may_serve(request):
                    return AllocationReply("UnAllocated")
                await asyncio.sleep(0.01 * attempt)
        return AllocationReply("Contention")

    async def _take(self, request: AllocationRequest, game: GameServer, epoch: datetime) -> GameServer | None:
        deadline = await self._locks.vouch(epoch)
        if time.monotonic() > deadline or self._holders[request.namespace, request.request_id]:
            return None
        try:
            won = await self._writer.patch_now(GAME_SERVER, game.key, grant(request, game, clock.now()), PATCH_SECONDS)
            self._service.journal.action(verdicts.on_allocation(won, request.request_id))
            return won
        except ApiError as error:
            if error.code == 422 and "metadata.uid" not in error.message:
                raise InputError("metadata", error.message) from error
            if error.code not in (404, 409, 422, 504):
                self._service.unavailable(error)
                raise
            self._rivals_until = time.monotonic() + _RIVALRY_SECONDS
        except UnavailableError:
            pass  # it may have gone through; the next attempt reads the object
        return None

    async def _holding(self, name: Request) -> GameServer | None:
        """The server that the request already has. It may have been released since the cache heard of it."""
        for cached in self._holders[name]:
            game = await self._view.refresh(GAME_SERVER, cached.key)
            if game and holder_of(game) == name[1]:
                return game
        return None

    async def _search(self, request: AllocationConfirmation) -> GameServer | None:
        found = await self._service.kube.list(
            GAME_SERVER, request.namespace, f"{keys.ALLOCATION_ID}={request.request_id}"
        )
        return next(filter(holder_of, found), None)

    async def _fence(self, epoch: datetime) -> None:
        """Give each idle server a version newer than the wipe. One that refuses holds up no other."""
        mark, waiting, failures = stamp(epoch, exact=True), list[Key](), list[ApiError]()
        for namespace in self._service.settings.scopes:
            with ignoring(404):
                idle = (g for g in await self._service.kube.list(GAME_SERVER, namespace) if g.ops_state == IDLE)
                waiting += [game.key for game in idle if game.metadata.annotations.get(keys.FENCED_FOR) != mark]

        async def work() -> None:
            body = metadata(annotations={keys.FENCED_FOR: mark})
            while waiting:
                try:
                    with ignoring(404):
                        await self._writer.patch_now(GAME_SERVER, waiting.pop(), body, PATCH_SECONDS)
                except ApiError as error:
                    failures.append(error)
                    await asyncio.sleep(error.retry_after)

        await all_of(work() for _ in range(_FENCED_AT_ONCE))
        if failures:
            raise failures[0]

    async def _read_holders(self) -> None:
        for namespace in self._service.settings.scopes:
            with ignoring(404):
                for game in await self._service.kube.list(GAME_SERVER, namespace, keys.ALLOCATION_ID):
                    self._view[GAME_SERVER].advance(game)

    def _is_mine(self, key: Key) -> bool:
        """Replicas that all want the best server collide. While they do, each begins with a share of its own."""
        return self._service.leases.holds(partition_of(key))

    def _check_cache(self) -> None:
        if stale_reason := self._service.cache.stale_reason((GAME_SERVER_SET, GAME_SERVER, POD)):
            raise UnavailableError(stale_reason)

    def _check_scope(self, namespace: str) -> None:
        if not {"", namespace} & set(self._service.settings.scopes):
            raise InputError("namespace", f"trimtab does not manage {namespace}")

    def _reply(self, game: GameServer) -> AllocationReply:
        pod = self._view[POD].get(game.key)
        return reply_for(game, pod.spec.node_name if pod else game.metadata.labels.get(keys.NODE_NAME, ""))

    def _on_change(self, item: Object) -> None:
        self._pool.note(item.key, self._view[GAME_SERVER].get(item.key), self._view[POD].get(item.key))


def _lock_on(game: GameServer) -> AllocationLock:
    return AllocationLock(game.key.name, game.metadata.uid, game.metadata.resource_version)
