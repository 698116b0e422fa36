"""Chooses a node's next resize, and makes it one that the API server and the kubelet will accept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from trimtab.api.core import LimitRange, Node, ResourceQuota
from trimtab.api.pod import Container, Pod, ResizeState
from trimtab.api.size import RESOURCES, Size
from trimtab.capacity import limit_ranges
from trimtab.capacity.accounting import footprint, free_room
from trimtab.capacity.envelope import Envelope, within_class
from trimtab.messages.nodescales import Entry


@dataclass(frozen=True)
class Resize:
    pod: Pod
    container: Container
    entry: Entry
    size: Size
    urgency: float

    @property
    def grows(self) -> bool:
        old = self.container.resources
        return any(
            self.size[name].request > old.amount(name).request or self.size[name].limit > old.amount(name).limit
            for name in RESOURCES
        )

    @property
    def withdraws(self) -> bool:
        """Whether it takes back a request that the kubelet has refused."""
        return self.pod.resize_state(self.container).refused

    def patch(self) -> dict[str, Any]:
        """Only what changes, for this very pod in the state that we saw."""
        changes = msgspec.to_builtins(self.container.resources.changes_to(self.size))
        group = "containers" if self.container in self.pod.spec.containers else "initContainers"
        return {
            "metadata": {"uid": self.pod.metadata.uid, "resourceVersion": self.pod.metadata.resource_version},
            "spec": {group: [{"name": self.container.name, "resources": changes}]},
        }


def next_resize(
    entries: Sequence[Entry], node: Node, pods: Sequence[Pod], cooling_off: Callable[[Pod], bool]
) -> Resize | None:
    """Decreases go first. An increase waits until the kubelet has confirmed the room for it."""
    resizes = list(_due(entries, pods, cooling_off))
    if not resizes:
        return None
    room = free_room(node, pods)
    # Room that a pod gives up is as urgent as the worst-off pod that waits for it.
    neediest = max(resize.urgency for resize in resizes)
    for resize in sorted(resizes, key=lambda resize: (resize.grows, -resize.urgency)):
        pod, name = resize.pod, resize.container.name
        needs = {r: footprint(pod, r, (name, resize.size[r].request)) - footprint(pod, r) for r in RESOURCES}
        if all(need <= max(room[resource], 0) for resource, need in needs.items()):
            return resize if resize.grows else replace(resize, urgency=neediest)
    return None


def _due(entries: Sequence[Entry], pods: Sequence[Pod], cooling_off: Callable[[Pod], bool]) -> Iterator[Resize]:
    by_key = {pod.key: pod for pod in pods}
    for entry in entries:
        pod = by_key.get(entry.key)
        if entry.preview or entry.granted is None or pod is None or not entry.describes(pod):
            continue
        container = pod.container(entry.container)
        assert container is not None
        state = pod.resize_state(container)
        if state is ResizeState.IN_FLIGHT or cooling_off(pod):
            continue
        # The scheduler holds room for a refused request until it is taken back. Asking anew can wait a period.
        size = entry.applied if state.refused else entry.granted
        if size != entry.requested:
            yield Resize(pod, container, entry, size, entry.urgency)


def admissible(resize: Resize, ranges: Sequence[LimitRange], quotas: Sequence[ResourceQuota]) -> tuple[Size, str]:
    """The size to send, and why nothing may be sent if that is so. It is never above the grant."""
    pod, container = resize.pod, resize.container
    amounts = [Envelope.of(pod, container, name, ranges, quotas).fit(resize.size[name]) for name in RESOURCES]
    if any(amount.request > resize.size[name].request for name, amount in zip(RESOURCES, amounts, strict=True)):
        return resize.size, limit_ranges.objection(pod.resized(container.name, resize.size), ranges) or (
            "a LimitRange asks for more than was granted"
        )
    size = within_class(pod, container.name, Size(*amounts))
    if size == container.resources.size:
        return size, "a ResourceQuota or LimitRange leaves no room to grow"
    return size, limit_ranges.objection(pod.resized(container.name, size), ranges)
