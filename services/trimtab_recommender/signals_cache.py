"""The latest signals of each node, and which of them have yet to be decided on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from opentelemetry import propagate
from opentelemetry.context import Context

from trimtab.bus.follower import Delivery
from trimtab.messages.nodescales import VOID_AFTER_PERIODS
from trimtab.messages.signals import SIGNALS, NodeSignals, Signal
from trimtab.runtime import clock


@dataclass
class Received:
    message: NodeSignals
    headers: dict[str, str]
    at: float  # monotonic
    is_new: bool = True

    @cached_property
    def signals(self) -> dict[tuple[str, str, str], Signal]:
        """By pod UID, container and source."""
        return {(each.uid, each.container, each.source): each for each in self.message.signals}

    @property
    def trace(self) -> Context:
        return propagate.extract(self.headers)


class SignalsCache:
    def __init__(self, period: float, on_signals: Callable[[str], None]) -> None:
        self._lasts, self._on_signals = VOID_AFTER_PERIODS * period, on_signals
        self._latest: dict[str, Received] = {}
        self.caught_up = False

    def get(self, node: str) -> Received | None:
        """None if the collector has been silent on this node for too long."""
        received = self._latest.get(node)
        if received and abs((clock.now() - received.message.time).total_seconds()) <= self._lasts:
            return received
        return None

    def forget_void(self) -> None:
        self._latest = {node: received for node, received in self._latest.items() if self.get(node)}

    def forget(self, key: str) -> None:
        self._latest.pop(key, None)

    def accept(self, delivery: Delivery) -> None:
        message = SIGNALS.decode(delivery.payload)
        if SIGNALS.values(delivery.subject) != (message.node,):
            raise ValueError("the message is about another node than its subject")
        if (known := self._latest.get(message.node)) and known.message.time == message.time:
            return  # read again after a reconnect
        if known and known.is_new and known.message.urgent:
            message = _with_stalls_of(known, message)
        self._latest[message.node] = Received(message, delivery.headers, time.monotonic())
        self._on_signals(message.node)


def _with_stalls_of(undecided: Received, message: NodeSignals) -> NodeSignals:
    """A stall is told once, and a period's mean may hide it. So it stands until it has been decided on."""

    def kept(signal: Signal) -> Signal:
        earlier = undecided.signals.get((signal.uid, signal.container, signal.source))
        is_lost = earlier is not None and earlier.urgent and not signal.urgent
        return replace(signal, usage=earlier.usage, urgent=True) if earlier and is_lost else signal

    return replace(message, signals=tuple(map(kept, message.signals)), urgent=True)
