"""Carries out actions, within the write budget, and keeps the view ahead of the cache."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, assert_never

from prometheus_client import Counter

from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.kinds import POD, Kind, T
from trimtab.api.meta import Key, Object
from trimtab.api.pause import ActivePause, Target, stops
from trimtab.api.pod import Pod
from trimtab.api.reading import read
from trimtab.api.schema import Json
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.latest import version_of
from trimtab.runtime.service import Service
from trimtab.runtime.writer import NEXT, TAKEN, ApiWriter, Turn, is_stale
from trimtab_gameserver.actions import (
    Action,
    Apply,
    Confirm,
    Create,
    Delete,
    Event,
    Patch,
    WakeAt,
    WriteStatus,
    disturbs,
)
from trimtab_gameserver.fleet.fleet import Fleet
from trimtab_gameserver.view import View

_AT_ONCE = 16
_EVENTS_KEPT = 5_000
_WRITES = Counter("trimtab_gameserver_writes_total", "Writes of the gameserver service.", ["kind", "result"])


class StaleError(Exception):
    """The plan was made from an old version. The view now has the present one, so plan again."""


class HeldError(Exception):
    """This replica may no longer write for the set, or a pause has come or gone since the plan."""


@dataclass(frozen=True)
class Mandate:
    """The fleet as a plan saw it, and whether that plan still stands."""

    fleet: Fleet
    stands: Callable[[], bool]


@dataclass
class Outcome:
    changed: bool = False
    wake_at: datetime | None = None

    def wake(self, at: datetime) -> None:
        self.wake_at = min(at, self.wake_at or at)

    @property
    def delay(self) -> float | None:
        return max(0.02, (self.wake_at - clock.now()).total_seconds()) if self.wake_at else None


class Writer:
    def __init__(self, service: Service, view: View, writes_per_second: float) -> None:
        self._kube, self._account, self._view = service.kube, service.role.account, view
        self._pauses = service.pauses
        self._api = ApiWriter(service, writes_per_second)
        self._events: deque[Event] = deque(maxlen=_EVENTS_KEPT)
        self._journal, self._wrote_at = service.journal, 0.0
        service.background(self._send_events)

    def pause_on(self, owner: Key) -> ActivePause | None:
        return self._pauses.on(owner.namespace, [Target(WHOLE_SET.name, owner.name)])

    async def run(self, actions: Sequence[Action], outcome: Outcome, mandate: Mandate) -> None:
        """Raises StaleError, HeldError, or the API server's refusal."""
        if stops(mandate.fleet.pause) and any(map(disturbs, actions)):
            return
        for action in actions:
            match action:
                case WakeAt(at):
                    outcome.wake(at)
                case Event():
                    self.announce(action)
                case Confirm(kind, key, seen):
                    found = await self._view.refresh(kind, key)
                    if (found and found.metadata.uid) != (seen and seen.metadata.uid):
                        raise StaleError
                    if action.unchanged and found and seen and version_of(found) != version_of(seen):
                        raise StaleError
                case _:
                    outcome.changed |= await self._write(action, Turn(guard=lambda: self._check(mandate)))

    async def run_apart(self, actions: Iterable[Action], outcome: Outcome, mandate: Mandate) -> None:
        """For actions that do not depend on each other. All are tried before a stale one is raised."""
        waiting, stale = deque(actions), []

        async def work() -> None:
            while waiting:
                try:
                    await self.run([waiting.popleft()], outcome, mandate)
                except StaleError as error:
                    stale.append(error)

        await all_of(work() for _ in range(min(_AT_ONCE, len(waiting))))
        if stale:
            raise stale[0]

    async def set_pod_status(self, pod: Pod, body: Json) -> None:
        """For what was observed, which no plan or pause has a say in. Raises StaleError."""
        await self._write(Patch(POD, pod, body, fenced=False, subresource="status"))

    async def patch_now(self, kind: Kind[T], key: Key, body: object, seconds: int) -> T:
        """Outside the budget, since a player is waiting. The API server gives up after `seconds`."""
        written = await self._send(kind, kind.path(*key), body, "merge-patch", timeout=f"{seconds}s")
        self._view[kind].advance(written)
        return written

    def announce(self, event: Event) -> None:
        if event.type == "Warning":
            self._events.appendleft(event)
        else:
            self._events.append(event)

    async def _check(self, mandate: Mandate) -> None:
        await self._pauses.refresh()
        if not mandate.stands() or self.pause_on(mandate.fleet.owner.key) != mandate.fleet.pause:
            raise HeldError

    async def _write(self, action: Create | Apply | Patch | WriteStatus | Delete, turn: Turn = NEXT) -> bool:
        await self._api.wait_for(turn)
        kind, self._wrote_at = action.kind, time.monotonic()
        key, seen = (action.key, None) if isinstance(action, Create | Apply) else (action.seen.key, action.seen)
        try:
            written = await self._call(action)
        except ApiError as error:
            stale = is_stale(error) if seen else error.code == 409
            _WRITES.labels(kind.name, "conflict" if stale else "refused").inc()
            if not stale:
                raise
            await self._view.refresh(kind, key)
            raise StaleError from error
        _WRITES.labels(kind.name, "done").inc()
        if isinstance(action, Patch | Delete) and action.why:
            self._journal.action(action.why)
        if written:
            self._view[kind].advance(written)
        return not (written and seen and version_of(written) == version_of(seen))

    async def _call(self, action: Create | Apply | Patch | WriteStatus | Delete) -> Object | None:
        written: Object | None
        match action:
            case Create(kind, key, body):
                about = body["metadata"] | {"name": key.name}
                written = await self._api.create(kind, key.namespace, body | {"metadata": about}, turn=TAKEN)
            case Apply(kind, key, body):
                written = await self._api.apply(kind, key, body, turn=TAKEN)
            case Patch(kind, seen, body, fenced, subresource):
                written = await self._api.patch(kind, seen, body, subresource, fenced=fenced, turn=TAKEN)
            case WriteStatus(kind, seen, status, fenced):
                about = seen.preconditions(fenced=fenced)
                steps = [{"op": "replace", "path": f"/metadata/{name}", "value": about[name]} for name in about]
                body_ = [*steps, {"op": "add", "path": "/status", "value": status}]
                written = await self._send(kind, kind.path(*seen.key, "status"), body_, "json-patch")
            case Delete(kind, seen):
                await self._api.delete(kind, seen, turn=TAKEN)
                written = await self._view.refresh(kind, seen.key)
            case _:
                assert_never(action)
        return written

    async def _send(self, kind: Kind[T], path: str, body: object, style: str, **query: Any) -> T:
        self._wrote_at = time.monotonic()
        query["fieldManager"] = self._account
        reply = await self._kube.request("PATCH", path, body, query=query, content_type=f"application/{style}+json")
        return read(kind, reply)

    async def _send_events(self) -> None:
        """Events wait for a lull, or trickle at one a second. In a long rush the oldest are dropped."""
        while True:
            for _ in range(5):
                if not self._events or time.monotonic() - self._wrote_at < 0.1:
                    await asyncio.sleep(0.2)
            if self._events:
                event = self._events.popleft()
                await self._api.events.once(
                    event.kind, event.subject, event.type, event.reason, event.message, event.occasion
                )
