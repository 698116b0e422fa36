"""The writes that a release is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from trimtab.api.horizontal.fields import FINALIZER
from trimtab.api.horizontal.profile import GATE
from trimtab.api.kinds import POD, SERVICE, Kind
from trimtab.api.meta import Object
from trimtab.api.pod import Pod
from trimtab.api.quantity import spell
from trimtab.api.schema import Json
from trimtab.api.size import RESOURCES, Amount, Resource, Size
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab.api.workloads import Deployment, ReplicaSet, ReplicationController, StatefulSet
from trimtab_cli.pausing.report import Change
from trimtab_horizontal.pod_state import gate_patch
from trimtab_horizontal.profile.transitions import Transition
from trimtab_resizer.plan import Resize

Scalable = Deployment | StatefulSet | ReplicaSet | ReplicationController


@dataclass(frozen=True)
class Step:
    kind: Kind[Any]
    seen: Object
    action: str
    summary: str
    patches: Mapping[str, Json]  # by subresource, in order
    waits_for: str = ""
    optional: bool = False  # a refusal does not end the release
    sizes: Mapping[str, Size] = field(default_factory=dict)  # of a resize, by container
    replicas: int = 0  # of a scale
    evicts: bool = False
    parts: Sequence["Step"] = ()  # to take one by one if the whole is refused

    @property
    def change(self) -> Change:
        return Change(self.kind.name, *self.seen.key, self.action, self.summary)


def resize(pod: Pod, sizes: Mapping[str, Size], waits_for: str = "", remark: str = "") -> Step:
    planned = Resize(pod, sizes, 0, "")
    moves = [
        f"{name}'s {each} from {_span(each, old[each], sizes[name][each])}"
        for name, old in planned.before.items()
        for each in RESOURCES
        if old[each] != sizes[name][each]
    ]
    summary = f"resize {', '.join(moves)}" + (f", {remark}" if remark else "")
    alone = planned.resources if len(planned.resources) > 1 else ()
    parts = [resize(pod, planned.only(resource).sizes, remark=remark) for resource in alone]
    return Step(POD, pod, "Resized", summary, {"resize": planned.patch()}, waits_for, sizes=sizes, parts=parts)


def replace_pod(pod: Pod) -> Step:
    summary = "evict it, since it crash-loops under its template's size and cannot be resized while it waits"
    return Step(POD, pod, "Evicted", summary, {}, evicts=True)


def unpark(transition: Transition, now: datetime, waits_for: str = "") -> Step:
    """The gate opens first. If we are interrupted then, the marks still show that there is work left."""
    pod, marks = transition.pod, {"labels": transition.labels, "annotations": transition.annotations}
    patches = {"status": gate_patch(True, now) | _same(pod)} if transition.gate is not None else {}
    if transition.labels or transition.annotations:
        patches[""] = {"metadata": marks | _same(pod)["metadata"]}
    return Step(POD, pod, "Unparked", "put it in service", patches, waits_for)


def scale(kind: Kind[Any], workload: Scalable, replicas: int) -> Step:
    summary = f"scale from {workload.spec.replicas} to {replicas}, to carry the load at the template's size"
    body = {"spec": {"replicas": replicas}} | _same(workload)
    return Step(kind, workload, "Scaled", summary, {"scale": body}, replicas=replicas)


def remove_finalizer(kind: Kind[Any], seen: Object) -> Step:
    finalizers = [name for name in seen.metadata.finalizers if name != FINALIZER]
    body = {"metadata": {"finalizers": finalizers, "resourceVersion": seen.metadata.resource_version}}
    return Step(kind, seen, "FinalizerRemoved", "remove our finalizer", {"": body})


def remove_label(service: Object) -> Step:
    body = {"metadata": {"labels": {SUBJECT_TO_LABEL: None}}}
    return Step(SERVICE, service, "LabelRemoved", f"remove the label {SUBJECT_TO_LABEL}", {"": body})


def remove_gate(kind: Kind[Any], workload: Scalable, waits_for: str) -> Step:
    gates = [gate for gate in workload.spec.template.spec.readiness_gates if gate.condition_type != GATE]
    body = {
        "metadata": {"resourceVersion": workload.metadata.resource_version},
        "spec": {"template": {"spec": {"readinessGates": gates or None}}},
    }
    summary = "remove the readiness gate from its template, which rolls its pods"
    return Step(kind, workload, "GateRemoved", summary, {"": body}, waits_for)


def _span(resource: Resource, old: Amount, new: Amount) -> str:
    if old.request == new.request:
        return f"a limit of {spell(resource, old.limit)} to {spell(resource, new.limit)}"
    return f"{spell(resource, old.request)} to {spell(resource, new.request)}"


def _same(seen: Object) -> Json:
    return {"metadata": {"uid": seen.metadata.uid}}
