"""The pauses in force, read from the API server itself.

They do not come over the bus. A cache is trusted for 30 s after the watcher or NATS has failed, and a stored grant
for three periods, so a pause that took that way could be overtaken by a write.
"""

import asyncio
import math
import time
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Raw

from trimtab.api.kinds import Kind
from trimtab.api.pause import (
    CLUSTER_PAUSE,
    PAUSE,
    ActivePause,
    Mode,
    Scope,
    Target,
    permits,
    strictest,
)
from trimtab.api.reading import UnreadableError, read
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab.runtime.role import Permission
from trimtab.runtime.telemetry import log

# A service obeys the pauses if its role has these.
READ_PAUSES = (Permission(CLUSTER_PAUSE, ("list",)), Permission(PAUSE, ("list",), everywhere=True))

FRESH_FOR = 0.5  # seconds; no write is sent on an older reading
_POLL_SECONDS = 2
_KINDS: tuple[Kind[Any], ...] = (CLUSTER_PAUSE, PAUSE)


class PausedError(ApiError):
    """A pause has come since the plan was made. As after any conflict, plan again."""

    def __init__(self, pause: ActivePause) -> None:
        super().__init__(409, pause.message)


class Pauses:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._in: dict[str, set[ActivePause]] = {}  # by namespace; the cluster's are under the empty name
        self.checking = 0  # writes that wait for a fresh reading
        self._read_at = -math.inf
        self._reading = asyncio.Lock()
        self._listeners: list[Callable[[set[str]], None]] = []

    def on(self, namespace: str, parties: Collection[Target]) -> ActivePause | None:
        """As last read, for plans and reports."""
        return strictest((*self._in.get("", ()), *self._in.get(namespace, ())), namespace, parties)

    def in_force(self) -> list[ActivePause]:
        """As last read. The cluster's come first."""
        return [pause for _, some in sorted(self._in.items()) for pause in sorted(some, key=lambda each: each.source)]

    async def check(self, namespace: str, parties: Collection[Target], *, shrinks: bool) -> None:
        """The last thing to await before a resize, a scale or a pod's removal. Raises PausedError."""
        self.checking += 1
        try:
            await self.refresh()
        finally:
            self.checking -= 1
        if (pause := self.on(namespace, parties)) and not permits(pause, shrinks=shrinks):
            raise PausedError(pause)

    async def refresh(self) -> None:
        asked_at = time.monotonic()
        async with self._reading:
            if asked_at - self._read_at > FRESH_FOR:
                started = time.monotonic()
                self._replace(await self._read())
                self._read_at = started

    def stale_reason(self) -> str:
        return "waiting to read the pauses" if self._read_at == -math.inf else ""

    def on_change(self, listener: Callable[[set[str]], None]) -> None:
        """The listener gets the namespaces concerned. The empty name stands for all."""
        self._listeners.append(listener)

    async def poll(self, on_unavailable: Callable[[UnavailableError], None]) -> None:
        while True:
            try:
                await self.refresh()
            except UnavailableError as error:
                on_unavailable(error)
            await asyncio.sleep(_POLL_SECONDS)

    async def _read(self) -> list[ActivePause]:
        pauses = []
        for kind in _KINDS:
            with ignoring(404):  # without its CRD there can be none
                pauses += [_active(kind, raw) async for page, _ in self._kube.pages(kind) for raw in page]
        return pauses

    def _replace(self, pauses: list[ActivePause]) -> None:
        before, self._in = {pause for some in self._in.values() for pause in some}, {}
        for pause in pauses:
            self._in.setdefault(pause.scope.namespace, set()).add(pause)
        if changed := before ^ set(pauses):
            for pause in changed:
                event = "pause lifted" if pause in before else "pause in force"
                log.info(event, source=pause.source, namespace=pause.scope.namespace, mode=pause.mode.value)
            for listener in self._listeners:
                listener({pause.scope.namespace for pause in changed})


def _active(kind: Kind[Any], raw: Raw) -> ActivePause:
    """One that cannot be read stops all that it could cover."""
    try:
        return ActivePause.of(read(kind, raw))
    except UnreadableError as error:
        namespace, name = error.identity.key
        return ActivePause(Scope(namespace), Mode.PAUSED, f"{kind.name} {name}", error.problem)
