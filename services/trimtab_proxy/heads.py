"""Reads, from the head of an HTTP/1 message, what it takes to time it and to find its end. No I/O.

The application judges what is valid. So any method, target and header passes, where a full parser would refuse some,
and only a message whose length is in doubt is refused.
"""

import re
from dataclasses import dataclass
from http import HTTPStatus

from trimtab.metrics.source import GRPC_SERVER_FAULTS
from trimtab_proxy.bodies import Body, ChunkedBody, FramingError, OpenBody, SizedBody

HEAD_LIMIT = 1024 * 1024
START_LINE_END = re.compile(rb"[^\r\n]\r?\n|\A[^\r\n!-~]")  # or a first byte that starts no line, as TLS's does not
FIELDS_END = re.compile(rb"(?:\A|\n)\r?\n")

_REQUEST_LINE = re.compile(r"[\r\n]*([!-~]+) +([^ \r\n][^\r\n]*) HTTP/(1\.\d|2\.0) *\r?\n")
_STATUS_LINE = re.compile(r"[\r\n]*HTTP/1\.\d +(\d{3})(?:[ \t].*)?\r?\n")
_FOLD = re.compile(r"\r?\n[ \t]")
_FIELD = re.compile(
    r"^(content-length|transfer-encoding|connection|upgrade|content-type|user-agent|grpc-status)[ \t]*:(.*)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_FORWARDED_FOR = re.compile(rb"^x-forwarded-for:((?:.*\n[ \t])*[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_LENGTH = re.compile(r"[0-9]{1,30}")
_STREAM_TYPES = ("text/event-stream", "multipart/x-mixed-replace")


class Fields:
    """The few headers or trailers that matter here, in lower case. Repeats are joined by commas."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._values: dict[str, list[str]] = {}
        for name, value in _FIELD.findall(_FOLD.sub(" ", raw.decode("latin-1"))):
            self._values.setdefault(name.lower(), []).append(value.strip(" \t\r").lower())

    def __getitem__(self, name: str) -> str:
        return ",".join(self._values.get(name, ()))

    def items_of(self, name: str) -> list[str]:
        return [item.strip(" \t") for item in self[name].split(",")] if name in self._values else []

    @property
    def has_grpc_fault(self) -> bool:
        return self["grpc-status"] in GRPC_SERVER_FAULTS

    def stated_body(self) -> Body | None:
        """None if the message states neither a length nor a coding."""
        if codings := self.items_of("transfer-encoding"):
            return ChunkedBody() if codings[-1] == "chunked" else OpenBody()
        if not (lengths := set(self.items_of("content-length"))):
            return None
        if len(lengths) > 1 or not _LENGTH.fullmatch(length := lengths.pop()):
            raise FramingError("Content-Length is not one number")
        return SizedBody(int(length))


@dataclass(frozen=True, slots=True)
class RequestLine:
    raw: bytes
    method: str
    target: str
    version: str

    @classmethod
    def parse(cls, raw: bytes) -> "RequestLine":
        parts = _REQUEST_LINE.fullmatch(raw.decode("latin-1"))
        if not parts or (parts[3] == "2.0" and parts[1] != "PRI"):
            raise FramingError("this is not plain HTTP")
        return cls(raw, parts[1], parts[2], parts[3])

    @property
    def begins_http2(self) -> bool:
        return self.version == "2.0"


@dataclass(frozen=True, slots=True)
class Request:
    line: RequestLine
    fields: Fields

    @property
    def may_switch_protocols(self) -> bool:
        return self.line.method == "CONNECT" or bool(self.fields["upgrade"])

    @property
    def is_last(self) -> bool:
        """Whether its client expects the connection to close after the response."""
        return self.line.version == "1.0" or "close" in self.fields.items_of("connection")

    def body(self) -> Body:
        body = self.fields.stated_body() or SizedBody(0)
        has_both = isinstance(body, ChunkedBody) and self.fields.items_of("content-length")
        if has_both or isinstance(body, OpenBody):
            raise FramingError("Transfer-Encoding must end in chunked, and come without Content-Length")
        return body

    def forwarded_for(self, client: str) -> bytes:
        """The head as it came, with the client's address at the end of X-Forwarded-For."""
        fields = self.fields.raw
        if earlier := list(_FORWARDED_FOR.finditer(fields)):
            at, addition = earlier[-1].end(), f", {client}" if earlier[-1][1].strip() else client
        else:
            at, addition = len(fields.removesuffix(b"\n").removesuffix(b"\r")), f"X-Forwarded-For: {client}\r\n"
        return self.line.raw + fields[:at] + addition.encode() + fields[at:]


@dataclass(frozen=True, slots=True)
class Response:
    raw: bytes
    status: int
    fields: Fields

    @classmethod
    def parse(cls, line: bytes, fields: bytes) -> "Response":
        if not (parts := _STATUS_LINE.fullmatch(line.decode("latin-1"))):
            raise FramingError("this is not plain HTTP")
        return cls(line + fields, int(parts[1]), Fields(fields))

    @property
    def is_interim(self) -> bool:
        return self.status < 200 and self.status != 101

    @property
    def is_stream(self) -> bool:
        return self.status < 300 and self.fields["content-type"].startswith(_STREAM_TYPES)

    def switches_protocols(self, method: str) -> bool:
        return self.status == 101 or (method == "CONNECT" and 200 <= self.status < 300)

    def body(self, method: str) -> Body:
        if method == "HEAD" or self.status < 200 or self.status in (204, 304) or self.switches_protocols(method):
            return SizedBody(0)
        return self.fields.stated_body() or OpenBody()

    def is_failure(self, body: Body) -> bool:
        """Once the body has gone by. gRPC-Web fails with the status 200."""
        in_trailers = isinstance(body, ChunkedBody) and Fields(bytes(body.trailers)).has_grpc_fault
        return self.status >= 500 or self.fields.has_grpc_fault or in_trailers


def own_response(status: int, content: bytes, content_type: str = "text/plain", *, is_last: bool = True) -> bytes:
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"Content-Type: {content_type}",
        f"Content-Length: {len(content)}",
        f"Connection: {'close' if is_last else 'keep-alive'}",
    ]
    return "\r\n".join([*lines, "", ""]).encode() + content
