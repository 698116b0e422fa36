"""The status that a kubelet would write next, as a strategic merge patch. It follows what kubelet 1.34 does.

An admitted resize takes two writes: first `allocatedResources` with PodResizeInProgress, then `resources`. A
container that is not running has both in the first.

A 1.33 API server drops every `observedGeneration`, so nothing here relies on reading one back.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab.api.core import Node
from trimtab.api.crd import Json
from trimtab.api.meta import find_condition
from trimtab.api.pod import Container, ContainerStatus, Pod, pod_total
from trimtab.api.size import RESOURCES, Resource, amount_of
from trimtab.capacity.accounting import lifelong
from trimtab_sandbox.nodes import container_status
from trimtab_sandbox.nodes.container_status import Models
from trimtab_sandbox.nodes.traits import Traits, forbidden_change, reported

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"


class Refusal(NamedTuple):
    resource: Resource
    reason: str
    message: str


def refusal(pod: Pod, node: Node, neighbours: Sequence[Pod]) -> Refusal | None:
    """Whether the node has room for the pod's spec. Only requests count, and it is all or nothing."""
    for resource in RESOURCES:
        capacity = amount_of(node.status.allocatable, resource)
        asked = pod_total(pod, lambda container: container.resources.amount(resource).request)  # noqa: B023
        asked += amount_of(pod.spec.overhead, resource)
        used = sum(_admitted(other, resource) for other in neighbours if other.key != pod.key)
        if asked > capacity:
            message = f"Node didn't have enough capacity: {resource}, requested: {asked}, capacity: {capacity}"
            return Refusal(resource, "Infeasible", message)
        if asked + used > capacity and asked > _admitted(pod, resource):
            figures = f"requested: {asked}, used: {used}, capacity: {capacity}"
            return Refusal(resource, "Deferred", f"Node didn't have enough resource: {resource}, {figures}")
    return None


def resize_refusal(pod: Pod, node: Node, neighbours: Sequence[Pod], traits: Traits) -> Refusal | None:
    if forbidden := forbidden_change(pod, traits):
        resource, message = forbidden
        return Refusal(resource, "Infeasible", message)
    return refusal(pod, node, neighbours)


def rejected(refused: Refusal) -> Json:
    return {"phase": "Failed", "reason": f"OutOf{refused.resource}", "message": f"Pod was rejected: {refused.message}"}


def addressed(address: str) -> Json:
    return {"podIP": address, "podIPs": [{"ip": address}, {"$patch": "replace"}]}


def started(pod: Pod, address: str, models: Models, now: datetime) -> Json:
    statuses = [container_status.first(pod, each, models.get(each.name), now) for each in pod.all_containers]
    begun = [_condition(name, True, now) for name in ("PodReadyToStartContainers", "Initialized")]
    return {
        "phase": "Running",
        **addressed(address),
        "startTime": now,
        "observedGeneration": pod.metadata.generation,
        **_report(pod, statuses, begun, now),
    }


def lifecycle(pod: Pod, models: Models, now: datetime) -> Json | None:
    """Exits, restarts, and the verdicts of probes and of readiness gates; None if the status already has them."""
    old = _statuses(pod, models, now)
    new = [container_status.observed(pod, status, models.get(status.name)) for status in old]
    if new == old and not _readiness(pod, new, now):
        return None
    own = [models.get(container.name) for container in pod.spec.containers]
    failed = all(model and not model.process and not model.restartable for model in own)
    return _report(pod, new, [], now) | ({"phase": "Failed"} if failed else {})


def is_applying(pod: Pod) -> bool:
    return pod.verdict(IN_PROGRESS) is not None and _is_allocated(pod)


def is_resizing(pod: Pod) -> bool:
    return any(condition.type in (PENDING, IN_PROGRESS) for condition in pod.status.conditions)


def wants_resize(pod: Pod, traits: Traits) -> bool:
    def is_applied(container: Container) -> bool:
        status = pod.container_status(container.name)
        if status is None or status.resources is None:
            return False
        return status.resources.size == reported(container, status, traits).size

    return not (_is_allocated(pod) and all(map(is_applied, lifelong(pod))))


def admission(pod: Pod, refused: Refusal | None, models: Models, now: datetime) -> Json | None:
    """The first answer to a changed spec; None if it is the one already given."""
    generation, pending = pod.metadata.generation, find_condition(pod.status.conditions, PENDING)
    if refused is None:
        progress = _condition(IN_PROGRESS, True, now) | {
            "observedGeneration": generation,
            "reason": None,
            "message": None,
        }
        return _following_spec(pod, models, [progress, _removed(PENDING)], now, applied_by=None)
    if pending and pending.reason == refused.reason and pod.verdict(PENDING):
        return None
    verdict = {"reason": refused.reason, "message": refused.message, "observedGeneration": generation}
    since = pending.last_transition_time if pending else None
    return {"observedGeneration": generation, "conditions": [_condition(PENDING, True, since or now) | verdict]}


def completion(pod: Pod, memory_used: dict[str, int], models: Models, traits: Traits, now: datetime) -> Json | None:
    """The second answer. A memory limit under the usage blocks the whole resize."""
    for container in lifelong(pod):
        limit, used = container.resources.size.memory.limit, memory_used.get(container.name, 0)
        applied = pod.applied_size(container.name)
        if applied and 0 < limit < min(used, applied.memory.limit or used):
            progress = find_condition(pod.status.conditions, IN_PROGRESS)
            cause = (
                f'attempting to set container "{container.name}" memory limit ({limit}) below current usage ({used})'
            )
            error = {"type": IN_PROGRESS, "reason": "Error", "message": f"cannot decrease memory limits: {cause}"}
            return None if progress and progress.reason else {"conditions": [error]}
    return _following_spec(pod, models, [_removed(IN_PROGRESS)], now, applied_by=traits)


def upkeep(pod: Pod, models: Models, traits: Traits, now: datetime) -> Json | None:
    """For a pod whose size is as asked: new images, and verdicts that no longer apply."""
    conditions = [_removed(name) for name in (PENDING, IN_PROGRESS) if find_condition(pod.status.conditions, name)]
    images = [status.image for status in _statuses(pod, models, now)]
    is_current = pod.status.observed_generation in (0, pod.metadata.generation)
    if not conditions and is_current and images == [container.image for container in pod.all_containers]:
        return None
    return _following_spec(pod, models, conditions, now, applied_by=traits)


def _is_allocated(pod: Pod) -> bool:
    return all(pod.is_allocated(container) for container in lifelong(pod))


def _admitted(pod: Pod, resource: Resource) -> int:
    def held(container: Container) -> int:
        status = pod.container_status(container.name)
        if status is None or status.resources is None:
            return 0
        return max(amount_of(status.allocated_resources, resource), status.resources.amount(resource).request)

    return pod_total(pod, held) + amount_of(pod.spec.overhead, resource) if pod.status.phase == "Running" else 0


def _statuses(pod: Pod, models: Models, now: datetime) -> list[ContainerStatus]:
    """In the order of `all_containers`. A pod that was created as Running may have none."""
    return [
        pod.container_status(each.name) or container_status.first(pod, each, models.get(each.name), now)
        for each in pod.all_containers
    ]


def _following_spec(
    pod: Pod, models: Models, conditions: list[Json], now: datetime, *, applied_by: Traits | None
) -> Json:
    """`applied_by` is None while the sizes are only admitted."""
    statuses = []
    for container, old in zip(pod.all_containers, _statuses(pod, models, now), strict=True):
        applied = None if applied_by is None else reported(container, old, applied_by)
        statuses.append(container_status.following_spec(pod, container, old, models.get(container.name), now, applied))
    return {"observedGeneration": pod.metadata.generation, **_report(pod, statuses, conditions, now)}


def _report(pod: Pod, statuses: list[ContainerStatus], conditions: list[Json], now: datetime) -> Json:
    """The containers' statuses, and these conditions together with those that follow from the statuses."""
    written, own = list(map(container_status.as_written, statuses)), len(pod.spec.containers)
    return {
        "containerStatuses": written[:own],
        "initContainerStatuses": written[own:],
        "conditions": conditions + _readiness(pod, statuses, now),
    }


def _readiness(pod: Pod, statuses: list[ContainerStatus], now: datetime) -> list[Json]:
    """The conditions that have to change."""
    unready = " ".join(status.name for status in statuses if not status.ready)
    why: Json = {"reason": None, "message": None}
    if unready:
        why = {"reason": "ContainersNotReady", "message": f"containers with unready status: [{unready}]"}
    whys = {"ContainersReady": why, "Ready": why}
    if not unready and (closed := _closed_gate(pod)):
        message = f'the status of pod readiness gate "{closed}" is not "True"'
        whys["Ready"] = {"reason": "ReadinessGatesNotReady", "message": message}
    changes = []
    for name, why in whys.items():
        old, met = pod.condition(name), not why["reason"]
        if old is None or old.status != str(met):
            changes.append(_condition(name, met, now) | why)
        elif not met and old.reason != why["reason"]:
            changes.append({"type": name, "status": old.status} | why)
    return changes


def _closed_gate(pod: Pod) -> str:
    """The first; empty if all are open."""
    gates = {each.condition_type: pod.condition(each.condition_type) for each in pod.spec.readiness_gates}
    return next((name for name, gate in gates.items() if not (gate and gate.status == "True")), "")


def _condition(name: str, status: bool, since: datetime) -> Json:
    return {"type": name, "status": str(status), "lastTransitionTime": since}


def _removed(name: str) -> Json:
    return {"type": name, "$patch": "delete"}
