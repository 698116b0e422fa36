"""Joins one client's connection to one of its own to the application, and times the requests that go by.

The bytes pass as they came, except that X-Forwarded-For gains the client's address. Each direction runs by itself, so
interim responses, early responses and pipelining need no handling, and the end of one direction is passed on while
the other continues. No connection is shared, so a message that the application frames differently harms nobody else.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from trimtab.runtime.jobs import until_first
from trimtab_proxy.bodies import FramingError, OpenBody, TooLargeError
from trimtab_proxy.exchanges import Ending
from trimtab_proxy.heads import FIELDS_END, START_LINE_END, Fields, Request, RequestLine, Response, own_response
from trimtab_proxy.meter import Meter, Timer
from trimtab_proxy.peer import Peer, discard

_MOST_PIPELINED = 128  # further requests wait in the socket
_IDLE_SECONDS = 900  # for a connection that has not reached the application, whose own timeouts rule after that
_LINGER_SECONDS = 1  # closing on unread input sends a reset, which could overtake the last response
_RESET_SECONDS = 0.05  # for a client that has closed to reset what it was sent
_BAD_GATEWAY = own_response(502, b"the application does not answer\n")


class _Pending(NamedTuple):
    method: str
    timer: Timer


class _LastResponseError(Exception):
    """The proxy itself sends the connection's last response."""

    def __init__(self, response: bytes) -> None:
        self.response = response


class Relay:
    def __init__(
        self, client: Peer, address: str, connect: Callable[[], Awaitable[Peer]], meter: Meter, *, serves_metrics: bool
    ) -> None:
        self._client, self._address, self._connect = client, address, connect
        self._meter, self._serves_metrics = meter, serves_metrics
        self._application: Peer | None = None
        self._connected, self._all_answered = asyncio.Event(), asyncio.Event()
        self._all_answered.set()
        self._pending: deque[_Pending] = deque()  # the oldest first
        self._is_tunnel = self._requests_ended = self._responses_ended = False
        # What the client is told if the application hangs up. Once that has answered, a hang-up is passed on as it
        # is: the client then knows that it met a closing connection, and may send the request again.
        self._excuse = _BAD_GATEWAY

    @property
    def is_idle(self) -> bool:
        return not (self._pending or self._is_tunnel or self._client.has_unread)

    async def run(self) -> None:
        is_broken = False
        try:
            await until_first(self._from_client(), self._from_application())
        except OSError:
            is_broken = True
        finally:
            is_broken |= bool(self._pending)  # what was cut short must not look complete
            self._give_up()
            self._client.close(reset=is_broken)
            if self._application:
                self._application.close(reset=is_broken)

    async def _from_client(self) -> None:
        try:
            with suppress(EOFError):
                await self._pass_requests()
        except _LastResponseError as last:
            await self._all_answered.wait()
            await self._client.send(last.response)
            self._client.end_output()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    await self._client.pass_on(b"", OpenBody(), discard)
            return
        self._requests_ended = True
        if self._application and not self._responses_ended:
            self._application.end_output()
            await self._until_client_is_gone()

    async def _pass_requests(self) -> None:
        must_wait = False
        while await self._client_has_more():
            if must_wait:
                await self._all_answered.wait()
            if self._is_tunnel:
                await self._client.pass_on(b"", OpenBody(), self._to_application)
                return
            if self._responses_ended:
                await self._client.pass_on(b"", OpenBody(), discard)
                return
            try:
                must_wait = await self._pass_request() or len(self._pending) >= _MOST_PIPELINED
            except FramingError as error:
                raise _LastResponseError(_refusal(error)) from error

    async def _pass_request(self) -> bool:
        """Whether only its response can tell how to read what follows it."""
        async with self._idle_limit():
            line = RequestLine.parse(await self._client.read_until(START_LINE_END))
            request = Request(line, Fields(await self._client.read_until(FIELDS_END)))
        body = request.body()
        if self._serves_metrics and line.method == "GET" and (figures := self._meter.figures_at(line.target)):
            await self._client.pass_on(b"", body, discard)
            await self._answer(request, figures)
            return False
        if line.begins_http2:
            await self._all_answered.wait()
            self._is_tunnel = True
            await self._reach_application()
            await self._to_application(line.raw + request.fields.raw)
            return False
        self._pending.append(_Pending(line.method, self._meter.start(request)))
        self._all_answered.clear()
        await self._reach_application()
        try:
            await self._client.pass_on(request.forwarded_for(self._address), body, self._to_application)
        except FramingError as error:  # the application sees a body that is cut short
            self._excuse = _refusal(error)
            raise EOFError from error
        return request.may_switch_protocols

    async def _answer(self, request: Request, figures: bytes) -> None:
        response = own_response(200, figures, "application/json", is_last=request.is_last)
        if request.is_last:
            raise _LastResponseError(response)
        await self._all_answered.wait()
        if not self._responses_ended:
            await self._client.send(response)

    async def _client_has_more(self) -> bool:
        async with self._idle_limit():
            return await self._client.has_more()

    def _idle_limit(self) -> asyncio.Timeout:
        return asyncio.timeout(None if self._application else _IDLE_SECONDS)

    async def _reach_application(self) -> None:
        if self._application is None:
            try:
                self._application = await self._connect()
            except OSError as error:
                self._give_up()
                raise _LastResponseError(_BAD_GATEWAY) from error
            self._connected.set()

    async def _to_application(self, data: bytes) -> None:
        assert self._application
        with suppress(OSError):  # it may have answered before it closed, and the other direction deals with that
            await self._application.send(data)

    async def _until_client_is_gone(self) -> None:
        """It has stopped sending, and may still be reading. If nothing comes for it, it is taken to have given up."""
        while not self._client.is_gone:
            sent = self._client.pieces_sent
            await asyncio.sleep(_LINGER_SECONDS)
            if self._client.pieces_sent == sent:
                for each in self._pending:
                    each.timer.stop(Ending.ABANDONED)

    async def _from_application(self) -> None:
        await self._connected.wait()
        assert self._application
        with suppress(EOFError, FramingError):
            while not self._is_tunnel:
                await self._pass_response(self._application)
            await self._application.pass_on(b"", OpenBody(), self._client.send)
        self._responses_ended = True
        self._give_up()
        self._client.end_output()
        while not self._requests_ended:
            await asyncio.sleep(_LINGER_SECONDS)
            if self._application.is_gone:
                return

    async def _pass_response(self, application: Peer) -> None:
        try:
            if not await application.has_more():
                raise EOFError
            if self._is_tunnel:
                return
            line = await application.read_until(START_LINE_END)
            response = Response.parse(line, await application.read_until(FIELDS_END))
            method = self._pending[0].method if self._pending else ""
            body = response.body(method)
        except FramingError:
            await self._explain(_BAD_GATEWAY)
            raise
        except (EOFError, OSError) as error:
            await self._explain(self._excuse)
            raise EOFError from error
        if response.is_interim or not self._pending:  # a server may send a 408 before it closes an idle connection
            await application.pass_on(response.raw, body, self._client.send)
            return
        self._excuse, timer = b"", self._pending[0].timer
        switches = response.switches_protocols(method)
        if switches or response.is_stream:
            timer.leave_out()
        await application.pass_on(response.raw, body, self._client.send)
        self._is_tunnel = switches
        await self._finish(timer, Ending.FAILED if response.is_failure(body) else Ending.ANSWERED)

    async def _explain(self, response: bytes) -> None:
        if self._pending and response:
            await self._client.send(response)

    async def _finish(self, timer: Timer, ending: Ending) -> None:
        timer.pause()
        if self._client.has_ended and len(self._pending) == 1:
            await asyncio.sleep(_RESET_SECONDS)
            ending = Ending.ABANDONED if self._client.is_gone else ending
        timer.stop(ending)
        self._pending.popleft()
        if not self._pending:
            self._all_answered.set()

    def _give_up(self) -> None:
        while self._pending:
            self._pending.popleft().timer.stop(Ending.ABANDONED if self._client.has_ended else Ending.FAILED)
        self._all_answered.set()


def _refusal(error: FramingError) -> bytes:
    return own_response(431 if isinstance(error, TooLargeError) else 400, f"{error}\n".encode())
