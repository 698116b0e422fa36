"""Reads and scales a target, which is always in the namespace of the object that names it."""

import re
from dataclasses import replace

import msgspec

from trimtab.api.horizontal.fields import Reference
from trimtab.api.kinds import DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET, Kind
from trimtab.api.meta import Key, Object
from trimtab.api.owners import ancestors_of, lacks_replica_set
from trimtab.api.pod import Pod
from trimtab.api.scale import Scale
from trimtab.api.selector import LabelSelector
from trimtab.api.selector_text import parse_selector
from trimtab.kube.client import ApiError, Kube
from trimtab.kube.discovery import Discovery, UnknownKindError, is_path_segment
from trimtab.kube.scale import read_scale
from trimtab.metrics.name_patterns import literal
from trimtab.metrics.queries import Members
from trimtab.metrics.rules import PodNamePattern
from trimtab.runtime.cache import Cache
from trimtab_horizontal.failure import ConditionError
from trimtab_horizontal.workload import APPS, Workload, api_of

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes' alphabet for hashes and suffixes
_POD_NAMES = (
    PodNamePattern("Deployment", f"%s-{_RANDOM}{{1,10}}-{_RANDOM}{{5}}", "apps"),
    PodNamePattern("ReplicaSet", f"%s-{_RANDOM}{{5}}", "apps"),
    PodNamePattern("StatefulSet", "%s-[0-9]+", "apps"),
)
_ANY_POD_NAME = f"%s-(?:[0-9]+|(?:{_RANDOM}{{1,10}}-)?{_RANDOM}{{5}})"


class NoTargetError(ConditionError):
    """The reference names nothing that can be scaled."""


class Workloads:
    def __init__(self, kube: Kube, cache: Cache, discovery: Discovery, patterns: tuple[PodNamePattern, ...]) -> None:
        self._kube, self._cache, self._discovery = kube, cache, discovery
        self._patterns, self._lookup = (*patterns, *_POD_NAMES), cache.lookup(REPLICA_SET, DEPLOYMENT, STATEFUL_SET)
        self._labelled, self._named_after = cache[POD].index(_by_labels), cache[POD].index(_by_prefixes)

    async def read(self, namespace: str, target: Reference) -> Workload:
        """The scale as it is now, and the pods as they are cached. Raises ConditionError."""
        kind, scale = await self._scale(namespace, target)
        try:
            selector = parse_selector(scale.status.selector)
        except ValueError as error:
            raise ConditionError("InvalidSelector", f"the scale of {target}: {error}") from error
        if not selector.match_expressions:
            raise ConditionError("InvalidSelector", f"the scale of {target} reports no selector")
        return self._with_pods(Workload(kind, scale, ()), self.selected(namespace, selector))

    def selected(self, namespace: str, selector: LabelSelector) -> list[Pod]:
        """Only the pods with its rarest label are looked at, since a namespace may hold many workloads."""
        narrowed = [
            [self._labelled[namespace, each.key, value] for value in set(each.values)]
            for each in selector.match_expressions
            if each.operator == "In"
        ]
        groups = min(narrowed or [[self._cache[POD].in_namespace[namespace]]], key=lambda some: sum(map(len, some)))
        return [pod for pods in groups for pod in pods if selector.matches(pod.metadata.labels)]

    async def confirmed(self, workload: Workload) -> Workload:
        """With the pods as the API server has them, since the cache may lag behind our own writes."""
        try:
            pods = await self._kube.list(POD, workload.key.namespace, workload.scale.status.selector)
        except ApiError as error:
            raise ConditionError("FailedListPods", str(error)) from error
        return self._with_pods(workload, pods)

    def pods_ever(self, namespace: str, group: str, kind: str, name: str) -> Members:
        """Past pods have left only their names. Where those fit another workload's too, the owner tells."""
        known = next((each for each in self._patterns if (each.group, each.kind) == (group, kind)), None)
        pattern = (known.pattern if known else _ANY_POD_NAME).replace("%s", literal(name))
        begins_with_name = known is None or known in _POD_NAMES  # a configured pattern need not
        strangers = set()
        for pod in self._named_after[namespace, name] if begins_with_name else self._cache[POD].in_namespace[namespace]:
            if re.fullmatch(pattern, pod.key.name) and not self._belongs(pod, kind, name):
                family = pod.key.name.rpartition("-")[0]
                alone = pod.metadata.controller is None or family == name
                strangers.add(literal(pod.key.name) if alone else f"{literal(family)}-[^-]+")
        return Members(pattern=pattern, strangers="|".join(sorted(strangers)))

    async def _scale(self, namespace: str, target: Reference) -> tuple[Kind[Object], Scale]:
        try:
            if not is_path_segment(target.name):
                raise UnknownKindError(f"{target.name[:80]!r} is not a name")
            kind, scalable = await self._discovery.find(api_of(target), target.kind)
            if not scalable:
                raise UnknownKindError(f"a {target.kind} has no scale subresource")
            return kind, await read_scale(self._kube, kind, Key(namespace, target.name))
        except (UnknownKindError, msgspec.DecodeError) as error:
            raise NoTargetError("FailedGetScale", f"spec.scaleTargetRef: {error}") from error
        except ApiError as error:
            failure = NoTargetError if error.code == 404 else ConditionError
            raise failure("FailedGetScale", f"spec.scaleTargetRef: {error.message}") from error

    def _with_pods(self, workload: Workload, pods: list[Pod]) -> Workload:
        """Two workloads' selectors may overlap. A custom resource's pods may not lead back to it at all."""
        own = [pod for pod in pods if self._belongs(pod, workload.kind.name, workload.key.name)]
        if not (own or workload.lets_us_choose):
            own = [pod for pod in pods if not any(each.kind == JOB.name for each in pod.metadata.owner_references)]
        return replace(workload, pods=tuple(own))

    def _belongs(self, pod: Pod, kind: str, name: str) -> bool:
        if any((each.kind, each.name) == (kind, name) for each in ancestors_of(pod, self._lookup)):
            return True
        if (owner := pod.metadata.controller) is None or owner.kind == JOB.name:
            return False
        # Other kinds often work through a built-in one that has their name.
        if owner.name == name and kind not in APPS:
            return True
        return lacks_replica_set(pod, self._lookup) and owner.name.rpartition("-")[0] == name


def _by_labels(pod: Pod) -> list[tuple[str, str, str]]:
    return [(pod.metadata.namespace, key, value) for key, value in pod.metadata.labels.items()]


def _by_prefixes(pod: Pod) -> list[tuple[str, str]]:
    name = pod.metadata.name
    return [(pod.metadata.namespace, name[: hyphen.start()]) for hyphen in re.finditer("-", name)]
