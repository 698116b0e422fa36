"""The latest NodeScales of every node, each with the trace that it belongs to."""

from collections.abc import Callable

from opentelemetry import propagate
from opentelemetry.context import Context

from trimtab.bus.follower import Delivery
from trimtab.messages.nodescales import NodeScales
from trimtab.messages.subject import Subject
from trimtab.runtime import clock


class Board:
    def __init__(self, subject: Subject[NodeScales]) -> None:
        self._subject = subject
        self._latest: dict[str, tuple[NodeScales, dict[str, str]]] = {}
        self._listeners: list[Callable[[str], None]] = []
        self.stream = subject.stream
        self.caught_up = False

    def get(self, node: str) -> NodeScales | None:
        """The node's message, unless it is void."""
        scales, _ = self._latest.get(node, (None, None))
        return scales if scales and not scales.is_void(clock.now()) else None

    def trace_of(self, node: str) -> Context:
        return propagate.extract(self._latest[node][1] if node in self._latest else {})

    def nodes(self) -> list[str]:
        """The nodes whose message is not void. The others are forgotten."""
        self._latest = {node: latest for node, latest in self._latest.items() if self.get(node)}
        return list(self._latest)

    def on_change(self, listener: Callable[[str], None]) -> None:
        self._listeners.append(listener)

    def reset(self) -> None:
        self._latest.clear()

    def accept(self, delivery: Delivery) -> None:
        scales = self._subject.decode(delivery.payload)
        if self._subject.values(delivery.subject) != (scales.node,):
            raise ValueError("the message is about another node than its subject")
        self._latest[scales.node] = scales, delivery.headers
        for listener in self._listeners:
            listener(scales.node)
