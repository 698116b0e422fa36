"""Refuses what the API server would refuse, in the fields that decide where a pod goes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from trimtab.api import policy, storage
from trimtab.api.core import LimitRange, Node, NodeSpec
from trimtab.api.placement import NodeAffinity, NodeSelector, NodeSelectorTerm, SpreadConstraint, Toleration
from trimtab.api.pod import AffinityTerm, Container, PodAffinity, PodSpec, PodStatus
from trimtab.api.quantity import units
from trimtab.api.selector import LabelSelector
from trimtab.api.size import Requirements, ResourceList
from trimtab.errors import InputError
from trimtab.scheduling.requests import MAX_AMOUNT, STANDARD, is_extended, is_scalar, thousandths
from trimtab.scheduling.terms import NO_AFFINITY

_REQUIRED, _PREFERRED = (f"{force}DuringSchedulingIgnoredDuringExecution" for force in ("required", "preferred"))
_EFFECTS = "NoSchedule", "PreferNoSchedule", "NoExecute"
_PREEMPTION_POLICIES = "PreemptLowerPriority", "Never"


def check_object(item: Any) -> None:
    """Any kind but pods and workloads, which are checked as they are admitted."""
    match item:
        case Node(spec=NodeSpec(taints=taints), status=status):
            for index, taint in enumerate(taints):
                _check_choice(taint.effect, _EFFECTS, f"spec.taints[{index}].effect")
            for name, amounts in ("allocatable", status.allocatable), ("capacity", status.capacity):
                check_amounts(amounts, f"status.{name}")
                if huge := [resource for resource, each in amounts.items() if units(resource, each) > MAX_AMOUNT]:
                    raise InputError(f"status.{name}.{huge[0]}", "it is above 64Pi, the most that a node may offer")
            for index, image in enumerate(status.images):
                _check_range(image.size_bytes, -1, MAX_AMOUNT, f"status.images[{index}].sizeBytes")
        case LimitRange(spec=spec):
            for index, each in enumerate(spec.limits or ()):
                for name, field in zip(each.__struct_fields__[1:], each.__struct_encode_fields__[1:], strict=True):
                    check_amounts(getattr(each, name), f"spec.limits[{index}].{field}")
        case policy.PriorityClass(value=value):
            _check_range(value, -(2**31), 2**31 - 1, "value")
            _check_choice(item.preemption_policy, _PREEMPTION_POLICIES, "preemptionPolicy")
        case policy.RuntimeClass():
            check_amounts(item.overhead.pod_fixed, "overhead.podFixed")
        case policy.PodDisruptionBudget(spec=budget):
            check_selector(budget.selector, "spec.selector")
            for field, bound in ("minAvailable", budget.min_available), ("maxUnavailable", budget.max_unavailable):
                if isinstance(bound, str) and not re.fullmatch(r"[0-9]{1,3}%", bound):
                    raise InputError(f"spec.{field}", f"{bound[:60]!r} is neither a number nor a percentage")
        case storage.PersistentVolumeClaim(spec=claim):
            check_claim(claim, "spec")
        case storage.PersistentVolume(spec=volume):
            check_amounts(volume.capacity, "spec.capacity")
            _check_node_selector(volume.node_affinity.required, "spec.nodeAffinity.required")
        case storage.CsiStorageCapacity():
            check_selector(item.node_topology, "nodeTopology")
            check_amounts({"capacity": item.capacity or 0, "maximumVolumeSize": item.maximum_volume_size or 0}, "")


def check_claim(claim: storage.ClaimSpec, path: str) -> None:
    check_amounts(claim.resources.requests, f"{path}.resources.requests")
    check_selector(claim.selector, f"{path}.selector")


def check_pod(spec: PodSpec) -> None:
    if not spec.containers:
        raise InputError("spec.containers", "a pod needs at least one")
    names = set()
    for path, container in containers_of(spec):
        if container.name in names:
            raise InputError(f"{path}.name", f"two containers are named {container.name!r}")
        names.add(container.name)
        _check_requirements(container.resources, f"{path}.resources")
        for index, port in enumerate(container.ports):
            _check_range(port.host_port, 0, 65535, f"{path}.ports[{index}].hostPort")
            _check_choice(port.protocol or "TCP", ("TCP", "UDP", "SCTP"), f"{path}.ports[{index}].protocol")
    if spec.resources:
        _check_requirements(spec.resources, "spec.resources")
    check_amounts(spec.overhead, "spec.overhead")
    _check_range(spec.priority, -(2**31), 2**31 - 1, "spec.priority")
    _check_choice(spec.preemption_policy, _PREEMPTION_POLICIES, "spec.preemptionPolicy")
    for index, toleration in enumerate(spec.tolerations):
        _check_toleration(toleration, f"spec.tolerations[{index}]")
    if spec.topology_spread_constraints:
        check_spread(spec.topology_spread_constraints, "spec.topologySpreadConstraints")
    if spec.affinity != NO_AFFINITY:
        check_node_affinity(spec.affinity.node_affinity, "spec.affinity.nodeAffinity")
        _check_pod_affinity(spec.affinity.pod_affinity, "spec.affinity.podAffinity")
        _check_pod_affinity(spec.affinity.pod_anti_affinity, "spec.affinity.podAntiAffinity")
    for index, volume in enumerate(spec.volumes):
        if volume.ephemeral:
            claim = volume.ephemeral.volume_claim_template.spec
            check_claim(claim, f"spec.volumes[{index}].ephemeral.volumeClaimTemplate.spec")


def check_status(status: PodStatus) -> None:
    if not status.container_statuses and not status.init_container_statuses:
        return
    for name, statuses in ("container", status.container_statuses), ("initContainer", status.init_container_statuses):
        for index, each in enumerate(statuses):
            check_amounts(each.allocated_resources, f"status.{name}Statuses[{index}].allocatedResources")
            if each.resources:
                check_amounts(each.resources.requests, f"status.{name}Statuses[{index}].resources.requests")


def containers_of(spec: PodSpec) -> Iterator[tuple[str, Container]]:
    for field, containers in ("containers", spec.containers), ("initContainers", spec.init_containers):
        for index, container in enumerate(containers):
            yield f"spec.{field}[{index}]", container


def check_amounts(amounts: ResourceList, path: str) -> None:
    for resource, quantity in amounts.items():
        try:
            if thousandths(quantity) >= 0:
                continue
            cause, remedy = f"{quantity} is negative", ""
        except ValueError as error:
            cause, remedy = str(error), "write it like 500m, 2, 256Mi or 1G"
        raise InputError(f"{path}.{resource}".lstrip("."), cause, remedy)


def check_selector(selector: LabelSelector | None, path: str) -> None:
    if selector:
        selector.validate(path)


def check_spread(constraints: Sequence[SpreadConstraint], path: str) -> None:
    seen = set()
    for index, each in enumerate(constraints):
        place = f"{path}[{index}]"
        _check_range(each.max_skew, 1, 2**31 - 1, f"{place}.maxSkew")
        _check_range(each.min_domains, 1, 2**31 - 1, f"{place}.minDomains")
        _check_choice(each.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"), f"{place}.whenUnsatisfiable")
        _check_choice(each.node_affinity_policy, ("Honor", "Ignore"), f"{place}.nodeAffinityPolicy")
        _check_choice(each.node_taints_policy, ("Honor", "Ignore"), f"{place}.nodeTaintsPolicy")
        check_selector(each.label_selector, f"{place}.labelSelector")
        if not each.topology_key or (each.topology_key, each.when_unsatisfiable) in seen:
            raise InputError(f"{place}.topologyKey", "it is used twice" if each.topology_key else "it is empty")
        seen.add((each.topology_key, each.when_unsatisfiable))


def check_node_affinity(affinity: NodeAffinity, path: str) -> None:
    _check_node_selector(affinity.required, f"{path}.{_REQUIRED}")
    for index, term in enumerate(affinity.preferred):
        _check_range(term.weight, 1, 100, f"{path}.{_PREFERRED}[{index}].weight")
        _check_node_term(term.preference, f"{path}.{_PREFERRED}[{index}].preference")


def _check_node_selector(selector: NodeSelector | None, path: str) -> None:
    if selector and not selector.node_selector_terms:
        raise InputError(f"{path}.nodeSelectorTerms", "it needs at least one term")
    for index, term in enumerate(selector.node_selector_terms if selector else ()):
        _check_node_term(term, f"{path}.nodeSelectorTerms[{index}]")


def _check_node_term(term: NodeSelectorTerm, path: str) -> None:
    for index, each in enumerate(term.match_expressions):
        place, operator = f"{path}.matchExpressions[{index}]", each.operator
        _check_choice(operator, ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"), f"{place}.operator")
        if operator in ("Gt", "Lt") and len(each.values) != 1:
            raise InputError(f"{place}.values", f"{operator} takes one value")
        if bool(each.values) == operator.endswith(("Exists", "Exist")):
            raise InputError(f"{place}.values", f"{operator} {'takes no values' if each.values else 'needs a value'}")
    for index, each in enumerate(term.match_fields):
        if each.key != "metadata.name" or each.operator not in ("In", "NotIn") or len(each.values) != 1:
            raise InputError(
                f"{path}.matchFields[{index}]", "it must test metadata.name with In or NotIn and one value"
            )


def _check_pod_affinity(rules: PodAffinity, path: str) -> None:
    for index, term in enumerate(rules.required):
        _check_term(term, f"{path}.{_REQUIRED}[{index}]")
    for index, weighted in enumerate(rules.preferred):
        _check_range(weighted.weight, 1, 100, f"{path}.{_PREFERRED}[{index}].weight")
        _check_term(weighted.pod_affinity_term, f"{path}.{_PREFERRED}[{index}].podAffinityTerm")


def _check_term(term: AffinityTerm, path: str) -> None:
    if not term.topology_key:
        raise InputError(f"{path}.topologyKey", "it is missing", "name a node label, such as kubernetes.io/hostname")
    check_selector(term.label_selector, f"{path}.labelSelector")
    check_selector(term.namespace_selector, f"{path}.namespaceSelector")


def _check_toleration(toleration: Toleration, path: str) -> None:
    _check_choice(toleration.operator or "Equal", ("Equal", "Exists"), f"{path}.operator")
    _check_choice(toleration.effect or "NoSchedule", _EFFECTS, f"{path}.effect")
    if not toleration.key and toleration.operator != "Exists":
        raise InputError(f"{path}.operator", "without a key it must be Exists")


def _check_requirements(requirements: Requirements, path: str) -> None:
    for field, amounts in ("requests", requirements.requests), ("limits", requirements.limits):
        check_amounts(amounts, f"{path}.{field}")
        for resource, quantity in amounts.items():
            if resource in STANDARD:
                continue
            if not is_scalar(resource):
                remedy = "use cpu, memory, ephemeral-storage, hugepages-SIZE or a name like example.com/gpu"
                raise InputError(f"{path}.{field}.{resource}", "there is no such resource", remedy)
            if is_extended(resource) and thousandths(quantity) % 1000:
                raise InputError(f"{path}.{field}.{resource}", f"{quantity} is not a whole number")
    for resource in requirements.requests.keys() & requirements.limits.keys():
        request, limit = requirements.requests[resource], requirements.limits[resource]
        if thousandths(request) > thousandths(limit):
            raise InputError(f"{path}.requests.{resource}", f"{request} is above the limit of {limit}")


def _check_range(value: int, least: int, most: int, path: str) -> None:
    if not least <= value <= most:
        raise InputError(path, f"{value} is not from {least} to {most}")


def _check_choice(value: str, choices: Sequence[str], path: str) -> None:
    if value not in choices:
        raise InputError(path, f"{value[:60]!r} is not allowed", f"use {', '.join(choices[:-1])} or {choices[-1]}")
