"""What the API server does to a pod as it is created. A pod that it has stored already keeps what it got then."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from trimtab.api.core import LimitRange
from trimtab.api.decoding import within
from trimtab.api.kinds import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS
from trimtab.api.meta import Object, ObjectMeta
from trimtab.api.placement import SpreadConstraint, Taint, Toleration
from trimtab.api.pod import AffinityTerm, Container, Pod, PodAffinity, PodSpec, pod_total
from trimtab.api.policy import PriorityClass
from trimtab.api.selector import LabelSelector, Requirement
from trimtab.api.size import Requirements, ResourceList
from trimtab.api.storage import PersistentVolumeClaim, StorageClass
from trimtab.capacity import limit_ranges
from trimtab.errors import InputError
from trimtab.scheduling.inputs.objects import Objects
from trimtab.scheduling.inputs.validation import check_pod, containers_of
from trimtab.scheduling.requests import is_extended, thousandths
from trimtab.scheduling.state import State
from trimtab.scheduling.terms import NO_AFFINITY

SYSTEM_CLASSES = {
    name: PriorityClass(ObjectMeta(name), value)
    for name, value in (("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000))
}
NODE_TROUBLE = tuple(Taint(f"node.kubernetes.io/{name}", "NoExecute") for name in ("not-ready", "unreachable"))
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_SPECS_KEPT = 20_000


def is_stored(item: Object) -> bool:
    metadata = item.metadata
    return bool(metadata.uid or metadata.resource_version or metadata.creation_timestamp)


class Admission:
    def __init__(self, objects: Objects, specs_kept: int = _SPECS_KEPT) -> None:
        self._priorities = objects.named(PRIORITY_CLASS) | SYSTEM_CLASSES
        defaults = (each for each in self._priorities.values() if each.global_default)
        self._default_priority = min(defaults, key=lambda each: each.value, default=None)
        self._runtimes = objects.named(RUNTIME_CLASS)
        self._ranges: dict[str, list[LimitRange]] = {}
        for key, limit_range in objects.of(LIMIT_RANGE).items():
            self._ranges.setdefault(key.namespace, []).append(_completed(limit_range))
        self._admitted: dict[bytes, PodSpec] = {}
        self._specs_kept = specs_kept

    def admit(self, pod: Pod) -> Pod:
        """Replicas are checked once, and come out sharing one spec."""
        metadata, node, stored = pod.metadata, pod.spec.node_name, is_stored(pod)
        spec = replace(pod.spec, node_name="") if node else pod.spec
        identity = msgspec.json.encode((metadata.namespace, metadata.labels, stored, spec))
        if (admitted := self._admitted.get(identity)) is None:
            if len(self._admitted) >= self._specs_kept:
                self._admitted.clear()
            admitted = self._admitted[identity] = self._admit(spec, metadata, stored)
        return Pod(metadata, replace(admitted, node_name=node) if node else admitted, pod.status)

    def admit_template(self, pod: Pod) -> Pod:
        """The same for a pod that was made from a workload, in whose terms errors are told."""
        with within("spec.template", "."):
            return self.admit(pod)

    def _admit(self, spec: PodSpec, metadata: ObjectMeta, stored: bool) -> PodSpec:
        check_pod(spec)
        spec = _with_defaults(spec, metadata.labels)
        if stored:
            known = self._priorities.get(spec.priority_class_name)
            return replace(spec, priority=known.value) if known and not spec.priority else spec
        spec = self._with_runtime(self._with_priority(_with_merged_terms(spec, metadata.labels)))
        if ranges := self._ranges.get(metadata.namespace):
            spec = _with_ranges(spec, ranges)
            check_pod(spec)
            if objection := limit_ranges.objection(Pod(metadata, spec), ranges):
                raise InputError("spec", objection)
        _check_extended(spec)
        return replace(spec, tolerations=_with_patience(spec.tolerations))

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        name = spec.priority_class_name
        chosen = self._priorities.get(name) if name else self._default_priority
        if spec.priority and (chosen is None or not name):
            return spec  # a dump that was stripped of its UIDs, or a sketch without classes
        if chosen is None:
            if name:
                raise InputError("spec.priorityClassName", f"there is no PriorityClass {name!r}", "add it to the input")
            return spec
        if spec.priority not in (0, chosen.value):
            raise InputError("spec.priority", f"{spec.priority} is not the {chosen.value} of {name}", "remove it")
        policy = "Never" if spec.preemption_policy == "Never" else chosen.preemption_policy
        return replace(spec, priority=chosen.value, preemption_policy=policy)

    def _with_runtime(self, spec: PodSpec) -> PodSpec:
        if not (name := spec.runtime_class_name):
            if spec.overhead:
                raise InputError("spec.overhead", "only a RuntimeClass can set it", "name one in runtimeClassName")
            return spec
        if (runtime := self._runtimes.get(name)) is None:
            raise InputError("spec.runtimeClassName", f"there is no RuntimeClass {name!r}", "add it to the input")
        for key, value in runtime.scheduling.node_selector.items():
            if spec.node_selector.get(key, value) != value:
                raise InputError(f"spec.nodeSelector.{key}", f"RuntimeClass {name} needs {value!r}")
        return replace(
            spec,
            overhead=runtime.overhead.pod_fixed,
            node_selector=spec.node_selector | runtime.scheduling.node_selector,
            tolerations=spec.tolerations + runtime.scheduling.tolerations,
        )


def add_claims(state: State, claims: Iterable[PersistentVolumeClaim]) -> None:
    """A new claim that names no class gets the default one. A claim that exists stays."""
    default = default_class(state.inventory.catalogue.storage_classes)
    for claim in claims:
        if claim.spec.storage_class_name is None and not is_stored(claim):
            claim = replace(claim, spec=replace(claim.spec, storage_class_name=default))
        state.claims.setdefault(claim.key, claim)


def default_class(classes: Mapping[str, StorageClass]) -> str | None:
    return next(
        (name for name, each in classes.items() if each.metadata.annotations.get(_DEFAULT_CLASS) == "true"), None
    )


def toleration_of(taint: Taint) -> Toleration:
    return Toleration(taint.key, "Exists", effect=taint.effect)


@lru_cache(maxsize=1024)
def _with_patience(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    """A pod stays a while on a node that is not ready."""
    missing = (taint for taint in NODE_TROUBLE if not any(_covers(each, taint) for each in tolerations))
    return (*tolerations, *map(toleration_of, missing))


def _covers(toleration: Toleration, taint: Taint) -> bool:
    return toleration.key in ("", taint.key) and toleration.effect in ("", taint.effect)


def _with_defaults(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    """The steps that do no harm when repeated."""

    def complete(container: Container) -> Container:
        resources, ports = container.resources, container.ports
        if not resources.limits and not spec.host_network:
            return container
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        return replace(
            container, resources=replace(resources, requests=resources.limits | resources.requests), ports=ports
        )

    def merged(old: SpreadConstraint) -> SpreadConstraint:
        return replace(old, label_selector=_narrowed(old.label_selector, labels, "In", old.match_label_keys))

    spec = replace(
        spec,
        containers=tuple(map(complete, spec.containers)),
        init_containers=tuple(map(complete, spec.init_containers)),
        scheduler_name=spec.scheduler_name or "default-scheduler",
        topology_spread_constraints=tuple(map(merged, spec.topology_spread_constraints)),
    )
    if spec.resources and spec.resources.limits:
        requests = spec.resources.limits | _aggregate(spec) | spec.resources.requests
        return replace(spec, resources=replace(spec.resources, requests=requests))
    return spec


def _aggregate(spec: PodSpec) -> ResourceList:
    pod = Pod(ObjectMeta(""), spec)

    def total(name: str) -> str:
        return f"{pod_total(pod, lambda each: thousandths(each.resources.requests.get(name, 0)))}m"

    requested = {name for container in pod.all_containers for name in container.resources.requests}
    return {name: total(name) for name in ("cpu", "memory") if name in requested}


def _narrowed(
    selector: LabelSelector | None, labels: Mapping[str, str], operator: str, keys: Sequence[str]
) -> LabelSelector | None:
    if selector is None or not keys:
        return selector
    added = (Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    return replace(selector, match_expressions=(*selector.match_expressions, *added))


def _with_merged_terms(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    def term(old: AffinityTerm) -> AffinityTerm:
        alike = _narrowed(old.label_selector, labels, "In", old.match_label_keys)
        return replace(old, label_selector=_narrowed(alike, labels, "NotIn", old.mismatch_label_keys))

    def merged(rules: PodAffinity) -> PodAffinity:
        return PodAffinity(
            tuple(map(term, rules.required)),
            tuple(replace(each, pod_affinity_term=term(each.pod_affinity_term)) for each in rules.preferred),
        )

    if (old := spec.affinity) == NO_AFFINITY:
        return spec
    new = replace(old, pod_affinity=merged(old.pod_affinity), pod_anti_affinity=merged(old.pod_anti_affinity))
    return replace(spec, affinity=new)


def _completed(limit_range: LimitRange) -> LimitRange:
    """The maximum stands in for a missing default limit, and that or the minimum for a missing default request."""
    items = tuple(
        replace(
            item,
            default=item.max | item.default,
            default_request=item.min | item.max | item.default | item.default_request,
        )
        if item.type == "Container"
        else item
        for item in limit_range.spec.limits or ()
    )
    return replace(limit_range, spec=replace(limit_range.spec, limits=items))


def _with_ranges(spec: PodSpec, ranges: Iterable[LimitRange]) -> PodSpec:
    items = [item for each in ranges for item in each.spec.limits or () if item.type == "Container"]

    def complete(container: Container) -> Container:
        resources = container.resources
        for item in items:
            resources = Requirements(item.default_request | resources.requests, item.default | resources.limits)
        return replace(container, resources=resources)

    return replace(
        spec,
        containers=tuple(map(complete, spec.containers)),
        init_containers=tuple(map(complete, spec.init_containers)),
    )


def _check_extended(spec: PodSpec) -> None:
    for path, container in containers_of(spec):
        requests, limits = container.resources.requests, container.resources.limits
        for name in filter(is_extended, requests):
            if name not in limits or thousandths(limits[name]) != thousandths(requests[name]):
                raise InputError(
                    f"{path}.resources.limits.{name}", "it must equal the request", f"set it to {requests[name]}"
                )
