"""The pods and claims that a workload's controller would create."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab.api.meta import Key, ObjectMeta, OwnerReference
from trimtab.api.names import digest
from trimtab.api.placement import CORDON, NodeSelector, NodeSelectorTerm, Taint
from trimtab.api.pod import Pod, PodSpec
from trimtab.api.selector import LabelSelector, Requirement
from trimtab.api.storage import ClaimSource, ClaimTemplate, PersistentVolumeClaim, Volume
from trimtab.api.workloads import DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet, Workload
from trimtab.errors import InputError
from trimtab.scheduling.inputs.admission import NODE_TROUBLE, toleration_of
from trimtab.scheduling.inputs.objects import Found
from trimtab.scheduling.inputs.validation import check_claim
from trimtab.scheduling.inventory import Inventory

Owner = tuple[str, Key]  # a kind and a key

_HASH = "pod-template-hash"
_PRESSURES = tuple(Taint(f"node.kubernetes.io/{name}-pressure", "NoSchedule") for name in ("disk", "memory", "pid"))
_NO_NETWORK = Taint("node.kubernetes.io/network-unavailable", "NoSchedule")


@dataclass(frozen=True)
class Mould:
    """Makes the pods of one workload."""

    pattern: Pod  # named after the workload
    selector: LabelSelector | None = None  # of the pods' owner, where default spreading reads it
    claim_templates: tuple[ClaimTemplate, ...] = ()
    first_ordinal: int | None = None  # only a StatefulSet's pods know theirs

    @property
    def uniform(self) -> bool:
        """Whether no pod has a claim of its own."""
        return not self.claim_templates and not any(volume.ephemeral for volume in self.pattern.spec.volumes)

    def owner_selector(self) -> dict[Owner, LabelSelector]:
        """As the catalogue lists it."""
        owner, namespace = self.pattern.metadata.controller, self.pattern.metadata.namespace
        return {(owner.kind, Key(namespace, owner.name)): self.selector} if owner and self.selector else {}

    def pods(self, taken: Container[Key]) -> Iterator[Pod]:
        namespace, base = self.pattern.key
        for ordinal in count(self.first_ordinal or 0):
            if Key(namespace, name := f"{base}-{ordinal}") not in taken:
                yield self._stateful(name, ordinal) if self.first_ordinal is not None else self.named(name)

    def named(self, name: str) -> Pod:
        return Pod(replace(self.pattern.metadata, name=name), self.pattern.spec)

    def pinned_to(self, node: str, taken: Container[Key]) -> Pod:
        """As a DaemonSet does it."""
        pod = self.named(f"{self.pattern.metadata.name}-{node}")
        if pod.key in taken:
            pod = next(Mould(pod).pods(taken))
        pin = NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
        affinity = replace(pod.spec.affinity, node_affinity=replace(pod.spec.affinity.node_affinity, required=pin))
        return replace(pod, spec=replace(pod.spec, affinity=affinity))

    def daemon_nodes(self, inventory: Inventory) -> list[str]:
        spec = self.pattern.spec
        suitable = inventory.wanted_by(spec) & ~inventory.repelling(spec.tolerations)
        return [
            name
            for name, suits in zip(inventory.names, suitable, strict=True)
            if suits and spec.node_name in ("", name)
        ]

    def claims_of(self, pod: Pod) -> Iterator[PersistentVolumeClaim]:
        namespace, name = pod.key
        for template in self.claim_templates:
            yield PersistentVolumeClaim(ObjectMeta(f"{template.metadata.name}-{name}", namespace), template.spec)
        yield from ephemeral_claims(pod)

    def _stateful(self, name: str, ordinal: int) -> Pod:
        pod = self.named(name)
        identity = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
        volumes = {volume.name: volume for volume in pod.spec.volumes}
        for volume in (template.metadata.name for template in self.claim_templates):
            volumes[volume] = Volume(volume, ClaimSource(f"{volume}-{name}"))
        spec = replace(pod.spec, volumes=tuple(volumes.values()))
        return Pod(replace(pod.metadata, labels=pod.metadata.labels | identity), spec)


def ephemeral_claims(pod: Pod) -> Iterator[PersistentVolumeClaim]:
    namespace, name = pod.key
    for volume in pod.spec.volumes:
        if volume.ephemeral:
            owner = OwnerReference("v1", "Pod", name, pod.metadata.uid, controller=True)
            metadata = ObjectMeta(f"{name}-{volume.name}", namespace, owner_references=(owner,))
            yield PersistentVolumeClaim(metadata, volume.ephemeral.volume_claim_template.spec)


def mould_of(found: Found, replica_sets: Iterable[ReplicaSet] = ()) -> Mould:
    """`replica_sets` are those that the workload owns. A Deployment adds to the one that has its template."""
    workload: Workload = found.item
    (namespace, name), template = workload.key, workload.spec.template
    kind, owner, labels, spec = found.kind.name, name, template.metadata.labels, template.spec
    selector = _selector_of(workload)
    extras: dict[str, Any] = {}
    match workload:
        case Deployment():
            current = (each for each in replica_sets if _has_template(each, labels, spec))
            hashes = (each.spec.template.metadata.labels[_HASH] for each in current)
            mark = {_HASH: next(hashes, None) or digest(msgspec.json.encode(template).decode())}
            kind, owner, labels = "ReplicaSet", f"{name}-{mark[_HASH]}", labels | mark
            selector = selector and replace(selector, match_labels=selector.match_labels | mark)
        case StatefulSet(spec=stateful):
            for index, claim in enumerate(stateful.volume_claim_templates):
                check_claim(claim.spec, f"spec.volumeClaimTemplates[{index}].spec")
            extras = {"claim_templates": stateful.volume_claim_templates, "first_ordinal": stateful.ordinals.start}
        case DaemonSet():
            taints = (*NODE_TROUBLE, *_PRESSURES, CORDON, *[_NO_NETWORK] * spec.host_network)
            spec, selector = replace(spec, tolerations=(*spec.tolerations, *map(toleration_of, taints))), None
        case Job():
            labels = {"job-name": name, "batch.kubernetes.io/job-name": name} | labels
    reference = OwnerReference(found.kind.api_version, kind, owner, "", controller=True)
    annotations = template.metadata.annotations
    metadata = ObjectMeta(name, namespace, labels=labels, annotations=annotations, owner_references=(reference,))
    return Mould(Pod(metadata, spec), selector, **extras)


def wanted_replicas(workload: Workload) -> int:
    """How many pods it keeps running at once."""
    if workload.metadata.deletion_timestamp:
        return 0
    if not isinstance(workload, Job):
        return _not_negative(workload.spec.replicas, "spec.replicas")
    spec, status = workload.spec, workload.status
    ended = any(
        each.status == "True" and each.type in ("Complete", "Failed", "FailureTarget") for each in status.conditions
    )
    if ended or spec.suspend or (spec.completions is None and status.succeeded):
        return 0
    parallelism = _not_negative(spec.parallelism, "spec.parallelism")
    return parallelism if spec.completions is None else max(0, min(parallelism, spec.completions - status.succeeded))


def _not_negative(value: int, path: str) -> int:
    if value < 0:
        raise InputError(path, f"{value} is negative")
    return value


def _selector_of(workload: Workload) -> LabelSelector | None:
    labels = workload.spec.template.metadata.labels
    if isinstance(workload, Job):
        return None
    if isinstance(workload, ReplicationController):
        return LabelSelector(workload.spec.selector or labels)
    if (selector := workload.spec.selector) is None:
        return LabelSelector(labels)
    selector.validate("spec.selector")
    if workload.spec.template.spec.containers and not selector.matches(labels):
        raise InputError("spec.selector", "it does not match spec.template.metadata.labels")
    return selector


def _has_template(replica_set: ReplicaSet, labels: Mapping[str, str], spec: PodSpec) -> bool:
    template = replica_set.spec.template
    theirs = dict(template.metadata.labels)
    return theirs.pop(_HASH, None) is not None and theirs == labels and template.spec == spec
