"""Answers a service's calls through `nats.micro`, many at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import msgspec
import nats.errors
import nats.micro
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.micro.request import Request
from opentelemetry import propagate
from prometheus_client import Counter

from trimtab.api.decoding import decode
from trimtab.bus.connection import Bus, encoded
from trimtab.errors import UnavailableError
from trimtab.messages.call import A, Call, Failure, Q
from trimtab.runtime.failures import status_and_message
from trimtab.runtime.telemetry import VERSION, tracer

_MOST_OPEN = 10_000
_TITLES = {400: "Bad Request", 500: "Internal Error", 503: "Unavailable"}  # a header holds none of the user's text
_CALLS = Counter("trimtab_calls_total", "Requests over NATS, by the code of their reply.", ["call", "code"])
_MISADDRESSED = Counter("trimtab_misaddressed_requests_total", "Requests dropped for naming no inbox.")
# The server gives the second to a request from another account, and refuses it from a client.
_INBOXES = ("_INBOX.", "_R_.")


class _InboxesOnly:
    """A client whose subscriptions drop any request that wants its reply somewhere else than in an inbox.

    NATS lets a caller name any subject for the reply, and lets us publish there, so the caller could write with our
    hands. `nats.micro` subscribes through this for its own endpoints too.
    """

    def __init__(self, client: Client) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def subscribe(self, subject: str, queue: str = "", *, cb: Callable[[Msg], Awaitable[None]]) -> Subscription:
        async def screen(request: Msg) -> None:
            if not request.reply or request.reply.startswith(_INBOXES):
                await cb(request)
            else:
                _MISADDRESSED.inc()

        return await self._client.subscribe(subject, queue, screen)


class RequestServer:
    def __init__(self, bus: Bus, name: str) -> None:
        self._bus, self._name = bus, name
        self._handlers: dict[Call[Any, Any], Callable[[Any], Awaitable[Any]]] = {}
        self._open: set[asyncio.Task[None]] = set()

    def answer(self, call: Call[Q, A], handler: Callable[[Q], Awaitable[A]]) -> None:
        """The handler raises InputError for a 400 and UnavailableError for a 503."""
        self._handlers[call] = handler

    async def run(self) -> None:
        client = cast(Client, _InboxesOnly(self._bus.client))
        service = await nats.micro.add_service(client, name=self._name, version=VERSION)
        try:
            for call in self._handlers:
                await service.add_endpoint(name=call.name, subject=call.subject, handler=partial(self._accept, call))
            await asyncio.Future()
        finally:
            for task in self._open:
                task.cancel()
            with suppress(nats.errors.Error):
                await service.stop()

    async def _accept(self, call: Call[Any, Any], request: Request) -> None:
        """An endpoint takes one request at a time, so each gets a task."""
        task = asyncio.create_task(self._reply(call, request))
        self._open.add(task)
        task.add_done_callback(self._open.discard)

    async def _reply(self, call: Call[Any, Any], request: Request) -> None:
        with tracer.start_as_current_span(call.name, propagate.extract(request.headers or {})):
            code, body = await self._outcome(call, request.data)
        _CALLS.labels(call.name, code).inc()
        with suppress(nats.errors.Error, ValueError):  # the bus is away, or the request named no inbox
            await (request.respond(body) if code == 200 else request.respond_error(str(code), _TITLES[code], body))

    async def _outcome(self, call: Call[Any, Any], payload: bytes) -> tuple[int, bytes]:
        try:
            if len(self._open) > _MOST_OPEN:
                raise UnavailableError(f"more than {_MOST_OPEN:,} requests are waiting")
            return 200, encoded(await self._handlers[call](decode(payload, call.request)))
        except Exception as error:
            code, message = status_and_message(error, call.service, call.name)
        return code, msgspec.json.encode(Failure(message[:2000]))
