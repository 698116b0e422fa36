"""One end of a relayed connection.

It uses the socket directly. An asyncio stream fails both ways at once, so it would lose the response of an application
that refuses an upload and closes. Nothing is read until the last piece has been sent on, which bounds the memory.
"""

import asyncio
import re
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress

from trimtab_proxy.bodies import Body, OpenBody, TooLargeError
from trimtab_proxy.heads import HEAD_LIMIT

_PIECE = 64 * 1024
_KEEPALIVE_SECONDS = 60
_LONGEST_ENDING = 3  # bytes that a pattern for `read_until` may match

Sink = Callable[[bytes], Awaitable[None]]


class Peer:
    def __init__(self, connected: socket.socket) -> None:
        self._socket, self._loop, self._unread = connected, asyncio.get_running_loop(), bytearray()
        self.has_ended = False  # it will send no more
        self.pieces_sent = 0
        with suppress(OSError):  # it may be gone already, which the first read will show
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if hasattr(socket, "TCP_KEEPIDLE"):
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)

    @property
    def is_gone(self) -> bool:
        """A peer that has closed looks like one that has only stopped sending, until it resets what it is sent."""
        try:
            self._socket.getpeername()
        except OSError:
            return True
        return False

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    async def has_more(self) -> bool:
        """Waits for a byte, or for the end."""
        return self.has_unread or await self._receive()

    async def read_until(self, ending: re.Pattern[bytes]) -> bytes:
        """Raises EOFError or TooLargeError."""
        searched = 0
        while not (found := ending.search(self._unread, searched, HEAD_LIMIT)):
            if len(self._unread) >= HEAD_LIMIT:
                raise TooLargeError(f"the head is over {HEAD_LIMIT // 1024} KiB")
            searched = max(len(self._unread) - _LONGEST_ENDING, 0)
            if not await self._receive():
                raise EOFError
        return self._pop(found.end())

    async def pass_on(self, head: bytes, body: Body, sink: Sink) -> None:
        """Sends the head, and then the body as it arrives. Raises EOFError if that is cut short."""
        if first := head + self._pop(body.take(self._unread)):
            await sink(first)
        while not body.is_complete and await self._receive():
            await sink(self._pop(body.take(self._unread)))
        if not (body.is_complete or isinstance(body, OpenBody)):
            raise EOFError

    async def send(self, data: bytes) -> None:
        try:
            await self._loop.sock_sendall(self._socket, data)
        except OSError:
            self.has_ended = True
            raise
        self.pieces_sent += 1

    def end_output(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self, *, reset: bool) -> None:
        if reset:
            with suppress(OSError):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.close()

    async def _receive(self) -> bool:
        await asyncio.sleep(0)  # a socket that always has data would never let another connection run
        try:
            data = await self._loop.sock_recv(self._socket, _PIECE)
        except OSError:
            self.has_ended = True
            raise
        self.has_ended |= not data
        self._unread += data
        return bool(data)

    def _pop(self, count: int) -> bytes:
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken


async def discard(_: bytes) -> None:
    """A sink for what nobody will read."""
