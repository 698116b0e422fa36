"""Asks pods for what they serve about themselves.

A general HTTP client spends more CPU on one request than all the rest of a pod's step takes. So this asks its one
question over a connection that it keeps, and leaves the parsing to llhttp. It follows no redirect and uses no proxy.
A body is handed on piece by piece, so a large one is never held whole.
"""

import asyncio
import zlib
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeVar, cast

import httptools

from trimtab.file_limit import raise_file_limit
from trimtab.metrics.source import MalformedError, OversizeError, SourceError

_KEPT_SECONDS = 30
_SPARE_FILES = 4096  # for the scrapes under way, and the rest of the process
_HEAD_LIMIT = 64 * 1024
_PIECE = 256 * 1024
_GZIP = 16 + zlib.MAX_WBITS


class Request(NamedTuple):
    address: str
    port: int
    path: str
    limit: int  # bytes, both as they are sent and once they are unpacked
    headers: str = ""


class BodyReader(Protocol):
    def feed(self, piece: bytes) -> None:
        """Raises SourceError."""


R = TypeVar("R", bound=BodyReader)


class _Reply:
    """One reply, as llhttp calls back with it. Whatever a callback raises ends it."""

    def __init__(self, request: Request, reader: BodyReader) -> None:
        self._request, self._reader = request, reader
        self._parser = httptools.HttpResponseParser(self)
        self._gunzip: zlib._Decompress | None = None
        self._received = self._unpacked = 0
        self._has_headers = self._states_length = False
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def receive(self, data: bytes) -> None:
        self._received += len(data)
        self._check_size(self._received)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            raise (error.__context__ or error) from None
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise ConnectionError from error
        if not self._has_headers and self._received > _HEAD_LIMIT:
            raise OversizeError(f"the reply's headers are larger than {_HEAD_LIMIT // 1024} KiB")

    def hang_up(self, *, cleanly: bool) -> None:
        if not (self._has_headers and cleanly):
            raise ConnectionResetError
        if self._states_length:
            raise self._malformed("it was cut short")
        self.on_message_complete()

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        self._states_length |= name in (b"content-length", b"transfer-encoding")
        if name == b"content-encoding" and value.strip().lower() == b"gzip":
            self._gunzip = zlib.decompressobj(_GZIP)

    def on_headers_complete(self) -> None:
        self._has_headers = True
        if (status := self._parser.get_status_code()) != 200:
            raise SourceError(f"port {self._request.port} answered {status} for {self._request.path}")

    def on_body(self, chunk: bytes) -> None:
        if self._gunzip is None:
            self._reader.feed(chunk)
            return
        try:
            while piece := self._gunzip.decompress(chunk, _PIECE):
                self._unpacked += len(piece)
                self._check_size(self._unpacked)
                self._reader.feed(piece)
                chunk = self._gunzip.unconsumed_tail
        except zlib.error as error:
            raise self._malformed("it is not gzip") from error

    def on_message_complete(self) -> None:
        if self._gunzip and not self._gunzip.eof:
            raise self._malformed("it was cut short")
        if not self.done.done():
            self.done.set_result(None)

    def _check_size(self, size: int) -> None:
        if size > (limit := self._request.limit):
            spelled = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 1024} KiB"
            raise OversizeError(f"the reply is larger than {spelled}")

    def _malformed(self, cause: str) -> MalformedError:
        return MalformedError(f"the reply to {self._request.path} is malformed: {cause}")


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._reply: _Reply | None = None
        self.asked_at = 0.0

    async def ask(self, request: Request, reader: R, deadline: float) -> R:
        """Raises SourceError or OSError, and the connection is then closed."""
        loop = asyncio.get_running_loop()
        if self._transport.is_closing():
            raise ConnectionResetError
        self._reply, self.asked_at = _Reply(request, reader), loop.time()
        host = f"[{request.address}]" if ":" in request.address else request.address
        self._transport.write(
            f"GET {request.path} HTTP/1.1\r\nHost: {host}:{request.port}\r\n{request.headers}\r\n".encode()
        )
        timer = loop.call_at(deadline, self._fail, TimeoutError)
        try:
            await self._reply.done
        except asyncio.CancelledError:
            self.close()
            raise
        finally:
            timer.cancel()
            self._reply = None
        return reader

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        if self._reply is None:  # nothing was asked
            self.close()
            return
        try:
            self._reply.receive(data)
        except Exception as error:
            self._fail(error)

    def connection_lost(self, error: Exception | None) -> None:
        try:
            if self._reply and not self._reply.done.done():
                self._reply.hang_up(cleanly=error is None)
        except (SourceError, OSError) as failure:
            self._fail(failure)

    def _fail(self, error: Exception | type[Exception]) -> None:
        if self._reply and not self._reply.done.done():
            self._reply.done.set_exception(error)
        self.close()


class PodClient:
    def __init__(self) -> None:
        self._idle: OrderedDict[tuple[str, int], _Connection] = OrderedDict()  # the longest unused first
        self._most_idle = raise_file_limit() - _SPARE_FILES

    async def get(self, request: Request, new_reader: Callable[[], R], timeout: float) -> R:
        """The reader that was fed the whole body. Raises SourceError."""
        try:
            return await self._fetch(request, new_reader, timeout)
        except TimeoutError as error:
            raise SourceError(f"port {request.port} did not answer within {timeout:g} s") from error
        except OSError as error:
            raise SourceError(f"no HTTP server on port {request.port}") from error

    def close_unused(self, seconds: float = _KEPT_SECONDS) -> None:
        cutoff = asyncio.get_running_loop().time() - seconds
        while self._idle and next(iter(self._idle.values())).asked_at <= cutoff:
            self._idle.popitem(last=False)[1].close()

    async def _fetch(self, request: Request, new_reader: Callable[[], R], timeout: float) -> R:
        loop, place, reader = asyncio.get_running_loop(), (request.address, request.port), None
        deadline = loop.time() + timeout
        if connection := self._idle.pop(place, None):
            with suppress(ConnectionError):  # a server may close an idle connection at any moment
                reader = await connection.ask(request, new_reader(), deadline)
        if connection is None or reader is None:
            async with asyncio.timeout_at(deadline):
                _, connection = await loop.create_connection(_Connection, *place)
            reader = await connection.ask(request, new_reader(), deadline)
        if len(self._idle) >= self._most_idle or self._idle.setdefault(place, connection) is not connection:
            connection.close()
        return reader
