"""Takes a server for a request. Any replica may take any request, and any attempt may die at any line.

No server or place goes to two requests, since the patch is fenced. No request is granted twice, since its lock names
one version of one server, and moves on only when that version can no longer be patched.
"""

import asyncio
import uuid

from prometheus_client import Counter, Histogram

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.game.match import in_match, is_recorded
from trimtab.api.game.server import KILL, GameServer
from trimtab.api.kinds import BUDGET, NODE, POD
from trimtab.api.meta import Key, Object
from trimtab.api.schema import Json
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ignoring
from trimtab.messages.allocation import AllocationConfirmation, AllocationReply, AllocationRequest
from trimtab.runtime import clock
from trimtab.runtime.latest import version_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import metadata
from trimtab_gameserver.allocation.batches import Batches
from trimtab_gameserver.allocation.candidates import Pick, is_chosen, is_leaving
from trimtab_gameserver.allocation.fencing import Fencing
from trimtab_gameserver.allocation.grant import disowning, granted, holds, patch_between, reply_for
from trimtab_gameserver.allocation.holders import Holders
from trimtab_gameserver.allocation.locks import PATCH_SECONDS, Locks, Request, RequestLock
from trimtab_gameserver.allocation.pool import Pool
from trimtab_gameserver.allocation.protection import Protection, is_pod_of
from trimtab_gameserver.allocation.validation import check, check_identity
from trimtab_gameserver.stored import stamp
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import Writer

_AT_ONCE = 32
_MOST_WAITING = 10_000
_PAUSES = tuple(0.01 * attempt for attempt in range(12))  # seconds, after an attempt that can only wait for others
_REPLIES = Counter("trimtab_allocations_total", "Allocation requests, by the state of their reply.", ["state"])
_SECONDS = Histogram("trimtab_allocation_seconds", "How long an allocation request took.")


class NotAllocatableError(Exception):
    """The server is gone, or is being removed, updated or evicted."""


class Allocator:
    def __init__(self, service: Service, view: View, writer: Writer) -> None:
        self._service, self._view, self._writer = service, view, writer
        fencing = Fencing(service, view, writer)
        self._locks = Locks(service.bus, fencing.fence, fencing.read_holders)
        self._holders, self._protection = Holders(), Protection(service.cache, view, writer)
        self._pool = Pool(self._protection.open_set)
        self._batches = Batches(service, view, writer, self._pool, self._locks, self._holders, self._protection)
        self._pods_on = view[POD].index(lambda pod: [pod.spec.node_name] if keys.OWNER in pod.metadata.labels else [])
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._waiting = 0
        for state in ("Allocated", "UnAllocated", "Contention"):
            _REPLIES.labels(state)
        view[GAME_SERVER].on_put(self._holders.update)
        view[GAME_SERVER].on_put(self._on_server)
        view[POD].on_put(self._on_server)
        service.cache[NODE].on_put(self._on_node)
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
        for pause in _PAUSES:
            # The allocation may be another replica's, and a moment old.
            game = await self._holding((request.namespace, request.request_id)) or await self._search(request)
            if game is None:
                return AllocationReply("UnAllocated")
            is_confirmed = keys.CONFIRM_BY not in game.metadata.annotations
            is_confirmed = is_confirmed or await self._patch(game, metadata(annotations={keys.CONFIRM_BY: None}))
            if is_confirmed and await self._is_safe(game, request.request_id):
                return self._reply(game)
            await asyncio.sleep(pause)
        return AllocationReply("Contention")

    async def allocate_named(self, key: Key) -> GameServer:
        """For a game that allocates itself, whatever its opsState. Returns once its pod is protected."""
        request = AllocationRequest(key.namespace, f"self-{uuid.uuid4()}")
        for pause in _PAUSES:
            game, pod = await self._view.refresh(GAME_SERVER, key), await self._view.refresh(POD, key)
            if game is None or pod is None or game.ops_state == KILL or is_leaving(pod):
                raise NotAllocatableError(f"the server {key.name} is being removed")
            if in_match(game, pod):
                if await self._protection.put_on(game, is_new=True):
                    return game
            elif is_chosen(game):
                raise NotAllocatableError(f"the server {key.name} is chosen for removal or for an update")
            elif not is_recorded(game, pod):
                wanted = granted(request, game, clock.now())
                if wanted and await self._patch(game, patch_between(game, wanted)):
                    self._service.journal.action(verdicts.on_allocation(wanted, request.request_id))
            await asyncio.sleep(3 * pause)  # the controller may be clearing the last match away
        raise UnavailableError(f"the server {key.name} could not be allocated and protected in time")

    async def _allocate(self, request: AllocationRequest) -> AllocationReply:
        lock = await self._locks.open((request.namespace, request.request_id))
        for pause in _PAUSES:
            game = await self._holding(lock.request) or await self._target_of(lock)
            if game and holds(request.request_id, game):
                if await self._is_safe(game, request.request_id):
                    return self._reply(game)
                await asyncio.sleep(pause)
            elif game and lock.names(game):
                if won := await self._resume(request, game, lock):
                    return self._reply(won)
            elif pick := self._pick(request):
                if won := await self._batches.write(pick, lock):
                    return self._reply(won)
            elif not await lock.has_moved():  # there is no candidate, but another attempt may be under way
                await self._locks.vouch(lock.epoch)
                self._check_cache()
                if not self._holders[lock.request] and not self._pool.may_serve(request):
                    return AllocationReply("UnAllocated")
                await asyncio.sleep(pause)
        return AllocationReply("Contention")

    def _pick(self, request: AllocationRequest) -> Pick | None:
        self._check_cache()
        return self._pool.pick(request, self._is_mine if self._batches.has_rivals else None)

    async def _resume(self, request: AllocationRequest, game: GameServer, lock: RequestLock) -> GameServer | None:
        """Finish what an earlier attempt began or, if the server no longer suits, make sure that its patch fails."""
        if selector := self._pool.selector_for(request, game.key):
            return await self._batches.write(self._pool.reserve(Pick(request, selector, game.key)), lock)
        await self._patch(game, metadata(annotations={keys.FENCED_FOR: stamp(clock.now(), exact=True)}))
        return None

    async def _is_safe(self, game: GameServer, request_id: str) -> bool:
        """Whether a server that the request holds is protected. If its pod is going, the request lets go of it."""
        pod = await self._view.refresh(POD, game.key)
        if pod and is_pod_of(game, pod) and not (pod.metadata.deletion_timestamp or pod.finished):
            return await self._protection.put_on(game, is_new=True)
        await self._patch(game, disowning(game, request_id))
        return False

    async def _holding(self, request: Request) -> GameServer | None:
        """The server that the request already has. It may have been released since the cache heard of it."""
        for key in self._holders[request]:
            game = await self._view.refresh(GAME_SERVER, key)
            if game and holds(request[1], game):
                return game
        return None

    async def _target_of(self, lock: RequestLock) -> GameServer | None:
        """The server that the lock names. The view will do once it is past the locked version."""
        if lock.target is None:
            return None
        key = Key(lock.request[0], lock.target.name)
        known = self._view[GAME_SERVER].get(key)
        if known and version_of(known) > int(lock.target.resource_version):
            return known
        return await self._view.refresh(GAME_SERVER, key)

    async def _search(self, request: AllocationConfirmation) -> GameServer | None:
        selector = f"{keys.ALLOCATION_ID}={request.request_id}"
        found = await self._service.kube.list(GAME_SERVER, request.namespace, selector)
        return next((game for game in found if holds(request.request_id, game)), None)

    async def _patch(self, game: GameServer, body: Json) -> bool:
        """False if the server has changed since it was seen."""
        fenced = body | {"metadata": body["metadata"] | {"resourceVersion": game.metadata.resource_version}}
        with ignoring(404, 409):
            await self._writer.patch_now(GAME_SERVER, game.key, fenced, PATCH_SECONDS)
            return True
        return False

    def _is_mine(self, key: Key) -> bool:
        """Replicas that all want the best server collide. While they do, each begins with a share of its own."""
        return self._service.leases.holds(partition_of(key))

    def _check_cache(self) -> None:
        if stale_reason := self._service.cache.stale_reason((GAME_SERVER_SET, GAME_SERVER, POD, NODE, BUDGET)):
            raise UnavailableError(stale_reason)

    def _check_scope(self, namespace: str) -> None:
        if not {"", namespace} & set(self._service.settings.scopes):
            raise InputError("namespace", f"trimtab does not manage {namespace}")

    def _reply(self, game: GameServer) -> AllocationReply:
        pod = self._view[POD].get(game.key)
        return reply_for(game, pod.spec.node_name if pod else game.metadata.labels.get(keys.NODE_NAME, ""))

    def _on_server(self, old: Object | None, new: Object | None) -> None:
        if item := new or old:
            self._note(item.key)

    def _on_node(self, old: Object | None, new: Object | None) -> None:
        if node := new or old:
            for pod in self._pods_on[node.key.name]:
                self._note(pod.key)

    def _note(self, key: Key) -> None:
        pod = self._view[POD].get(key)
        node = self._service.cache[NODE].get(Key("", pod.spec.node_name)) if pod else None
        self._pool.note(key, self._view[GAME_SERVER].get(key), pod, node)
