"""The PodScale that reports on one managed container, in KOSMOS's conventions."""

from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.api.kinds import SLA
from trimtab.api.meta import Key, ObjectMeta
from trimtab.api.names import LABEL_LIMIT, NAME_LIMIT, shorten
from trimtab.api.quantity import spell
from trimtab.api.size import ResourceList, amount_of
from trimtab.api.sla import NODE_LABEL, PodScale, PodScaleSpec, PodScaleStatus, ServiceLevelAgreement
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.ownership import seniority
from trimtab.messages.nodescales import Entry
from trimtab_aggregator.report import moved


def pod_scale_key(pod: Key, sla: ServiceLevelAgreement, others: Iterable[ServiceLevelAgreement]) -> Key:
    """For this SLA's container. `others` have won containers of the same pod.

    The oldest SLA's has KOSMOS's name. No pod's name gives the prefix of the rest, and a container's name has no dot.
    """
    is_oldest = all(seniority(sla) <= seniority(other) for other in others)
    name = f"pod-{pod.name}" if is_oldest else f"container-{pod.name}.{sla.spec.service.container}"
    return Key(pod.namespace, shorten(name, NAME_LIMIT))


def pod_scale_of(managed: ManagedPod, entry: Entry | None) -> PodScale:
    namespace, name = pod_scale_key(managed.key, managed.sla, managed.other_slas)
    desired = capped = actual = managed.applied.requests()
    if entry and entry.granted:
        desired, capped = desired | {"cpu": spell("cpu", entry.desired)}, entry.capped.requests()
        actual = actual if entry.preview else entry.granted.requests()
    labels = managed.service.spec.selector | {NODE_LABEL: shorten(managed.pod.spec.node_name, LABEL_LIMIT)}
    return PodScale(
        ObjectMeta(name, namespace, labels=labels, owner_references=(SLA.reference(managed.sla),)),
        PodScaleSpec(
            namespace,
            managed.sla.key.name,
            managed.service.key.name,
            managed.pod.key.name,
            managed.container.name,
            desired,
        ),
        PodScaleStatus(capped, actual),
    )


def is_outdated(old: PodScale, new: PodScale) -> bool:
    """What a pod wants jitters with its load, so only a large move counts. What it has counts exactly."""

    def differs(before: ResourceList, after: ResourceList) -> bool:
        if before == after:
            return False
        try:
            cpu_moved = moved(amount_of(before, "cpu"), amount_of(after, "cpu"), at_least=0)
        except ValueError:
            return True
        return cpu_moved or before.get("memory") != after.get("memory")

    return (
        replace(old.spec, desired=new.spec.desired) != new.spec
        or not new.metadata.labels.items() <= old.metadata.labels.items()
        or old.metadata.owner_references != new.metadata.owner_references
        or old.status.actual != new.status.actual
        or (old.status.capped == old.status.actual) != (new.status.capped == new.status.actual)
        or differs(old.spec.desired, new.spec.desired)
        or differs(old.status.capped, new.status.capped)
    )
