"""Chooses a node's next resize, and makes it one that the API server and the kubelet will accept.

A pod has one generation, and the kubelet accepts or refuses its resize as a whole. So the grants of its containers are
applied one at a time, each to the pod as the last one left it, and a refusal has one container to blame.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from trimtab.api import size_requests
from trimtab.api.core import LimitRange, Node, ResourceQuota
from trimtab.api.meta import Key
from trimtab.api.pause import Target, parties_to_pod
from trimtab.api.pod import ContainerId, Pod, ResizeState
from trimtab.api.size import RESOURCES, Resource, Size
from trimtab.capacity import limit_ranges
from trimtab.capacity.accounting import free_room, growth
from trimtab.capacity.envelope import Envelope, objection_to, within_class
from trimtab.capacity.withdrawal import withdrawn
from trimtab.messages.nodescales import Binding, Entry, Request
from trimtab_resizer import restarts

_ASKED_URGENCY = 1.0  # after the pods that miss their target, and before those that meet it
_RESCUE_URGENCY = 10.0  # a pod that is failing has no latency to go by, and should not wait behind those that are slow
_RESCUES = (Binding.UNHEALTHY, Binding.ROLLED_BACK, Binding.THROTTLED, Binding.NODE_BUSY)


@dataclass(frozen=True)
class Resize:
    pod: Pod
    sizes: Mapping[str, Size]  # by container
    urgency: float
    binding: str
    exact: bool = False  # it was asked for, so a part of it will not do
    withdraws: bool = False  # it takes back a request that the kubelet has refused
    repairs: bool = False  # it follows up one that a restart has cut short
    entry: Entry | None = None  # the grant that it applies
    slas: tuple[str, ...] = ()  # whose pauses hold for it: the grant's or, if it was asked for, all of the pod's
    passes_over: tuple[str, ...] = ()  # the pod's other containers that could have gone now, in their turn

    @property
    def part(self) -> str:
        """The container that answers for it if it fails. Empty, the whole pod does."""
        return self.entry.part if self.entry else ""

    @cached_property
    def before(self) -> dict[str, Size]:
        return {each.name: each.resources.size for each in self.pod.all_containers if each.name in self.sizes}

    @cached_property
    def grows(self) -> bool:
        return any(self.sizes[name].exceeds(old) for name, old in self.before.items())

    @cached_property
    def resources(self) -> tuple[Resource, ...]:
        """Those that it changes."""
        pairs = [(old, self.sizes[name]) for name, old in self.before.items()]
        return tuple(each for each in RESOURCES if any(old[each] != new[each] for old, new in pairs))

    def only(self, resource: Resource) -> "Resize":
        """The part of it that changes this resource."""
        sizes = {
            name: msgspec.structs.replace(old, **{resource: self.sizes[name][resource]})
            for name, old in self.before.items()
            if old[resource] != self.sizes[name][resource]
        }
        return replace(self, sizes=sizes)

    @property
    def shrinks(self) -> bool:
        """A withdrawal or a repair takes away nothing that is in force."""
        if self.withdraws or self.repairs:
            return False
        return any(old.exceeds(self.sizes[name]) for name, old in self.before.items())

    @property
    def parties(self) -> list[Target]:
        return parties_to_pod(self.pod, *self.slas)

    def patch(self) -> dict[str, Any]:
        """Only what changes, for this very pod in the state that we saw."""
        spec: dict[str, Any] = {}
        for container in self.pod.all_containers:
            if container.name in self.sizes:
                changes = msgspec.to_builtins(container.resources.changes_to(self.sizes[container.name]))
                group = "containers" if container in self.pod.spec.containers else "initContainers"
                spec.setdefault(group, []).append({"name": container.name, "resources": changes})
        whole, after = self.pod.spec.resources, size_requests.with_sizes(self.pod, self.sizes).spec.resources
        if whole and after and whole != after:
            spec["resources"] = msgspec.to_builtins(whole.changes_to(after.size))
        return {"metadata": self.pod.preconditions(), "spec": spec}


def next_resize(
    entries: Sequence[Entry],
    node: Node,
    pods: Sequence[Pod],
    cooling_off: Callable[[Pod], bool],
    requests: Sequence[Request] = (),
    permitted: Callable[[Resize], bool] = lambda _: True,
    passed_over: Mapping[str, Sequence[str]] = {},
    narrowed: Callable[[Resize], Resize | None] = lambda resize: resize,
) -> Resize | None:
    """Pods that miss their target go first, then decreases. An increase waits until the kubelet confirms its room.

    `passed_over` has the `passes_over` of each pod's last resize, by UID. `narrowed` leaves out what was refused.
    """
    unmet = [entry for entry in entries if not entry.granted == entry.requested == entry.applied]
    asking = {pod.key: pod for pod in pods if size_requests.asks(pod) and not cooling_off(pod)}
    if not (unmet or asking):
        return None
    asked = (*_withdrawals(asking), *_asked(requests, asking))
    exact = (replace(each, slas=_slas_of(each.pod, entries)) for each in asked)
    by_key = {pod.key: pod for pod in pods if not cooling_off(pod)}
    possible = filter(None, map(narrowed, (*exact, *_granted(unmet, by_key))))
    resizes = list(filter(permitted, possible))
    if not resizes:
        return None
    room = free_room(node, pods)

    def fits(resize: Resize) -> bool:
        return all(growth(resize.pod, resize.sizes, resource) <= max(room[resource], 0) for resource in RESOURCES)

    resizes.sort(key=_precedence)
    chosen = next(filter(fits, resizes), None)
    if chosen and chosen.part:
        rivals = [each for each in resizes if each.pod is chosen.pod and each.part and fits(each)]
        chosen = _in_turn(rivals, passed_over.get(chosen.pod.metadata.uid, ()))
    if chosen is None or chosen.grows:
        return chosen
    # Room that a pod gives up is as urgent as the worst-off pod that waits for it.
    waiting = (each.urgency for each in resizes if each.urgency > chosen.urgency and each.grows and not fits(each))
    return replace(chosen, urgency=max(waiting, default=chosen.urgency))


def next_repair(pods: Sequence[Pod], raises: Mapping[ContainerId, restarts.Raise]) -> Resize | None:
    """It finishes or withdraws a resize of ours that a restart has cut short."""
    running = {pod.metadata.uid: pod for pod in pods if pod.running}
    for (uid, name), raised in raises.items():
        if (pod := running.get(uid)) and (size := restarts.repair(pod, raised)):
            sizes = {name: within_class(pod, name, size)}
            return Resize(pod, sizes, _RESCUE_URGENCY, Binding.UNHEALTHY, exact=True, repairs=True)
    return None


def _slas_of(pod: Pod, entries: Sequence[Entry]) -> tuple[str, ...]:
    return tuple(entry.sla for entry in entries if entry.key == pod.key)


def _in_turn(rivals: Sequence[Resize], passed_over: Sequence[str]) -> Resize:
    """The next of one pod's resizes, which come by precedence.

    Those that were passed over go first, or a container that changes in every period could starve another.
    """
    turns = {name: turn for turn, name in enumerate(passed_over)}
    first, *rest = sorted(rivals, key=lambda each: turns.get(each.part, len(turns)))
    urgency = max(each.urgency for each in rivals)  # they all wait for it
    return replace(first, urgency=urgency, passes_over=tuple(each.part for each in rest))


def _precedence(resize: Resize) -> tuple[bool, bool, bool, float]:
    grows = resize.grows
    return not (grows and resize.urgency > 1), grows, not resize.exact, -resize.urgency


def _granted(entries: Sequence[Entry], pods: Mapping[Key, Pod]) -> Iterator[Resize]:
    for entry in entries:
        pod = pods.get(entry.key)
        if entry.preview or entry.granted is None or pod is None or not entry.describes(pod):
            continue
        if entry.shares_pod and _awaits_the_kubelet(pod):
            continue
        container = pod.container(entry.container)
        assert container is not None
        state = pod.resize_state(container)
        # The scheduler holds room for a refused request until it is taken back. Asking anew can wait a period.
        size = withdrawn(pod, container) if state.refused else entry.granted
        if pod.is_stopped(container.name):
            size = restarts.while_stopped(entry.requested, size)
        # The annotation may be newer than the grant.
        overruled = any(size[name] != entry.requested[name] for name in size_requests.pinned(pod, container.name))
        averts_a_kill = size.memory.limit > entry.requested.memory.limit > 0
        is_rescue = averts_a_kill or (entry.binding in _RESCUES and size.exceeds(entry.requested))
        if state is not ResizeState.IN_FLIGHT and size != entry.requested and not overruled:
            yield Resize(
                pod,
                {container.name: size},
                max(entry.urgency, _RESCUE_URGENCY) if is_rescue else entry.urgency,
                entry.binding,
                withdraws=state.refused,
                entry=entry,
                slas=(entry.sla,),
            )


def _awaits_the_kubelet(pod: Pod) -> bool:
    """Whether a container's resize has been sent, and is too new to show in the pod's conditions."""
    if observed := pod.status.observed_generation:
        return observed < pod.metadata.generation and bool(_unapplied(pod))
    return not pod.kubelet_answer and bool(_unapplied(pod))


def _asked(requests: Sequence[Request], pods: Mapping[Key, Pod]) -> Iterator[Resize]:
    for request in requests:
        pod = pods.get(request.key)
        if request.refusal or pod is None or pod.metadata.uid != request.uid or not pod.running or _unapplied(pod):
            continue
        with suppress(size_requests.MalformedError):
            if request.sizes and request.sizes == size_requests.unmet(pod):
                yield Resize(pod, request.sizes, _ASKED_URGENCY, Binding.asked_of(pod), exact=True)


def _withdrawals(pods: Mapping[Key, Pod]) -> Iterator[Resize]:
    """An asked size that the kubelet refuses would hold room, and block every later change to the pod."""
    for pod in pods.values():
        if not (pod.running and pod.resize_state(pod.spec.containers[0]).refused):
            continue
        earlier = ((each, withdrawn(pod, each)) for each in pod.all_containers)
        if sizes := {each.name: size for each, size in earlier if size != each.resources.size}:
            yield Resize(pod, sizes, 0, Binding.asked_of(pod), exact=True, withdraws=True)


def _unapplied(pod: Pod) -> dict[str, Size]:
    """The size in force of each container whose spec says otherwise."""
    in_force = ((each, pod.applied_size(each.name)) for each in pod.all_containers)
    return {each.name: size for each, size in in_force if size and size != each.resources.size}


def admissible(
    resize: Resize, ranges: Sequence[LimitRange], quotas: Sequence[ResourceQuota]
) -> tuple[Mapping[str, Size], str]:
    """The sizes to send, and why nothing may be sent if that is so. They are never above the grant."""
    pod = resize.pod
    if resize.exact:
        return resize.sizes, objection_to(pod, resize.sizes, ranges, quotas)
    ((name, granted),) = resize.sizes.items()
    container = pod.container(name)
    assert container is not None
    kept = resize.entry.kept_free if resize.entry else Size()
    envelopes = {each: Envelope.of(pod, container, each, ranges, quotas, kept[each]) for each in RESOURCES}
    fitted = Size(*(envelopes[each].fit(granted[each]) for each in RESOURCES))
    if any(fitted[each].request > granted[each].request for each in RESOURCES):
        objection = limit_ranges.objection(pod.resized(name, granted), ranges)
        return resize.sizes, objection or "a LimitRange asks for more than was granted"
    size = within_class(pod, name, fitted)
    if size == container.resources.size:
        return {name: size}, "a ResourceQuota or LimitRange leaves no room to grow"
    return {name: size}, limit_ranges.objection(pod.resized(name, size), ranges)
