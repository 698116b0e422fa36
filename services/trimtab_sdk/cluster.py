"""A server in a cluster, reached through the gameserver service.

The game sees the service's last snapshot with its own unconfirmed changes on top. Changes leave in order, one batch at
a time, and are repeated until they are stored. While the service is away they are answered from that view, except for
Allocate and Reserve, which wait: only the service can protect the pod.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TypeVar

import aiohttp
import msgspec

from trimtab.messages.sdk import (
    BODY_LIMIT,
    PATH,
    POLL_SECONDS,
    Batch,
    BatchReply,
    Change,
    Code,
    Entry,
    Refusal,
    RefusedError,
    SdkState,
    SdkView,
    SetAnnotation,
    SetLabel,
    SetState,
    Snapshot,
    applied,
)
from trimtab.runtime.backoff import backoff
from trimtab_sdk.log import log
from trimtab_sdk.server import Server

R = TypeVar("R")

_PATIENCE_SECONDS = 2  # then a call is answered from the view
_BATCH_GAP_SECONDS = 0.05
_METADATA_GAP_SECONDS = 0.5  # nobody waits for these, and some games set a label in every frame
_LARGEST_BATCH = 100
_MOST_PENDING = 10_000
_TIMEOUT = aiohttp.ClientTimeout(total=POLL_SECONDS + 15, sock_connect=5)
_BATCH_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)


@dataclass
class _Pending:
    number: int
    change: Change
    promised: bool = False
    sent: bool = False
    refusal: Refusal | None = None
    asked_at: float = field(default_factory=time.monotonic)
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    def entry(self) -> Entry:
        return Entry(self.number, self.change, time.monotonic() - self.asked_at, self.promised)


class ClusterServer(Server):
    def __init__(self, session: aiohttp.ClientSession, url: str, token_file: Path) -> None:
        super().__init__()
        self._session, self._url, self._token_file = session, url.rstrip("/") + PATH, token_file
        self._name, self._numbers = secrets.token_hex(8), count(1)
        self._snapshot: Snapshot | None = None
        self._pending: list[_Pending] = []
        self._has_work, self._is_awaited = asyncio.Event(), asyncio.Event()
        self._failing: set[str] = set()  # the HTTP methods whose last request failed

    async def run(self) -> None:
        await asyncio.gather(self._follow(), self._send())

    async def change(self, change: Change) -> SdkView:
        old = await self.read()
        new = applied(old, change)
        pending = self._enqueue(change)
        if _needs_protection(change) and not old.state.is_final:
            # A server that already is in that state has its protection.
            await self._wait_for(pending, self._patience if old.state is new.state and self._alone(pending) else None)
        else:
            self.show(new)
            if not isinstance(change, SetLabel | SetAnnotation):
                await self._wait_for(pending, self._patience)
        if pending.refusal:
            raise RefusedError(pending.refusal.code, pending.refusal.cause)
        pending.promised = True
        return await self.read()

    async def give_up(self) -> None:
        log("warning", "the game has stopped sending Health, and will be replaced")
        await self.set_state(SdkState.UNHEALTHY)

    async def flush(self) -> None:
        if self._pending:
            await self._wait_for(self._pending[-1], None)

    @property
    def _patience(self) -> float:
        overdue = time.monotonic() - self._pending[0].asked_at > 2 * _PATIENCE_SECONDS
        return 0 if overdue or "POST" in self._failing else _PATIENCE_SECONDS

    def _alone(self, pending: _Pending) -> bool:
        return not any(_is_state(each) for each in self._pending if each is not pending)

    def _enqueue(self, change: Change) -> _Pending:
        if isinstance(change, SetLabel | SetAnnotation):
            self._pending = [each for each in self._pending if each.sent or not _replaces(change, each.change)]
        if len(self._pending) >= _MOST_PENDING and not (isinstance(change, SetState) and change.state.is_final):
            raise RefusedError(Code.RESOURCE_EXHAUSTED, f"{_MOST_PENDING:,} changes are waiting for trimtab")
        self._pending.append(pending := _Pending(next(self._numbers), change))
        self._has_work.set()
        return pending

    async def _wait_for(self, pending: _Pending, seconds: float | None) -> None:
        self._is_awaited.set()
        self.calls_waiting += 1
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(pending.settled.wait(), seconds)
        finally:
            self.calls_waiting -= 1

    async def _follow(self) -> None:
        failures = 0
        while True:
            known = self._snapshot
            query = {"game": known.game_version, "pod": known.pod_version} if known else {}
            if (snapshot := await self._ask("GET", Snapshot, params=query, timeout=_TIMEOUT)) is None:
                failures += 1
                await asyncio.sleep(backoff(failures, first=0.1, most=3))
                continue
            failures = 0
            self._take(snapshot, known)

    async def _send(self) -> None:
        failures = 0
        while await self._has_work.wait():
            self._is_awaited.clear()
            batch, known = self._next_batch(), self._snapshot
            body = msgspec.json.encode(Batch(self._name, tuple(each.entry() for each in batch)))
            if (reply := await self._ask("POST", BatchReply, data=body, timeout=_BATCH_TIMEOUT)) is None:
                failures += 1
                await asyncio.sleep(backoff(failures, first=0.1, most=3))
                continue
            failures = 0
            self._settle(batch, reply)
            self._take(reply.snapshot, known)
            await asyncio.sleep(_BATCH_GAP_SECONDS)
            if all(isinstance(each.change, SetLabel | SetAnnotation) for each in self._pending):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_awaited.wait(), _METADATA_GAP_SECONDS)

    def _next_batch(self) -> list[_Pending]:
        """A change of state goes alone, since it takes the service more than one write."""
        batch: list[_Pending] = []
        size = 0
        for pending in self._pending[:_LARGEST_BATCH]:
            size += len(msgspec.json.encode(pending.change))
            if batch and (size > BODY_LIMIT // 2 or _is_state(pending) or _is_state(batch[0])):
                break
            pending.sent = True
            batch.append(pending)
        return batch

    def _settle(self, batch: list[_Pending], reply: BatchReply) -> None:
        del self._pending[: len(batch)]
        if not self._pending:
            self._has_work.clear()
        for pending in batch:
            pending.refusal = reply.refusals.get(pending.number)
            pending.settled.set()
            if pending.refusal and pending.promised:
                log("warning", "a change no longer fits, and is dropped", cause=pending.refusal.cause)

    def _take(self, snapshot: Snapshot, known: Snapshot | None) -> None:
        """`known` is what we had when we asked. An answer that another has overtaken counts only if it is newer."""
        present = self._snapshot
        if present is None or present is known or _versions(snapshot) >= _versions(present):
            present = self._snapshot = snapshot
        view, stored = present.view, present.applied if present.sidecar == self._name else 0
        for pending in self._pending:
            if pending.number > stored and not _needs_protection(pending.change):
                with suppress(RefusedError):
                    view = applied(view, pending.change, promised=pending.promised)
        self.game_started_at = present.game_started_at
        if present.reachable:
            self.reachable.set()
        self.show(view)

    async def _ask(self, method: str, reply_type: type[R], **options: object) -> R | None:
        """None if the service gave no answer. The kubelet renews the token, so it is read for each request."""
        try:
            headers = {"Authorization": f"Bearer {self._token_file.read_text().strip()}"}
            async with self._session.request(method, self._url, headers=headers, **options) as response:  # type: ignore[arg-type]
                body = await response.read()
            if response.ok:
                reply = msgspec.json.decode(body, type=reply_type)
                self._note(method, None)
                return reply
            self._note(method, f"{response.status}: {body[:300].decode(errors='replace')}")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._note(method, str(error) or type(error).__name__)
        return None

    def _note(self, method: str, failure: str | None) -> None:
        """An outage is one line when it starts and one when it ends."""
        was_failing = bool(self._failing)
        self._failing = self._failing | {method} if failure else self._failing - {method}
        if self._failing and not was_failing:
            log("warning", "trimtab gives no answer; the game goes on", url=self._url, cause=failure)
        elif was_failing and not self._failing:
            log("info", "trimtab answers again")


def _is_state(pending: _Pending) -> bool:
    return isinstance(pending.change, SetState)


def _needs_protection(change: Change) -> bool:
    return isinstance(change, SetState) and change.state.is_taken


def _replaces(new: SetLabel | SetAnnotation, old: Change) -> bool:
    return isinstance(old, type(new)) and old.key == new.key


def _versions(snapshot: Snapshot) -> tuple[int, int]:
    return snapshot.game_version, snapshot.pod_version
