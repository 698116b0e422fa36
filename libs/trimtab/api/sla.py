"""ServiceLevelAgreement and PodScale. The API is KOSMOS's; every addition is optional.

The schema checks shapes only. Values are checked by the aggregator, which can explain them in a condition.
"""

from typing import Annotated, Literal

from msgspec import Meta, field

from trimtab.api.meta import Condition, Model, Object, Time
from trimtab.api.quantity import Quantity
from trimtab.api.scrape import Scrape
from trimtab.api.selector import LabelSelector
from trimtab.api.size import ResourceList

SUBJECT_TO_LABEL = "app.kubernetes.io/subject-to"
NODE_LABEL = "system.autoscaler/node"
SCALING, MOVED = "Scaling", "Moved"  # the conditions that the horizontal service writes
UTILISATION = 0.95  # of the request, unless `cpuUtilization` says otherwise

Survive = Literal["None", "Pod", "Node", "Zone"]
MemoryPolicy = Literal["Grow", "GrowAndShrink", "Fixed"]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class MetricRequirement(Model, frozen=True):
    """The target, and where its samples come from."""

    response_time: Annotated[Quantity, _doc("Target response time in seconds: 200m is 200 ms.")] | None = None
    percentile: Annotated[float, _doc("Makes responseTime the target of this percentile, such as 99.")] | None = None
    cpu_utilization: (
        Annotated[int, _doc("Percent of the request. Alone, it is the target; beside responseTime, a ceiling.")] | None
    ) = None
    source: Annotated[str, _doc("scrape, sidecar, customMetrics, istio, or one that the administrator defined.")] = ""
    port: Annotated[int, _doc("The port to scrape. If absent, the preset's, or the sidecar's 8000.")] | None = None
    scrape: Scrape | None = None


class ServiceTarget(Model, frozen=True):
    """What to manage: the selector matches Services of this namespace, and one container of their pods is resized."""

    selector: LabelSelector
    container: str


class WarmUp(Model, frozen=True):
    """The time after a pod is ready in which it is not shrunk, and nothing is learned from it."""

    seconds: int = 0
    cpu: Annotated[Quantity, _doc("The least CPU until then.")] | None = None


class SlaSpec(Model, frozen=True):
    """A latency target for the pods behind some Services."""

    metric: MetricRequirement
    service: ServiceTarget
    recommender_logic: Annotated[str, _doc("queueModel (the default), fixedGainControl or adaptiveGainControl.")] = ""
    mode: Annotated[Literal["Auto", "Preview"], _doc("Preview reports sizes and changes no pod.")] = "Auto"
    controlled_values: Annotated[
        Literal["RequestsAndLimits", "RequestsOnly"],
        _doc("RequestsOnly leaves a Burstable pod's limits alone. Otherwise the CPU limit keeps its ratio."),
    ] = "RequestsAndLimits"
    default_resources: Annotated[ResourceList, _doc("The first request of a container that has none.")] = {}
    min_resources: Annotated[ResourceList, _doc("The least cpu and memory of the container.")] = {}
    max_resources: Annotated[ResourceList, _doc("The most cpu and memory, as request and as limit.")] = {}
    memory_policy: Annotated[MemoryPolicy, _doc("How memory follows its peak.")] = "Grow"
    keep_peak_percent: Annotated[int, _doc("CPU is not shrunk under this share of the last day's peak.")] = 0
    warm_up: WarmUp = WarmUp()
    min_replicas: Annotated[int, _doc("1 if absent. With neither bound, the count is left alone.")] | None = None
    max_replicas: Annotated[int, _doc("100 if absent. With neither bound, the count is left alone.")] | None = None
    survive: Annotated[Survive, _doc("The loss that the other pods can make up for. Pod if absent.")] | None = None
    scale_in_seconds: Annotated[int, _doc("How long fewer pods must have been enough. 300 if absent.")] | None = None
    move_after_seconds: (
        Annotated[int, _doc("Allows evicting a pod that a full node has starved for this long, if another has room.")]
        | None
    ) = None

    @property
    def replica_bounds(self) -> tuple[int, int] | None:
        """None if the count is not ours. A workload is never scaled to zero, since nothing would measure it."""
        if self.min_replicas is None and self.max_replicas is None:
            return None
        least = max(self.min_replicas or 1, 1)
        return least, max(least, 100) if self.max_replicas is None else self.max_replicas


class LastMove(Model, frozen=True):
    """The last eviction of a pod from a full node."""

    pod: str
    source: Annotated[str, _doc("The node that it left.")]
    to: Annotated[str, _doc("The node that its replacement was expected on.")]
    time: Time


class SlaStatus(Model, frozen=True):
    """A report, whose figures are refreshed slowly. Control reads only stayingReplicas and lastMove."""

    observed_generation: int = 0
    target: Annotated[str, _doc("The target, as a duration or a percentage.")] = ""
    observed: Annotated[str, _doc("Its present value over all pods.")] = ""
    pods: Annotated[int, _doc("Pods under management.")] | None = None
    cpu: Annotated[str, _doc("CPU requests in force, summed over those pods.")] = ""
    recommended_cpu: Annotated[str, _doc("CPU that they are granted or, in Preview, would be.")] = ""
    shortfall: Annotated[str, _doc("CPU that they want and their nodes have no room for.")] = ""
    binding: Annotated[str, _doc("The rule that decides the size of the worst-off pod.")] = ""
    desired_replicas: Annotated[int, _doc("The count that the SLA asks for.")] | None = None
    staying_replicas: Annotated[int, _doc("Announces a scale-in, so that the pods that stay grow first.")] | None = None
    last_move: LastMove | None = None
    conditions: Annotated[
        tuple[Condition, ...],
        Meta(extra_json_schema={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    ] = ()


class ServiceLevelAgreement(Object, frozen=True):
    """Resizes one container of each pod behind some Services, in place, to meet a latency target."""

    spec: SlaSpec
    status: SlaStatus = SlaStatus()


class PodScaleSpec(Model, frozen=True):
    """Which container this is, and the size that the control law asked for."""

    namespace: str
    service_level_agreement: str
    service: str
    pod: str
    container: str
    desired: Annotated[ResourceList, _doc("The control law's output.")] = {}


class PodScaleStatus(Model, frozen=True):
    """What became of the desired size."""

    capped: Annotated[ResourceList, _doc("desired, within the SLA's bounds, LimitRanges and quotas.")] = {}
    actual: Annotated[ResourceList, _doc("capped, after node contention. In Preview, the size in force.")] = {}


class PodScale(Object, frozen=True):
    """A report on one managed pod. Control never reads it."""

    spec: PodScaleSpec
    status: PodScaleStatus = field(default_factory=PodScaleStatus)
