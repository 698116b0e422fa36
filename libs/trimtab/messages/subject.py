"""A subject binds a name on the bus to one message type; a stream keeps the last messages of each name."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import msgspec

from trimtab.api.names import shorten

ROOT = "trimtab.v1"
MESSAGE_LIMIT = 512 * 1024  # half of the server's limit, which also counts headers

_TOKEN_LIMIT = 1024  # NATS closes a connection that sends a line of 4 KiB, and an owner's name may be of any length
_UNSAFE = re.compile(rb"[^A-Za-z0-9.-]")

M = TypeVar("M")


def escape(name: str) -> str:
    """One subject token for any name, so that no name can act as a separator or a wildcard.

    One that is too long is shortened, and so cannot be unescaped.
    """
    escaped = _UNSAFE.sub(lambda match: b"=%02X" % match[0][0], name.encode())
    return shorten(escaped.decode().replace(".", "/"), _TOKEN_LIMIT) or "_"


def unescape(token: str) -> str:
    text = "" if token == "_" else token.replace("/", ".")
    if "=" not in text:
        return text
    return re.sub(rb"=([0-9A-F]{2})", lambda match: bytes([int(match[1], 16)]), text.encode()).decode(errors="replace")


@dataclass(frozen=True)
class Stream:
    name: str
    prefixes: tuple[str, ...]
    max_age: float = 0  # seconds; 0 keeps a value until it is replaced
    internal_format: int = 0  # an internal stream of a lower format is rebuilt on upgrade
    per_subject: int = 1
    max_bytes: int = -1  # beyond it the oldest messages go; -1 is no limit
    acknowledges: bool = True  # if not, its messages are sent with `Bus.send`

    @property
    def patterns(self) -> list[str]:
        return [f"{ROOT}.{prefix}.>" for prefix in self.prefixes]


@dataclass(frozen=True, eq=False)
class Subject(Generic[M]):
    prefix: str
    parameters: tuple[str, ...]
    type: type[M]
    stream: Stream
    summary: str

    @property
    def pattern(self) -> str:
        return f"{ROOT}.{self.prefix}.>"

    def name(self, *values: str) -> str:
        return ".".join((ROOT, self.prefix, *map(escape, values)))

    def values(self, name: str) -> tuple[str, ...] | None:
        """The inverse of `name`; None if the name is not one of this subject's."""
        start = f"{ROOT}.{self.prefix}."
        tokens = name.removeprefix(start).split(".")
        if not name.startswith(start) or len(tokens) != len(self.parameters):
            return None
        return tuple(map(unescape, tokens))

    def decode(self, payload: bytes) -> M:
        """Unknown fields are ignored, so that old and new replicas can run together."""
        return self._decoder.decode(payload)

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[M]:
        return msgspec.json.Decoder(self.type)
