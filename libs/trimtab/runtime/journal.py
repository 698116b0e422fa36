"""Writes a service's decisions to the bus, in the background.

Nothing here waits or fails. When the bus is slow or away the queues fill, and then decisions are dropped and counted.
"""

import asyncio
import math
import time
from collections import OrderedDict, deque
from contextlib import suppress
from typing import NamedTuple

from opentelemetry import trace
from prometheus_client import Counter

from trimtab.bus.connection import Bus, TooLargeError
from trimtab.errors import UnavailableError
from trimtab.messages.decisions import (
    BY_OWNERS,
    BY_PARTS,
    DECISIONS,
    MENTIONS,
    Decision,
    Facts,
    Reference,
    Verdict,
    is_part,
)
from trimtab.runtime import clock
from trimtab.runtime.telemetry import tracer

_DECISIONS = Counter("trimtab_decisions_total", "Decisions, by whether they reached the journal.", ["result"])
_QUEUED = 5_000  # actions, and as many stances
_BATCH, _BATCH_SECONDS = 100, 0.1
_SAID_AGAIN_AFTER = 3600  # seconds, so that a stance that lasts outlives the journal's bounds
_TEXT_LIMIT, _RELATED_LIMIT = 1024, 8


class _Said(NamedTuple):
    at: float
    rule: str
    outcome: Facts


class Journal:
    def __init__(self, bus: Bus, service: str) -> None:
        self._bus, self._service = bus, service
        self._actions: deque[Decision] = deque()
        self._stances: deque[Decision] = deque()
        self._said: OrderedDict[tuple[Reference, str, str], _Said] = OrderedDict()  # the oldest first
        self._waiting = asyncio.Event()
        for result in ("stored", "dropped"):
            _DECISIONS.labels(result)

    def action(self, verdict: Verdict) -> None:
        """Something that was done, such as a resize. Call it after the write."""
        self.lapse(verdict.about, verdict.topic, verdict.container)
        self._enqueue(self._actions, verdict)

    def stance(self, verdict: Verdict, *, tolerance: float = 0) -> None:
        """What stands, such as a hold. Call it on every pass: only a new rule or outcome is written.

        Figures of the outcome that differ by less than the share `tolerance` count as the same.
        """
        if self.has_said(verdict.about, verdict.topic, verdict.rule, verdict.outcome, tolerance, verdict.container):
            return
        key, now = (verdict.about, verdict.topic, verdict.container), time.monotonic()
        while self._said and now - next(iter(self._said.values())).at > _SAID_AGAIN_AFTER:
            self._said.popitem(last=False)
        self._said.pop(key, None)
        if self._enqueue(self._stances, verdict):
            self._said[key] = _Said(now, verdict.rule, verdict.outcome)

    def has_said(
        self, about: Reference, topic: str, rule: str, outcome: Facts, tolerance: float, container: str = ""
    ) -> bool:
        """For a caller that would otherwise put thousands of unchanged stances into words."""
        said = self._said.get((about, topic, container))
        if said is None or said.rule != rule or time.monotonic() - said.at > _SAID_AGAIN_AFTER:
            return False
        return said.outcome == outcome or _close(said.outcome, outcome, tolerance)

    def lapse(self, about: Reference, topic: str, container: str = "") -> None:
        """The stance no longer holds, so it is news if it comes back."""
        self._said.pop((about, topic, container), None)

    def start_afresh(self) -> None:
        """The journal may have been wiped, or another replica may have spoken meanwhile."""
        self._said.clear()

    async def run(self) -> None:
        while True:
            await self._waiting.wait()
            await asyncio.sleep(_BATCH_SECONDS)
            try:
                await self._send_batch()
            except UnavailableError:
                await asyncio.sleep(1)

    async def flush(self) -> None:
        with suppress(UnavailableError):
            while self._actions:
                await self._send_batch()

    def _enqueue(self, queue: deque[Decision], verdict: Verdict) -> bool:
        if len(queue) >= _QUEUED:
            _DECISIONS.labels("dropped").inc()
            return False
        queue.append(
            Decision(
                verdict.about,
                verdict.topic,
                verdict.rule,
                verdict.summary[:_TEXT_LIMIT],
                _bounded(verdict.inputs),
                _bounded(verdict.outcome),
                tuple(dict.fromkeys(verdict.related))[:_RELATED_LIMIT],
                verdict.container,
                time=clock.now(),
                service=self._service,
                trace_id=_trace_id(verdict),
            )
        )
        self._waiting.set()
        return True

    async def _send_batch(self) -> None:
        """Only the first waits for its receipt, which shows that there is a journal and keeps us to its pace."""
        for index in range(_BATCH):
            if not (queue := self._actions or self._stances):
                self._waiting.clear()
                return
            decision = queue[0]
            try:
                await (self._bus.send if index else self._bus.publish)(DECISIONS, decision.about.tokens, decision)
            except TooLargeError:
                queue.popleft()
                _DECISIONS.labels("dropped").inc()
                continue
            queue.popleft()
            _DECISIONS.labels("stored").inc()
            by = BY_PARTS if is_part(decision.about) else BY_OWNERS
            for other in decision.related:
                await self._bus.send(MENTIONS, (*other.tokens, by), decision)


def _close(old: Facts, new: Facts, tolerance: float) -> bool:
    def close(one: object, other: object) -> bool:
        if isinstance(one, int | float) and isinstance(other, int | float):
            return math.isclose(one, other, rel_tol=tolerance)
        return one == other

    return old.keys() == new.keys() and all(close(old[name], new[name]) for name in old)


def _bounded(facts: Facts) -> Facts:
    """JSON has no infinity and no NaN."""
    return {
        name: value[:_TEXT_LIMIT] if isinstance(value, str) else value
        for name, value in facts.items()
        if not isinstance(value, float) or math.isfinite(value)
    }


def _trace_id(verdict: Verdict) -> str:
    """A decision that is not part of a trace is a trace of its own."""
    span = trace.get_current_span()
    if not span.get_span_context().is_valid:
        span = tracer.start_span(verdict.topic, attributes={"trimtab.about": str(verdict.about)})
        span.end()
    return trace.format_trace_id(span.get_span_context().trace_id)
