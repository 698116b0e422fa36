"""WorkloadSize: what trimtab knows of one workload. All that guards against shrinking is stored here."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from trimtab.api.crd import Definition, column
from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Model, Object, OwnerReference, Time
from trimtab.api.names import NAME_LIMIT, shorten
from trimtab.api.schema import doc
from trimtab.api.size import Size

Amounts = Annotated[int, Meta(ge=0, le=2**62)]
Figure = Annotated[float, Meta(ge=0)]
Replicas = Annotated[int, Meta(ge=1, le=2**31 - 1)]
CountSymptom = Literal["PodsHurt", "UsageCollapsed", "Errors", "MissedTarget"]


class HourlyPeak(Model, frozen=True):
    """The most in one hour."""

    hour: Time
    value: Amounts


class Floor(Model, frozen=True):
    """What a size that proved too small has left behind. It loses a tenth each hour."""

    cpu: Annotated[Amounts, doc("In millicores.")]
    since: Time
    use: Annotated[Amounts, doc("Under less use than these millicores, it is lower in proportion.")] = 0


class Failover(Model, frozen=True):
    """A load that vanished at once, and is expected back for half an hour."""

    since: Time
    rate: Annotated[float, Meta(ge=0, le=1e15), doc("Requests a second, to all pods.")]
    cpu: Annotated[Amounts, doc("The millicores that a pod had then.")]


class Rollback(Model, frozen=True):
    """A size that did harm to a pod of the workload, and was taken back."""

    symptom: Annotated[str, doc("How the harm showed, such as Restart or MissedTarget.")]
    time: Time
    size: Size


class FirstSize(Model, frozen=True):
    """What the pods of one revision started with. It stands in for a template that cannot be read."""

    revision: str
    size: Size
    seen: Time


class Learned(Model, frozen=True):
    """What has been learned of a container. Losing it would let the container shrink."""

    cpu_peaks: Annotated[tuple[HourlyPeak, ...], doc("The millicores that a pod needed, in the last day.")] = ()
    memory_peaks: Annotated[tuple[HourlyPeak, ...], doc("A pod's working set in bytes, in the last day.")] = ()
    first_sizes: tuple[FirstSize, ...] = ()
    failover: Failover | None = None
    failed: Annotated[Floor | None, doc("Above a size at which a pod failed.")] = None
    slowed: Annotated[Floor | None, doc("Above a size at which a pod missed its target.")] = None
    oom_killed_at: Annotated[Time | None, doc("Under a memory limit that trimtab had lowered.")] = None
    rollback: Annotated[Rollback | None, doc("The last one.")] = None


class ContainerSize(Model, frozen=True):
    """One container. All but `learned` is a report on one of the pods, as of the last checkpoint."""

    name: str
    template: Size = Size()
    use: Annotated[Amounts, doc("The most millicores that it had lately used.")] = 0
    recommendation: Size = Size()
    reason: Annotated[str, doc("The rule that decided the recommendation.")] = ""
    learned: Learned = Learned()


class CountFloor(Model, frozen=True):
    """What a scale-in that did harm has left behind. It stands in full for a time, and fades in as much again."""

    replicas: Replicas
    harmful: Annotated[Replicas, doc("The count that did harm.")]
    symptom: CountSymptom
    since: Time
    lasts_seconds: Annotated[int, Meta(ge=1, le=2**31 - 1)]


class TrafficBefore(Model, frozen=True):
    """The requests to all pods, in the half minute before a scale-in."""

    rate: Annotated[Figure, doc("Requests a second.")]
    response_time: Annotated[Figure, doc("In seconds.")]
    error_share: Figure
    urgency: Annotated[Figure, doc("The response time over its target.")]


class WatchedScaleIn(Model, frozen=True):
    """A scale-in that is undone at the first sign of harm."""

    since: Time
    before: Replicas
    after: Replicas
    demand: Annotated[Amounts, doc("The millicores of work that all pods had before it.")]
    traffic: TrafficBefore | None = None
    busier: Annotated[bool, doc("The load has risen since, which would explain a symptom.")] = False
    undone_for: Annotated[CountSymptom | None, doc("It is blamed if the pods that come back cure this.")] = None


class CountTrial(Model, frozen=True):
    """More pods, which are kept only if they relieve a queue."""

    since: Time
    before: Replicas
    replicas: Replicas
    rate: Annotated[Figure, doc("The requests a second that arrived.")]
    urgency: Annotated[Figure, doc("The worst response time with fewer pods, over its target.")] = 0
    served: Annotated[Figure, doc("The most requests a second that succeeded with fewer pods.")] = 0


class KnownConcurrency(Model, frozen=True):
    """What the pods have shown of their workers."""

    waiting_share: Annotated[Figure, doc("Of the time, in which CPU did not explain the response time.")]
    peak: Annotated[Figure, doc("The most busy workers in all pods together. It fades over a day.")] = 0
    carried_rate: Annotated[Figure, doc("The most requests a second that each pod has served on target.")] = 0
    carried_time: Annotated[Figure, doc("Their response time then, in seconds.")] = 0
    revision: Annotated[str, doc("Of the pods that did so. Those of another are not credited with it.")] = ""


class Takeover(Model, frozen=True):
    """It lasts while the workload follows an SLA's count."""

    agreement: Annotated[str, doc("The name of the ServiceLevelAgreement.")]
    portrait_uid: Annotated[str, doc("Of the HorizontalPortrait that sets the count. A new one takes over anew.")]
    owner_replicas: Annotated[Replicas | None, doc("The count that the workload had when it began.")] = None


class LearnedCount(Model, frozen=True):
    """What has been learned of the replica count. Losing it would let the workload scale in."""

    takeover: Takeover | None = None
    floor: CountFloor | None = None
    scale_in: WatchedScaleIn | None = None
    trial: Annotated[CountTrial | None, doc("One that has yet to be judged.")] = None
    failed_trial: Annotated[CountTrial | None, doc("The last that was taken back.")] = None
    concurrency: KnownConcurrency | None = None


class WorkloadReference(Model, frozen=True):
    """The workload, in the same namespace."""

    api_version: str
    kind: str
    name: str


class WorkloadSizeSpec(Model, frozen=True):
    """Which workload this is about."""

    workload: WorkloadReference


class WorkloadSizeStatus(Model, frozen=True):
    """CPU is in millicores, and memory in bytes."""

    containers: Annotated[tuple[ContainerSize, ...], doc("The aggregator writes these.")] = ()
    count: Annotated[LearnedCount, doc("The horizontal service writes this, if an SLA sets the count.")] = (
        LearnedCount()
    )

    def container(self, name: str) -> ContainerSize | None:
        return next((each for each in self.containers if each.name == name), None)


class WorkloadSize(Object, frozen=True):
    """What trimtab knows of one workload. trimtab writes it, and it is deleted with the workload."""

    spec: WorkloadSizeSpec
    status: WorkloadSizeStatus = WorkloadSizeStatus()


WORKLOAD_SIZE = Kind("WorkloadSize", "trimtab.io/v1alpha1", "workloadsizes", WorkloadSize)

DEFINITION = Definition(
    WORKLOAD_SIZE,
    columns=(
        column("Kind", ".spec.workload.kind"),
        column("Workload", ".spec.workload.name"),
        column("Template", ".status.containers[0].template.cpu.request", "integer"),
        column("Use", ".status.containers[0].use", "integer"),
        column("Recommended", ".status.containers[0].recommendation.cpu.request", "integer"),
        column("Reason", ".status.containers[0].reason"),
    ),
)


def workload_size_key(namespace: str, workload: OwnerReference) -> Key:
    return Key(namespace, shorten(f"{workload.kind.lower()}-{workload.name}", NAME_LIMIT))


def manifest_for(workload: OwnerReference, status: WorkloadSizeStatus) -> dict[str, Any]:
    """One writer's part of the object. The workload owns it, but is not its controller."""
    spec = WorkloadSizeSpec(WorkloadReference(workload.api_version, workload.kind, workload.name))
    return {"metadata": {"ownerReferences": [replace(workload, controller=False)]}, "spec": spec, "status": status}
