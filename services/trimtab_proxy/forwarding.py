"""Passes HTTP/1.1 requests and WebSockets to the application, streaming both ways and changing nothing else."""

from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from trimtab.runtime.jobs import until_first
from trimtab_proxy.exchanges import Ending, Exchange

_HOP_BY_HOP = {
    "connection",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
}
_STREAM_TYPES = ("text/event-stream", "multipart/x-mixed-replace")
LINE_LIMIT = 64 * 1024


def upstream_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),  # one client's cookies must never reach another's request
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=LINE_LIMIT,
        max_field_size=LINE_LIMIT,
    )


def is_websocket(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


async def forward(
    request: web.BaseRequest, session: aiohttp.ClientSession, origin: URL, exchange: Exchange
) -> web.StreamResponse:
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    body = request.content if request.body_exists else None
    response = web.StreamResponse()
    try:
        async with session.request(
            request.method,
            _target(request, origin),
            headers=_request_headers(request),
            data=body,
            allow_redirects=False,
        ) as reply:
            response.set_status(reply.status, reply.reason)
            response.headers.extend(_end_to_end(reply.headers))
            exchange.is_stream = reply.status < 300 and reply.content_type in _STREAM_TYPES
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            exchange.ending = Ending.FAILED if reply.status >= 500 else Ending.ANSWERED
    except (aiohttp.ClientError, OSError):
        if request.transport and not request.transport.is_closing():  # the client is still there
            exchange.ending = Ending.FAILED
        if not response.prepared:
            return _bad_gateway()
        if request.transport:
            request.transport.abort()  # a response that was cut short must not look complete
    return response


async def tunnel(request: web.BaseRequest, session: aiohttp.ClientSession, origin: URL) -> web.StreamResponse:
    headers = [
        (name, value)
        for name, value in _request_headers(request).items()
        if not name.lower().startswith("sec-websocket")
    ]
    offered = request.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
    try:
        inner = await session.ws_connect(_target(request, origin), headers=headers, protocols=offered, max_msg_size=0)
    except aiohttp.WSServerHandshakeError as refusal:
        return web.Response(status=refusal.status if refusal.status >= 400 else 502)
    except (aiohttp.ClientError, OSError):
        return _bad_gateway()
    outer = web.WebSocketResponse(protocols=[inner.protocol] if inner.protocol else [], max_msg_size=0)
    async with inner:
        await outer.prepare(request)
        await until_first(_relay(inner, outer), _relay(outer, inner))
    return outer


_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def _relay(source: _Socket, sink: _Socket) -> None:
    with suppress(ConnectionError):
        while (message := await source.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            await (sink.send_str if message.type is aiohttp.WSMsgType.TEXT else sink.send_bytes)(message.data)
        await sink.close(code=message.data if message.type is aiohttp.WSMsgType.CLOSE and message.data else 1001)


def _target(request: web.BaseRequest, origin: URL) -> URL:
    """Only the path and the query are the client's, so no request can name another host."""
    path, query = request.rel_url.raw_path, request.rel_url.raw_query_string
    return URL.build(
        scheme="http",
        authority=origin.raw_authority,
        path="/" + path.removeprefix("/"),
        query_string=query,
        encoded=True,
    )


def _request_headers(request: web.BaseRequest) -> CIMultiDict[str]:
    headers = _end_to_end(request.headers)
    headers["X-Forwarded-For"] = ", ".join([*headers.popall("X-Forwarded-For", []), request.remote or "unknown"])
    return headers


def _end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP | set(headers.get("Connection", "").lower().replace(",", " ").split())
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in dropped)


def _bad_gateway() -> web.Response:
    return web.Response(status=502, text="the application does not answer\n")
