"""The latest NodeScales of every node, each with the trace that it belongs to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from opentelemetry import propagate
from opentelemetry.context import Context

from trimtab.api.pod import Pod
from trimtab.bus.follower import Delivery
from trimtab.messages.nodescales import Entry, NodeScales
from trimtab.messages.subject import Subject
from trimtab.runtime import clock


@dataclass
class _Posted:
    scales: NodeScales
    headers: dict[str, str]

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """By pod UID."""
        by_pod: dict[str, list[Entry]] = {}
        for entry in self.scales.entries:
            by_pod.setdefault(entry.uid, []).append(entry)
        return by_pod


class NodeScalesCache:
    def __init__(self, subject: Subject[NodeScales]) -> None:
        self._subject = subject
        self._latest: dict[str, _Posted] = {}
        self._listeners: list[Callable[[str], None]] = []
        self.stream = subject.stream
        self.caught_up = False

    def get(self, node: str) -> NodeScales | None:
        """The node's message, unless it is void."""
        posted = self._latest.get(node)
        return posted.scales if posted and not posted.scales.is_void(clock.now()) else None

    def entries_of(self, pods: Iterable[Pod]) -> list[Entry]:
        """Of all their containers that are in a message that is not void."""
        now, found = clock.now(), []
        for pod in pods:
            posted = self._latest.get(pod.spec.node_name)
            if posted and not posted.scales.is_void(now):
                found += posted.entries.get(pod.metadata.uid, [])
        return found

    def trace_of(self, node: str) -> Context:
        return propagate.extract(self._latest[node].headers if node in self._latest else {})

    def nodes(self) -> list[str]:
        """The nodes whose message is not void. The others are forgotten."""
        self._latest = {node: latest for node, latest in self._latest.items() if self.get(node)}
        return list(self._latest)

    def on_change(self, listener: Callable[[str], None]) -> None:
        self._listeners.append(listener)

    def forget(self, key: str) -> None:
        self._latest.pop(key, None)

    def reset(self) -> None:
        self._latest.clear()

    def accept(self, delivery: Delivery) -> None:
        scales = self._subject.decode(delivery.payload)
        if self._subject.values(delivery.subject) != (scales.node,):
            raise ValueError("the message is about another node than its subject")
        self._latest[scales.node] = _Posted(scales, delivery.headers)
        for listener in self._listeners:
            listener(scales.node)
