"""A recording: one JSON line for each change of a cluster, in the format of kube-scheduler-simulator's recorder."""

import asyncio
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from trimtab.api.crd import Json
from trimtab.api.decoding import decode, within
from trimtab.api.kinds import Kind
from trimtab.api.meta import Identity, Key, Time
from trimtab.errors import InputError
from trimtab.kube.client import Kube
from trimtab.kube.listwatch import Listing, Seen, changes
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.text import decode_text
from trimtab_simulator.source.cluster import list_all
from trimtab_simulator.store.entries import KIND_NAMED, KINDS

_GZIP = b"\x1f\x8b"
_LINE_LIMIT = 16 * 2**20


class _Line(Struct):
    time: Time
    event: Literal["Add", "Update", "Delete"]
    resource: Any


class _Resource(Struct):
    kind: str
    metadata: Identity


class Record(NamedTuple):
    line: int
    time: datetime
    event: str
    kind: Kind[Any] | None  # None if it does not bear on scheduling
    key: Key
    resource: Raw


def records(path: Path) -> Iterator[Record]:
    for number, text in enumerate(_lines(path), 1):
        if text.strip():
            with within(f"{path}: line {number}"):
                if len(text) > _LINE_LIMIT:
                    raise InputError("", f"it is longer than {_LINE_LIMIT // 2**20} MiB")
                line = decode(text, _Line)
                raw = Raw(msgspec.json.encode(line.resource))
                with within("resource", "."):
                    resource = decode(raw, _Resource)
            kind, (namespace, name) = KIND_NAMED.get(resource.kind), resource.metadata.key
            key = Key((namespace or "default") if kind and kind.namespaced else "", name)
            yield Record(number, line.time.astimezone(UTC), line.event, kind, key, raw)


def _lines(path: Path) -> Iterator[bytes]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(str(path), "it is not a regular file", "a recording is read twice, so save it first")
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored
            if not file.peek(2).startswith(b'{"'):  # a shell or an editor may have saved it in its own encoding
                with within(str(path)):
                    whole = decode_text(file.read())
                yield from whole.encode().splitlines()
            else:
                for text in iter(lambda: file.readline(_LINE_LIMIT + 1).rstrip(b"\x1a"), b""):
                    yield from text.splitlines()  # a carriage return alone ends a line too
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(str(path), getattr(error, "strerror", None) or str(error), "give a recording") from error


async def record(
    kube: Kube, write: Callable[[bytes], object], listed: asyncio.Event, warn: Callable[[str], None]
) -> None:
    """Write what exists, and then each change, without end."""
    known: dict[Kind[Any], dict[Key, str]] = {kind: {} for kind in KINDS}  # the versions that were written

    def note(kind: Kind[Any], change: Seen | Listing, time: datetime) -> None:
        versions = known[kind]
        if isinstance(change, Listing):
            gone = versions.keys() - {seen.identity.key for seen in change.items}
            for seen in (*map(Seen.gone, gone), *change.items):
                note(kind, seen, time)
            return
        key, version = change.identity.key, change.identity.resource_version
        head: Json = {"apiVersion": kind.api_version, "kind": kind.name}
        if change.deleted:
            versions.pop(key, None)
            line = _Line(time, "Delete", head | {"metadata": {"name": key.name, "namespace": key.namespace}})
        elif versions.get(key) != version:
            line = _Line(time, "Update" if key in versions else "Add", head | msgspec.json.decode(change.raw))
            versions[key] = version
        else:
            return
        write(msgspec.json.encode(line) + b"\n")

    async def follow(kind: Kind[Any], version: str) -> None:
        async with aclosing(changes(kube, kind, version, warn)) as found:
            async for change in found:
                note(kind, change, clock.now())

    listings, start = await list_all(kube, list(KINDS)), clock.now()
    for kind, found in listings.items():
        note(kind, found, start)  # all at one time, so that a replay schedules nothing until it has them all
    listed.set()
    await all_of(follow(kind, found.version) for kind, found in listings.items())
