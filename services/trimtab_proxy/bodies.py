"""Finds where an HTTP/1 body ends, as its bytes go by. No I/O, and no part of the content is kept."""

import re

LINE_LIMIT = 64 * 1024  # for a chunk's size line, and for all the trailers
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]+)[ \t]*(?:;.*)?\r?\n")
_BLANK = (b"\r\n", b"\n")


class FramingError(Exception):
    """There is no telling where this message ends."""


class TooLargeError(FramingError):
    """A part that must be read whole is over its limit."""


class SizedBody:
    def __init__(self, length: int) -> None:
        self._remaining = length

    @property
    def is_complete(self) -> bool:
        return not self._remaining

    def take(self, data: bytes | bytearray) -> int:
        """How many of these bytes are the body's. Any others begin the next message."""
        taken = min(len(data), self._remaining)
        self._remaining -= taken
        return taken


class OpenBody:
    """It ends with its connection, as a tunnel does."""

    is_complete = False

    def take(self, data: bytes | bytearray) -> int:
        return len(data)


class ChunkedBody:
    def __init__(self) -> None:
        self.is_complete = False
        self.trailers = bytearray()
        self._remaining = 0  # of the present chunk
        self._line = bytearray()
        self._read_line = self._read_size

    def take(self, data: bytes | bytearray) -> int:
        at = 0
        while at < len(data) and not self.is_complete:
            if self._remaining:
                skipped = min(len(data) - at, self._remaining)
                at, self._remaining = at + skipped, self._remaining - skipped
                continue
            end = data.find(b"\n", at) + 1 or len(data)
            self._line += data[at:end]
            at = end
            if len(self._line) + len(self.trailers) > LINE_LIMIT:
                raise TooLargeError(f"a chunk's size line or the trailers are over {LINE_LIMIT // 1024} KiB")
            if self._line.endswith(b"\n"):
                self._read_line(bytes(self._line))
                self._line.clear()
        return at

    def _read_size(self, line: bytes) -> None:
        if not (size := _CHUNK_SIZE.fullmatch(line)):
            raise FramingError("a chunk has no size")
        self._remaining = int(size[1], 16)
        self._read_line = self._read_chunk_end if self._remaining else self._read_trailer

    def _read_chunk_end(self, line: bytes) -> None:
        if line not in _BLANK:
            raise FramingError("a chunk is longer than its size")
        self._read_line = self._read_size

    def _read_trailer(self, line: bytes) -> None:
        self.trailers += line
        self.is_complete = line in _BLANK


Body = SizedBody | OpenBody | ChunkedBody
