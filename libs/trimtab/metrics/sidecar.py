"""Samples scraped from each pod's own sidecar.

A general HTTP client spends more CPU on one request than all the rest of a pod's step takes. So this asks its one
question over a connection that it keeps, and leaves the parsing to llhttp. It follows no redirect and uses no proxy.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

import httptools
import msgspec

from trimtab.file_limit import raise_file_limit
from trimtab.messages.samples import Sample
from trimtab.metrics.sidecar_format import PATH, SidecarReply
from trimtab.metrics.source import MalformedError, SourceError

_REPLY_LIMIT = 64 * 1024
_KEPT_SECONDS = 30
_SPARE_FILES = 4096  # for the scrapes under way, and the rest of the process
_DECODER = msgspec.json.Decoder(SidecarReply)


class _Connection(asyncio.Protocol):
    def __init__(self, address: str, port: int) -> None:
        host = f"[{address}]" if ":" in address else address
        self._port, self._request = port, f"GET {PATH} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode()
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[bytes] | None = None
        self._body, self._received, self._has_headers = b"", 0, False
        self.asked_at = 0.0

    async def ask(self, deadline: float) -> bytes:
        """Raises SourceError or OSError, and the connection is then closed."""
        loop = asyncio.get_running_loop()
        if self._transport.is_closing():
            raise ConnectionResetError
        self._reply, self.asked_at = loop.create_future(), loop.time()
        self._body, self._received, self._has_headers = b"", 0, False
        self._transport.write(self._request)
        timer = loop.call_at(deadline, self._fail, TimeoutError)
        try:
            return await self._reply
        except asyncio.CancelledError:
            self.close()
            raise
        finally:
            timer.cancel()

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > _REPLY_LIMIT:
            self._fail(SourceError(f"the reply is larger than {_REPLY_LIMIT // 1024} KiB"))
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(ConnectionError)

    def connection_lost(self, error: Exception | None) -> None:
        if self._has_headers and error is None:  # a reply with no stated length ends with its connection
            self.on_message_complete()
        self._fail(ConnectionResetError)

    def on_headers_complete(self) -> None:
        self._has_headers = True
        if (status := self._parser.get_status_code()) != 200:
            self._fail(SourceError(f"port {self._port} answered {status} for {PATH}"))

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(self._body)

    def _fail(self, error: Exception | type[Exception]) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(error)
        self.close()


class Scraper:
    def __init__(self) -> None:
        self._idle: OrderedDict[tuple[str, int], _Connection] = OrderedDict()  # the longest unused first
        self._most_idle = raise_file_limit() - _SPARE_FILES

    async def scrape(self, address: str, port: int, timeout: float) -> Sample:
        try:
            return _DECODER.decode(await self._fetch(address, port, timeout)).sample(datetime.now(UTC))
        except TimeoutError as error:
            raise SourceError(f"port {port} did not answer within {timeout:g} s") from error
        except OSError as error:
            raise SourceError(f"no HTTP server on port {port}") from error
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise MalformedError(f"the reply to {PATH} is malformed: {error}") from error

    def close_unused(self, seconds: float = _KEPT_SECONDS) -> None:
        cutoff = asyncio.get_running_loop().time() - seconds
        while self._idle and next(iter(self._idle.values())).asked_at <= cutoff:
            self._idle.popitem(last=False)[1].close()

    async def _fetch(self, address: str, port: int, timeout: float) -> bytes:
        loop, body = asyncio.get_running_loop(), None
        deadline = loop.time() + timeout
        if connection := self._idle.pop((address, port), None):
            with suppress(ConnectionError):  # a server may close an idle connection at any moment
                body = await connection.ask(deadline)
        if connection is None or body is None:
            async with asyncio.timeout_at(deadline):
                _, connection = await loop.create_connection(lambda: _Connection(address, port), address, port)
            body = await connection.ask(deadline)
        if len(self._idle) >= self._most_idle or self._idle.setdefault((address, port), connection) is not connection:
            connection.close()
        return body
