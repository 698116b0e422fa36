"""Accepts the clients' connections, and opens those to the application."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Protocol

from trimtab.runtime.address import binding
from trimtab.runtime.jobs import all_of, in_background
from trimtab.runtime.telemetry import log
from trimtab_proxy.peer import Peer

_BACKLOG = 1024
_CONNECT_SECONDS = 10
_DRAIN_SECONDS = 25  # inside Kubernetes' default grace period


class Connection(Protocol):
    @property
    def is_idle(self) -> bool:
        """Whether closing it now would lose nothing."""

    async def run(self) -> None: ...


@asynccontextmanager
async def accepting(host: str, port: int, connection_for: Callable[[Peer, str], Connection]) -> AsyncIterator[None]:
    """Runs a connection for each client and its address. On the way out, it lets the busy ones finish."""
    loop = asyncio.get_running_loop()
    running: dict[asyncio.Task[None], Connection] = {}

    async def accept(listener: socket.socket) -> None:
        while True:
            try:
                accepted, (address, *_) = await loop.sock_accept(listener)
            except ConnectionError:
                continue
            except OSError as error:  # out of files, until some connection ends
                log.warning("cannot accept a connection", cause=error.strerror)
                await asyncio.sleep(1)
                continue
            connection = connection_for(Peer(accepted), address)
            task = asyncio.create_task(connection.run())
            running[task] = connection
            task.add_done_callback(running.pop)

    with ExitStack() as listening:
        listeners = [listening.enter_context(each) for each in await _listeners(host, port)]
        async with in_background(all_of(map(accept, listeners))):
            yield
    await _drain(running)


async def connect(host: str, port: int) -> Peer:
    """To the first of the host's addresses that answers. Raises OSError."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(_CONNECT_SECONDS):
        try:  # a literal address needs no thread
            addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for family, *_, address in addresses:
            with suppress(OSError), ExitStack() as on_failure:
                attempt = on_failure.enter_context(socket.socket(family))
                attempt.setblocking(False)
                await loop.sock_connect(attempt, address)
                on_failure.pop_all()
                return Peer(attempt)
    raise ConnectionRefusedError


async def _listeners(host: str, port: int) -> list[socket.socket]:
    """asyncio binds each address of the host. Its server would wrap what it accepts, so only its sockets are kept."""
    with binding(host, port):
        async with await asyncio.get_running_loop().create_server(
            asyncio.Protocol, host, port, start_serving=False
        ) as server:
            listeners = [each.dup() for each in server.sockets]
        for listener in listeners:
            listener.listen(_BACKLOG)
    return listeners


async def _drain(running: dict[asyncio.Task[None], Connection]) -> None:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _DRAIN_SECONDS
    while running:
        await asyncio.wait(list(running), timeout=0.05)
        for task, connection in running.items():
            if not task.cancelling() and (connection.is_idle or loop.time() > deadline):
                task.cancel()
