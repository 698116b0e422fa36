"""How much of a node a pod takes, counted as the scheduler and the kubelet count it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from trimtab.api.core import Node
from trimtab.api.meta import find_condition
from trimtab.api.pod import Container, ContainerStatus, Pod, PodStatus, containers_amount, pod_total
from trimtab.api.quantity import spell
from trimtab.api.size import RESOURCES, UNBOUNDED, Amount, Requirements, Resource, ResourceList, Size, amount_of
from trimtab.messages.reconcile import Stub


def pod_amount(pod: Pod, resource: str) -> Amount:
    """The request and the limit of the whole pod, as its spec has them."""
    total = containers_amount(pod, resource)
    whole = pod.spec.resources.amount(resource) if pod.spec.resources else total
    return Amount(whole.request or total.request, whole.limit or total.limit)


def held_by(pod: Pod, container: Container, resource: str) -> int:
    """While a resize is under way, a container holds the largest of its old and new requests."""
    return _held(pod, container.resources, pod.container_status(container.name), resource)


def _held(pod: Pod, spec: Requirements, status: ContainerStatus | PodStatus | None, resource: str) -> int:
    wanted = amount_of(spec.requests, resource)
    if status is None or status.resources is None:
        return wanted
    held = max(amount_of(status.resources.requests, resource), amount_of(status.allocated_resources, resource))
    if wanted <= held:
        return held
    pending = pod.verdict("PodResizePending")
    return held if pending and pending.reason == "Infeasible" else wanted


def footprint(pod: Pod, resource: str, assuming: Mapping[str, int] = {}) -> int:
    """What the pod takes from its node, optionally assuming that some containers held other requests."""
    if pod.finished:
        return 0
    overhead = amount_of(pod.spec.overhead, resource)
    containers = pod_total(
        pod, lambda each: assuming[each.name] if each.name in assuming else held_by(pod, each, resource)
    )
    if pod.spec.resources is None or resource not in pod.spec.resources.requests:
        return overhead + containers
    whole = _held(pod, pod.spec.resources, pod.status, resource)
    if pod.status.resources is not None:  # it can be resized, and moves with its containers
        whole += containers - pod_total(pod, lambda each: held_by(pod, each, resource))
    return overhead + whole


def growth(pod: Pod, sizes: Mapping[str, Size], resource: Resource) -> int:
    """How much more the pod takes from its node once these containers have these sizes."""

    def after(container: Container) -> int:
        return sizes[container.name][resource].request if container.name in sizes else held_by(pod, container, resource)

    return pod_total(pod, after) - pod_total(pod, lambda container: held_by(pod, container, resource))


def deferred(pod: Pod, resource: Resource) -> int:
    """The part of the pod's footprint that it has asked for and the kubelet has not admitted."""
    if pod.finished or not find_condition(pod.status.conditions, "PodResizePending"):
        return 0

    def in_force(container: Container) -> int:
        applied = pod.applied_size(container.name)
        return applied[resource].request if applied else held_by(pod, container, resource)

    return pod_total(pod, lambda container: held_by(pod, container, resource)) - pod_total(pod, in_force)


def init_peak(pod: Pod, name: str, resource: Resource, assuming: Mapping[str, int]) -> int:
    """The request under which this container frees nothing, since an init container's peak counts instead."""
    if not pod.spec.init_containers:
        return 0
    beside = footprint(pod, resource, {**assuming, name: UNBOUNDED}) - UNBOUNDED
    return footprint(pod, resource, {**assuming, name: 0}) - beside


def lifelong(pod: Pod) -> Iterable[Container]:
    return (*pod.spec.containers, *(container for container in pod.spec.init_containers if container.is_sidecar))


def beside_stubs(node: Node | None, stubs: Iterable[Stub]) -> Node | None:
    """The node, less the pods that the bus could not carry. None if what they take is not known."""
    if node is None or not (taken := [stub.takes for stub in stubs if stub.node == node.key.name]):
        return node
    if len(known := list(filter(None, taken))) < len(taken):
        return None
    allocatable: ResourceList = {
        name: spell(name, max(amount_of(node.status.allocatable, name) - sum(each[name] for each in known), 0))
        for name in RESOURCES
    }
    return replace(node, status=replace(node.status, allocatable=allocatable))


def free_room(node: Node, pods: Iterable[Pod]) -> dict[Resource, int]:
    """Negative if the node is overcommitted."""
    room = {resource: amount_of(node.status.allocatable, resource) for resource in RESOURCES}
    for pod in pods:
        for resource in RESOURCES:
            room[resource] -= footprint(pod, resource)
    return room
