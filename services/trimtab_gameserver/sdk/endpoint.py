"""Where sidecars read and change their servers. Any replica answers any of them.

A request names no server: the token's pod is the only one that it can touch.
"""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from trimtab.api.decoding import decode
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.game.server import RESERVED, GameServer
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key, Object
from trimtab.api.placement import EVICTION_BANS
from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.file_limit import raise_file_limit
from trimtab.kube.client import ApiError
from trimtab.messages.call import Failure
from trimtab.messages.sdk import (
    BODY_LIMIT,
    PATH,
    POLL_SECONDS,
    Batch,
    BatchReply,
    Code,
    Refusal,
    SdkState,
    SetState,
    Snapshot,
)
from trimtab.runtime import clock
from trimtab.runtime.failures import status_and_message
from trimtab.runtime.health import serving
from trimtab.runtime.http_api import RefusalError, json_response
from trimtab.runtime.latest import version_of
from trimtab.runtime.service import Service
from trimtab.runtime.writer import is_stale
from trimtab_gameserver.actions import metadata
from trimtab_gameserver.allocation.allocator import Allocator, NotAllocatableError
from trimtab_gameserver.allocation.locks import PATCH_SECONDS
from trimtab_gameserver.sdk.callers import Caller, Callers
from trimtab_gameserver.sdk.plan import plan, unapplied
from trimtab_gameserver.sdk.record import game_container, record_of, sdk_state, stored_record
from trimtab_gameserver.sdk.snapshot import snapshot_of
from trimtab_gameserver.view import View, owner_by_name
from trimtab_gameserver.writer import Writer

_ATTEMPTS = 12
_BATCHES_AT_ONCE = 32


class Endpoint:
    def __init__(self, service: Service, view: View, writer: Writer, allocator: Allocator) -> None:
        self._cache, self._view, self._writer, self._allocator = service.cache, view, writer, allocator
        self._callers = Callers(service.kube)
        self._turns = asyncio.Semaphore(_BATCHES_AT_ONCE)
        self._whole: dict[Key, GameServer] = {}  # the cache leaves out most annotations, which games read
        self._changes: dict[Key, asyncio.Event] = {}
        view.on_change((GAME_SERVER, POD), self._on_change)

    def serving(self, host: str, port: int) -> AbstractAsyncContextManager[int]:
        raise_file_limit()  # each sidecar keeps a connection open
        app = web.Application(middlewares=[_failures], client_max_size=BODY_LIMIT)
        app.add_routes([web.get(PATH, self._poll), web.post(PATH, self._change)])
        return serving(app, host, port)

    async def _poll(self, request: web.Request) -> web.Response:
        """Answers once the server is newer than the versions in the query, or after a while."""
        caller = await self._caller(request)
        seen = msgspec.convert(dict(request.query), dict[str, int], strict=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                while not self._is_newer(caller.key, seen.get("game", 0), seen.get("pod", 0)):
                    await self._changes.setdefault(caller.key, asyncio.Event()).wait()
        return json_response(self._snapshot(*await self._read(caller, fresh=False)))

    async def _change(self, request: web.Request) -> web.Response:
        caller = await self._caller(request)
        batch = decode(await request.read(), Batch)
        async with self._turns:
            return json_response(await self._apply(caller, batch))

    async def _apply(self, caller: Caller, batch: Batch) -> BatchReply:
        for _ in range(_ATTEMPTS):
            game, pod = await self._read(caller, fresh=True)
            try:
                game = await self._allocate(batch, game, pod)
                patch, refusals = plan(batch, game, pod, clock.now())
                if patch:
                    game = await self._writer.patch_now(GAME_SERVER, game.key, patch, PATCH_SECONDS)
            except NotAllocatableError as error:
                refusals = _refusing(batch, Code.FAILED_PRECONDITION, str(error))
            except ApiError as error:
                if is_stale(error):
                    continue
                if error.code not in (400, 413, 422):
                    raise
                # Repeating these would hold up every later change for ever.
                refusals = _refusing(batch, Code.INVALID_ARGUMENT, error.message[:300])
            if (
                game.ops_state == RESERVED
                and _asks_for(SdkState.RESERVED, batch)
                and not await self._protect(game, pod)
            ):
                refusals = _refusing(batch, Code.FAILED_PRECONDITION, "the server's pod is being deleted")
            return BatchReply(self._snapshot(game, pod), refusals)
        raise UnavailableError(f"{caller.key} keeps changing")

    async def _allocate(self, batch: Batch, game: GameServer, pod: Pod) -> GameServer:
        record = record_of(game, pod)
        due = unapplied(batch, record) and not sdk_state(game, pod, record).is_final
        return await self._allocator.allocate_named(game.key) if due and _asks_for(SdkState.ALLOCATED, batch) else game

    async def _protect(self, game: GameServer, pod: Pod) -> bool:
        """False if an eviction came first."""
        owner = self._view[GAME_SERVER_SET].get(owner_by_name(pod.key) or pod.key)
        if owner is None or owner.spec.protected_ops_states:
            # The mark fails a write that is on its way to lift the last match's protection.
            body = metadata(
                {keys.PROTECTED: "true"}, {**EVICTION_BANS, keys.FENCED_FOR: game.metadata.resource_version}
            )
            body["metadata"] |= pod.preconditions(fenced=False)
            pod = await self._writer.patch_now(POD, pod.key, body, PATCH_SECONDS)
        return pod.metadata.deletion_timestamp is None

    async def _caller(self, request: web.Request) -> Caller:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        caller = await self._callers.identify(token) if scheme == "Bearer" and token and token.isascii() else None
        if caller is None:
            raise RefusalError(401, "send a token that is bound to a pod, for the audience trimtab.io/sdk")
        return caller

    async def _read(self, caller: Caller, *, fresh: bool) -> tuple[GameServer, Pod]:
        key, pod = caller.key, self._view[POD].get(caller.key)
        if pod is None or pod.metadata.uid != caller.pod_uid or not game_container(pod):
            raise RefusalError(403, "the token's pod is not a server of a set with sdkServer, or is not known yet")
        game, cached = self._whole.get(key), self._view[GAME_SERVER].get(key)
        if fresh or not (game and cached and version_of(game) == version_of(cached)):
            game = await self._view.refresh(GAME_SERVER, key)
        if game is None or not _stands_for(game, pod):
            raise UnavailableError(f"the GameServer {key} is not ready for this pod yet")
        if self._view[POD].get(key):
            self._whole[key] = game
        return game, pod

    def _snapshot(self, game: GameServer, pod: Pod) -> Snapshot:
        return snapshot_of(game, pod, self._cache[NODE].get(Key("", pod.spec.node_name)))

    def _is_newer(self, key: Key, game_version: int, pod_version: int) -> bool:
        game, pod = self._view[GAME_SERVER].get(key), self._view[POD].get(key)
        return not (game and pod) or version_of(game) > game_version or version_of(pod) > pod_version

    def _on_change(self, item: Object) -> None:
        if changed := self._changes.pop(item.key, None):
            changed.set()
        if self._view[POD].get(item.key) is None:
            self._whole.pop(item.key, None)


def _stands_for(game: GameServer, pod: Pod) -> bool:
    """Not while it still holds what was an earlier pod's."""
    record, uid = stored_record(game), pod.metadata.uid
    return game.metadata.annotations.get(keys.POD_UID) == uid and (record is None or record.pod_uid == uid)


def _asks_for(state: SdkState, batch: Batch) -> bool:
    return any(isinstance(entry.change, SetState) and entry.change.state is state for entry in batch.entries)


def _refusing(batch: Batch, code: Code, cause: str) -> dict[int, Refusal]:
    return {entry.number: Refusal(code, cause) for entry in batch.entries}


@web.middleware
async def _failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusalError as error:
        status, message = error.status, str(error)
    except msgspec.ValidationError as error:
        status, message = 400, str(error)
    except (web.HTTPError, ConnectionError):
        raise
    except Exception as error:
        status, message = status_and_message(error, "service", f"{request.method} {request.path}")
    return json_response(Failure(message), status)
