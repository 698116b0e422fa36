"""The SDK over gRPC."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Stream

from trimtab.messages.sdk import RefusedError
from trimtab_sdk.calls import MESSAGES, STABLE, Call, Sdk


class GrpcApi:
    def __init__(self, sdk: Sdk) -> None:
        self._sdk = sdk

    def __mapping__(self) -> Mapping[str, Handler]:
        empty = MESSAGES["Empty"]
        handlers = {
            f"/{STABLE}/Health": Handler(self._health, Cardinality.STREAM_UNARY, empty, empty),
            f"/{STABLE}/WatchGameServer": Handler(self._watch, Cardinality.UNARY_STREAM, empty, MESSAGES["GameServer"]),
        }
        for name, call in self._sdk.calls.items():
            types = MESSAGES[call.request], MESSAGES[call.reply]
            handlers[f"/{call.service}/{name}"] = Handler(partial(_unary, call), Cardinality.UNARY_UNARY, *types)
        return handlers

    async def _health(self, stream: Stream[Any, Any]) -> None:
        async for _ in stream:
            self._sdk.health.hear()
        await stream.send_message(MESSAGES["Empty"]())

    async def _watch(self, stream: Stream[Any, Any]) -> None:
        await stream.recv_message()
        async for game_server in self._sdk.watch():
            await stream.send_message(game_server)


async def _unary(call: Call, stream: Stream[Any, Any]) -> None:
    if (request := await stream.recv_message()) is None:
        raise GRPCError(Status.INVALID_ARGUMENT, "the request is missing")
    try:
        await stream.send_message(await call.answer(request))
    except RefusedError as error:
        raise GRPCError(Status(error.code), str(error)) from error
