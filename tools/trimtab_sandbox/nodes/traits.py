"""How a node's kubelet and runtime are set up, where that changes what becomes of a resize."""

from collections.abc import Collection
from enum import StrEnum

from trimtab.api.core import Node
from trimtab.api.pod import Container, ContainerStatus, Pod
from trimtab.api.quantity import spell
from trimtab.api.size import Requirements, Resource, amount_of
from trimtab.capacity.accounting import lifelong
from trimtab.text import listed

ANNOTATION = "sandbox.trimtab.io/kubelet"

_PLUGIN_STEP = 100  # millicores


class Trait(StrEnum):
    SWAP = "swap"
    STATIC_CPU = "static-cpu"
    STATIC_MEMORY = "static-memory"
    NO_CFS_QUOTA = "no-cfs-quota"
    NRI = "nri"
    STUCK = "stuck"


Traits = Collection[Trait]


def traits_of(node: Node) -> Traits:
    """Raises ValueError for a name that is no trait."""
    return frozenset(map(Trait, listed(node.metadata.annotations.get(ANNOTATION, ""))))


def forbidden_change(pod: Pod, traits: Traits) -> tuple[Resource, str] | None:
    """The resource whose new request the kubelet will never admit, and why."""
    managers: dict[Resource, Trait] = {"cpu": Trait.STATIC_CPU, "memory": Trait.STATIC_MEMORY}
    for container in lifelong(pod):
        for resource, manager in managers.items():
            if manager in traits and pod.status.qos_class == "Guaranteed" and _asks_anew(pod, container, resource):
                return resource, f"Resize is infeasible for Guaranteed Pods under the static {resource} manager policy"
        if Trait.SWAP in traits and _has_swap(pod, container) and _asks_anew(pod, container, "memory"):
            return "memory", "In-place resize of containers with swap is not supported."
    return None


def reported(container: Container, old: ContainerStatus, traits: Traits) -> Requirements:
    """What the status shows once the container's spec has been applied."""
    requests, limits = dict(container.resources.requests), dict(container.resources.limits)
    if old.state.running is None or old.resources is None:
        return container.resources
    if Trait.NRI in traits:  # a plugin that rounds the CPU down
        for values in (requests, limits):
            if (cpu := amount_of(values, "cpu")) > _PLUGIN_STEP:
                values["cpu"] = spell("cpu", cpu - cpu % _PLUGIN_STEP)
    if Trait.NO_CFS_QUOTA in traits and "cpu" in old.resources.limits:  # the runtime has no limit to report
        limits["cpu"] = old.resources.limits["cpu"]
    return Requirements(requests, limits)


def _asks_anew(pod: Pod, container: Container, resource: Resource) -> bool:
    status, request = pod.container_status(container.name), container.resources.amount(resource).request
    return status is not None and amount_of(status.allocated_resources, resource) != request


def _has_swap(pod: Pod, container: Container) -> bool:
    """And keeps it through a resize. A container whose memory request equals its limit has none."""
    status, asked = pod.container_status(container.name), container.resources.amount("memory")
    amounts = [asked, status.resources.amount("memory")] if status and status.resources else [asked]
    is_eligible = pod.status.qos_class == "Burstable" and any(each.request != each.limit for each in amounts)
    return is_eligible and not container.restarts_on_resize("memory")
