"""One kind's objects and then their changes, through outages and expired versions."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from trimtab.api.kinds import Kind
from trimtab.api.meta import Identity, Key, Model
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring

_WATCH_SECONDS = 60
_LONGEST_PAUSE = 30


class _Identified(Model, frozen=True):
    metadata: Identity


class Seen(NamedTuple):
    identity: Identity
    raw: bytes
    deleted: bool = False

    @classmethod
    def gone(cls, key: Key) -> "Seen":
        """For a deletion that only a new list has shown."""
        return cls(Identity(key.name, key.namespace), b"", deleted=True)


class Listing(NamedTuple):
    """All that there is. What is not in it is gone."""

    items: list[Seen]
    version: str


async def listing(kube: Kube, kind: Kind[Any]) -> Listing:
    items, version = [], ""
    async for page, version in kube.pages(kind):  # noqa: B007
        items += [_seen(raw) for raw in page]
    return Listing(items, version)


async def changes(
    kube: Kube, kind: Kind[Any], version: str, on_outage: Callable[[str], None]
) -> AsyncGenerator[Seen | Listing, None]:
    """Those after `version`, without end. `on_outage` gets the cause, and an empty one when it is over."""
    pause = 1
    while True:
        try:
            with ignoring(410):
                while version:
                    async with aclosing(kube.watch(kind, "", version, _WATCH_SECONDS)) as events:
                        async for event in events:
                            seen = _seen(event.object, deleted=event.type == "DELETED")
                            version, pause = seen.identity.resource_version, 1
                            if event.type != "BOOKMARK":
                                yield seen
                    await asyncio.sleep(0.1)
            current = await listing(kube, kind)
        except UnavailableError as error:
            on_outage(str(error))
            version = ""  # the server that comes back may have another history
            await asyncio.sleep(pause)
            if isinstance(error, ApiError):  # a server that lists but will not watch must not be listed every second
                pause = min(2 * pause, _LONGEST_PAUSE)
        else:
            on_outage("")
            version = current.version
            yield current


def _seen(raw: Raw, *, deleted: bool = False) -> Seen:
    return Seen(msgspec.json.decode(raw, type=_Identified).metadata, bytes(raw), deleted)
