"""Sizes that a service asks for in a pod annotation of its own: Standby's, and a game server's override.

An annotation names values, key by key, and the rest of the pod's spec stands. Standby outranks an override, and
both outrank an SLA. Removing an annotation changes no size.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

import msgspec

from trimtab.api import quantity
from trimtab.api.core import LimitRange
from trimtab.api.meta import Model
from trimtab.api.obstacles import MEMORY_LIMIT_STAYS, keeping_memory_limit, obstacle_to
from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, Requirements, Resource, ResourceList, Size, amount_of

STANDBY = "trimtab.io/standby-size"
OVERRIDE = "trimtab.io/size-override"

_LONGEST = 16 * 1024  # characters, enough for a hundred containers
_LARGEST = 2**60
_PARKED_REQUEST = 10  # millicores
_PARKED_LIMIT = 50  # where the limit has to follow the request, probes must still get their answer

Containers = Mapping[str, Requirements]


class MalformedError(ValueError):
    pass


class State(Enum):
    IN_FORCE = "InForce"
    WAITING = "Waiting"
    REFUSED = "Refused"


class Progress(NamedTuple):
    state: State
    reason: str = ""


class _Annotation(Model, frozen=True):
    containers: dict[str, Requirements]
    restore: dict[str, Requirements] = {}


def override(containers: Containers) -> str | None:
    """The value of `OVERRIDE`, or None if it would ask for nothing."""

    def resizable(values: ResourceList) -> ResourceList:
        return {name: values[name] for name in RESOURCES if name in values}

    kept = {name: Requirements(resizable(each.requests), resizable(each.limits)) for name, each in containers.items()}
    kept = {name: each for name, each in kept.items() if each.requests or each.limits}
    return _encode(_Annotation(kept)) if kept else None


def park(pod: Pod, ranges: Iterable[LimitRange] = ()) -> str:
    """The value of `STANDBY` for a parked pod. The size to restore is recorded once, and outlives a half-done wake."""
    restore = _recorded_size(pod)
    awake = with_sizes(pod, _merged(pod, restore))
    parked = standby_sizes(awake, ranges)
    for container in awake.all_containers:
        if container.name in parked:
            restore[container.name] = _values_of(container, keys=parked[container.name])
    return _encode(_Annotation(parked, restore))


def wake(pod: Pod) -> str | None:
    """The value of `STANDBY` for a pod on its way back, or None once it has its old size."""
    restore = _recorded_size(pod)
    return None if _in_force(pod, _merged(pod, restore)) else _encode(_Annotation(restore, restore))


def standby_sizes(pod: Pod, ranges: Iterable[LimitRange] = ()) -> dict[str, Requirements]:
    """The least CPU that the QoS class and the LimitRanges allow. Memory stays, since a parked process keeps it."""
    items = [item for each in ranges for item in each.spec.limits or () if item.type in ("Container", "Pod")]
    least = max((amount_of(item.min, "cpu") for item in items), default=0)
    ratios = [quantity.parse(ratio) for item in items if (ratio := item.max_limit_request_ratio.get("cpu"))]
    guaranteed, sizes = pod.status.qos_class == "Guaranteed", {}
    for container in pod.all_containers:
        now = container.resources.amount("cpu")
        own_least = [_PARKED_LIMIT] if guaranteed else [_PARKED_REQUEST, *(math.ceil(now.limit / r) for r in ratios)]
        request = max(least, *own_least)
        if request < now.request and not obstacle_to(pod, container.name):
            cpu: ResourceList = {"cpu": quantity.spell("cpu", request)}
            sizes[container.name] = Requirements(cpu, cpu if guaranteed else {})
    return sizes


def asks(pod: Pod) -> bool:
    return STANDBY in pod.metadata.annotations or OVERRIDE in pod.metadata.annotations


def asked(pod: Pod) -> dict[str, Requirements]:
    """What the annotations ask for together. Raises MalformedError."""
    containers = _decode(pod, OVERRIDE).containers
    for name, first in _decode(pod, STANDBY).containers.items():
        second = containers.get(name, Requirements())
        containers[name] = Requirements(second.requests | first.requests, second.limits | first.limits)
    return containers


def unmet(pod: Pod) -> dict[str, Size]:
    """The size of each container whose spec is not yet as asked, as far as it can be. Raises MalformedError."""
    return _attainable(pod, _changes(pod, asked(pod)))


def pinned(pod: Pod, container: str) -> tuple[Resource, ...]:
    """The resources that an SLA must leave alone."""
    if STANDBY in pod.metadata.annotations:
        return RESOURCES
    if OVERRIDE in pod.metadata.annotations:
        with suppress(MalformedError):
            if named := _decode(pod, OVERRIDE).containers.get(container):
                return tuple(name for name in RESOURCES if name in named.requests or name in named.limits)
    return ()


def objection(pod: Pod, containers: Containers) -> str:
    """Why the pod cannot take all these values in place; empty if it can."""
    if cause := objection_to_any(pod, containers):
        return cause
    changes = _changes(pod, containers)
    return MEMORY_LIMIT_STAYS if _attainable(pod, changes) != changes else ""


def objection_to_any(pod: Pod, containers: Containers) -> str:
    """Why it can take none of them. A memory limit that has to stay does not hold up the rest."""
    if flaw := _flaw(containers):
        return flaw
    changes = _changes(pod, containers)
    for name in containers:
        if (name in changes or not pod.container(name)) and (obstacle := obstacle_to(pod, name, may_restart=True)):
            return obstacle.message
    for name, size in changes.items():
        for resource in RESOURCES:
            if 0 < size[resource].limit < size[resource].request:
                return f"the {resource} request of {name} would be above its limit"
    if _is_guaranteed(with_sizes(pod, changes)) != _is_guaranteed(pod):
        return f"it would no longer be {pod.status.qos_class}, and a resize may not change the QoS class"
    return ""


def progress(pod: Pod, refusal: str = "") -> Progress:
    """`refusal` is contention's, which knows of the node's room, LimitRanges and quotas."""
    try:
        containers = asked(pod)
    except MalformedError as error:
        return Progress(State.REFUSED, str(error))
    if reason := objection(pod, containers):
        return Progress(State.REFUSED, reason)
    if _in_force(pod, _merged(pod, containers)):
        return Progress(State.IN_FORCE)
    if pod.kubelet_answer:
        return Progress(State.REFUSED, pod.kubelet_answer)
    return Progress(State.REFUSED, refusal) if refusal else Progress(State.WAITING)


def with_sizes(pod: Pod, sizes: Mapping[str, Size]) -> Pod:
    for name, size in sizes.items():
        pod = pod.resized(name, size)
    return pod


def _merged(pod: Pod, containers: Containers) -> dict[str, Size]:
    return {
        each.name: Requirements(each.resources.requests | named.requests, each.resources.limits | named.limits).size
        for each in pod.all_containers
        if (named := containers.get(each.name))
    }


def _changes(pod: Pod, containers: Containers) -> dict[str, Size]:
    now = {container.name: container.resources.size for container in pod.all_containers}
    return {name: size for name, size in _merged(pod, containers).items() if size != now[name]}


def _attainable(pod: Pod, changes: Mapping[str, Size]) -> dict[str, Size]:
    changed = (each for each in pod.all_containers if each.name in changes)
    sizes = ((each, keeping_memory_limit(pod, each, changes[each.name])) for each in changed)
    return {each.name: size for each, size in sizes if size != each.resources.size}


def _in_force(pod: Pod, sizes: Mapping[str, Size]) -> bool:
    """A container that is not running will start at the size in its spec."""
    return all(
        each.resources.size == sizes[each.name] and pod.applied_size(each.name) in (None, sizes[each.name])
        for each in pod.all_containers
        if each.name in sizes
    )


def _is_guaranteed(pod: Pod) -> bool:
    return all(container.resources.size.guaranteed for container in pod.all_containers)


def _values_of(container: Container, keys: Requirements) -> Requirements:
    now = container.resources
    return Requirements({k: now.requests[k] for k in keys.requests}, {k: now.limits[k] for k in keys.limits})


def _recorded_size(pod: Pod) -> dict[str, Requirements]:
    try:
        return _decode(pod, STANDBY).restore
    except MalformedError:
        return {}


def _encode(annotation: _Annotation) -> str:
    return msgspec.json.encode(annotation, order="deterministic").decode()


def _decode(pod: Pod, key: str) -> _Annotation:
    if (text := pod.metadata.annotations.get(key)) is None:
        return _Annotation({})
    try:
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST} characters")
        annotation = msgspec.json.decode(text, type=_Annotation)
        if flaw := _flaw(annotation.containers) or _flaw(annotation.restore):
            raise ValueError(flaw)
    except (ValueError, RecursionError) as error:
        raise MalformedError(f"the annotation {key} cannot be read: {str(error)[:200]}") from error
    return annotation


def _flaw(containers: Containers) -> str:
    for name, named in containers.items():
        for resource, written in (*named.requests.items(), *named.limits.items()):
            place = f"{resource[:63]} of {name[:63]}"
            if resource not in RESOURCES:
                return f"{place} cannot be resized; only cpu and memory can"
            try:
                if not 0 < quantity.units(resource, written) <= _LARGEST:
                    return f"{place} is {written}, which no container can have"
            except ValueError as error:
                return f"{place}: {error}"
    return ""
