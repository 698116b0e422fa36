"""Bearer tokens for an HTTP API. Each line of their file is a token, then any namespaces that it is limited to."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import InputError
from trimtab.text import listed

_SHORTEST = 16


@dataclass(frozen=True)
class Access:
    namespaces: frozenset[str] | None = None  # None is all of them

    def allows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces


def parse_tokens(text: str, source: str) -> dict[bytes, Access]:
    """By each token's digest, so that the time a lookup takes tells nothing about a token."""
    found = {}
    for number, line in enumerate(text.splitlines(), 1):
        if (words := listed(line)) and not words[0].startswith("#"):
            if len(words[0]) < _SHORTEST:
                cause = f"the token is shorter than {_SHORTEST} characters"
                raise InputError(f"{source}: line {number}", cause, "make one with `openssl rand -hex 24`")
            found[_digest(words[0])] = Access(frozenset(words[1:]) or None)
    return found


def unlimited_token(path: Path) -> str:
    """For a client that is given the server's own file."""
    for words in map(listed, _read(path).splitlines()):
        if len(words) == 1 and not words[0].startswith("#"):
            return words[0]
    raise InputError(str(path), "it has no token that is not limited to namespaces", "add one on a line of its own")


class Tokens:
    """Follows the file, so that a rotated Secret needs no restart. While the file is broken, no token is good."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: object = None
        self._known: dict[bytes, Access] = {}
        self._refresh()

    def access_of(self, token: str) -> Access | None:
        try:
            self._refresh()
        except InputError:
            return None
        return self._known.get(_digest(token))

    def _refresh(self) -> None:
        with _explained(self._path):
            status = self._path.stat()
        if (version := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._version:
            self._known = parse_tokens(_read(self._path), str(self._path))
            self._version = version


def _read(path: Path) -> str:
    with _explained(path):
        return path.read_text("utf-8-sig")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error), "give a file of tokens") from error
    except UnicodeDecodeError as error:
        raise InputError(str(path), "it is not UTF-8", "save it as UTF-8") from error


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
