"""The SDK over HTTP, with the routes, the JSON and the errors of Agones' grpc-gateway."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf import json_format

from trimtab.api.schema import Json
from trimtab.messages.sdk import BODY_LIMIT, Code, RefusedError
from trimtab_sdk.calls import MESSAGES, Sdk

_ROUTES = {
    "Ready": ("POST", "/ready"),
    "Allocate": ("POST", "/allocate"),
    "Reserve": ("POST", "/reserve"),
    "Shutdown": ("POST", "/shutdown"),
    "GetGameServer": ("GET", "/gameserver"),
    "SetLabel": ("PUT", "/metadata/label"),
    "SetAnnotation": ("PUT", "/metadata/annotation"),
    "GetCounter": ("GET", "/v1beta1/counters/{name}"),
    "UpdateCounter": ("PATCH", "/v1beta1/counters/{name}"),
    "AddListValue": ("POST", "/v1beta1/lists/{name}:addValue"),
    "RemoveListValue": ("POST", "/v1beta1/lists/{name}:removeValue"),
    "GetList": ("GET", "/v1beta1/lists/{name}"),
    "UpdateList": ("PATCH", "/v1beta1/lists/{name}"),
}
_HTTP_STATUS = {Code.NOT_FOUND: 404, Code.ALREADY_EXISTS: 409, Code.RESOURCE_EXHAUSTED: 429, Code.UNIMPLEMENTED: 501}
_ADDRESS_SECONDS = 30


def rest_app(sdk: Sdk) -> web.Application:
    app = web.Application(middlewares=[_errors], client_max_size=BODY_LIMIT)
    for name, (method, path) in _ROUTES.items():
        app.router.add_route(method, path, partial(_call, sdk, name))
    app.router.add_post("/health", partial(_health, sdk))
    app.router.add_get("/watch/gameserver", partial(_watch, sdk))
    app.router.add_get("/started", partial(_started, sdk))
    return app


async def _call(sdk: Sdk, name: str, request: web.Request) -> web.Response:
    call, given = sdk.calls[name], await _body(request)
    fields = given | dict(request.match_info)
    if name == "UpdateCounter":
        fields = {"counterUpdateRequest": fields}
    elif name == "UpdateList":  # without a mask, the body's fields are those to set
        mask = request.query.get("updateMask") or request.query.get("update_mask") or ",".join(given)
        fields = {"list": fields, "update_mask": mask}
    try:
        message = json_format.ParseDict(fields, MESSAGES[call.request](), ignore_unknown_fields=True)
    except (json_format.ParseError, ValueError) as error:
        raise RefusedError(Code.INVALID_ARGUMENT, str(error)[:300]) from error
    return _response(_spelled(await call.answer(message)))


async def _health(sdk: Sdk, request: web.Request) -> web.Response:
    if not request.body_exists:
        raise RefusedError(Code.INVALID_ARGUMENT, "send {} as the body")
    if request.content_length is None:  # a stream, which may last as long as the game
        async for _ in request.content.iter_any():
            sdk.health.hear()
    else:
        await _body(request)
        sdk.health.hear()
    return _response({})


async def _watch(sdk: Sdk, request: web.Request) -> web.StreamResponse:
    """A line for each view, or a WebSocket message, which is what the Unreal plugin asks for."""
    lines = (msgspec.json.encode({"result": _spelled(each)}) async for each in sdk.watch())
    socket = web.WebSocketResponse()
    if not socket.can_prepare(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        with suppress(ConnectionError):
            async for line in lines:
                await response.write(line + b"\n")
        return response

    async def send() -> None:
        with suppress(ConnectionError):
            async for line in lines:
                await socket.send_str(line.decode())

    await socket.prepare(request)
    sending = asyncio.create_task(send())
    try:
        async for _ in socket:  # reading is what answers pings, and a close
            pass
    finally:
        sending.cancel()
    return socket


async def _started(sdk: Sdk, _: web.Request) -> web.Response:
    """For the startup probe, which holds the game back: many read their address once, as they start.

    Not for ever: a service mesh's proxy, without which nothing can be reached, may be held back too.
    """
    with suppress(TimeoutError):
        await asyncio.wait_for(sdk.server.reachable.wait(), _ADDRESS_SECONDS)
    return _response({})


async def _body(request: web.Request) -> Json:
    try:
        return msgspec.json.decode((await request.read()).strip() or b"{}", type=Json | None) or {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RefusedError(Code.INVALID_ARGUMENT, f"the body is not a JSON object: {error}") from error


def _spelled(message: Any) -> Json:
    """With the .proto's own names, every field present, and 64-bit numbers as strings."""
    spelled: Json = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    if "status" in spelled:
        spelled["status"]["players"] = None
    return spelled


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusedError as error:
        code, message = error.code, str(error)
    except web.HTTPRequestEntityTooLarge:
        code, message = Code.RESOURCE_EXHAUSTED, f"the body is over the limit of {BODY_LIMIT:,} bytes"
    except web.HTTPMethodNotAllowed as error:
        code, message = Code.UNIMPLEMENTED, error.reason
    except web.HTTPNotFound as error:
        code, message = Code.NOT_FOUND, error.reason
    return _response({"code": code, "message": message, "details": []}, _HTTP_STATUS.get(code, 400))


def _response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")
