"""Calls a reconciler for the keys that this replica holds, while the cache can be trusted.

A reconciler takes a key, reads the present state, and returns the seconds until it wants to look again, or
None. It must be safe to repeat and to cancel at any line.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic

from prometheus_client import Counter, Gauge, Histogram

from trimtab.api.meta import Key
from trimtab.api.reading import UnreadableError
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError
from trimtab.runtime.backoff import backoff
from trimtab.runtime.leases import Leases
from trimtab.runtime.queue import K, WorkQueue
from trimtab.runtime.telemetry import log

_RESYNC_SECONDS = 60
_RECONCILES = Counter("trimtab_reconciles_total", "Reconciles, by how they ended.", ["controller", "result"])
_SECONDS = Histogram("trimtab_reconcile_seconds", "How long a reconcile took.", ["controller"])
_ACTIVE = Gauge("trimtab_reconciles_active", "Reconciles that are running or waiting for budget.", ["controller"])


@dataclass
class Controller(Generic[K]):
    name: str
    reconcile: Callable[[K], Awaitable[float | None]]
    keys: Callable[[], Iterable[K]]
    partition: Callable[[K], str]
    leases: Leases
    stale_reason: Callable[[], str]
    on_unavailable: Callable[[UnavailableError], None]
    on_fault: Callable[[K, Exception], None] | None = None  # names the key's object; without it, a failure is logged
    _failures: dict[K, int] = field(default_factory=dict)
    _resync_at: float = 0

    def __post_init__(self) -> None:
        self._queue = WorkQueue(self._attempt)
        self.leases.on_change(self._on_leases_changed)
        _ACTIVE.labels(self.name).set_function(lambda: len(self._queue))
        for result in ("done", "held", "conflict", "failed"):
            _RECONCILES.labels(self.name, result)

    def add(self, key: K, after: float = 0) -> None:
        if self._holds(key):
            self._queue.add(key, after)

    def look_again(self, namespaces: set[str]) -> None:
        """At every object in these namespaces. The empty name stands for all."""
        for key in self.keys():
            if isinstance(key, Key) and not namespaces.isdisjoint(("", key.namespace)):
                self.add(key)

    def may_write(self, key: K) -> bool:
        """For a reconciler to ask again after a long wait."""
        return self._holds(key) and not self.stale_reason()

    async def run(self) -> None:
        try:
            while True:
                if time.monotonic() >= self._resync_at and not self.stale_reason():
                    self._resync_at = time.monotonic() + _RESYNC_SECONDS
                    for key in self.keys():
                        if key not in self._queue:
                            self.add(key)
                await asyncio.sleep(0.5)
        finally:
            self._queue.drop(lambda _: True)

    def _holds(self, key: K) -> bool:
        return self.leases.holds(self.partition(key))

    def _on_leases_changed(self) -> None:
        self._queue.drop(lambda key: not self._holds(key))
        self._failures = {key: count for key, count in self._failures.items() if self._holds(key)}
        self._resync_at = 0

    async def _attempt(self, key: K) -> float | None:
        if not self.may_write(key):
            _RECONCILES.labels(self.name, "held").inc()
            self._resync_at = 0
            return None
        try:
            with _SECONDS.labels(self.name).time():
                delay = await self.reconcile(key)
        except Exception as error:
            return self._after_failure(key, error)
        _RECONCILES.labels(self.name, "done").inc()
        self._failures.pop(key, None)
        return delay

    def _after_failure(self, key: K, error: Exception) -> float:
        self._failures[key] = failures = self._failures.get(key, 0) + 1
        conflict = isinstance(error, ApiError) and error.code == 409  # the cache was behind; plan again
        _RECONCILES.labels(self.name, "conflict" if conflict else "failed").inc()
        if isinstance(error, UnavailableError) and not isinstance(error, UnreadableError):
            if not conflict:
                self.on_unavailable(error)
        elif self.on_fault:
            self.on_fault(key, error)
        elif failures == 1:
            log.error("reconcile failed", controller=self.name, key=str(key), exc_info=error)
        retry_after = error.retry_after * random.uniform(1, 1.5) if isinstance(error, ApiError) else 0
        return max(backoff(failures, most=10), retry_after)
