"""Each kind that trimtab reads or writes, bound to its type and its place in the API."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from trimtab.api import policy, storage, workloads
from trimtab.api.autoscaling import HorizontalPodAutoscaler, VerticalPodAutoscaler
from trimtab.api.core import LimitRange, Node, ResourceQuota, Service
from trimtab.api.meta import Object, OwnerReference
from trimtab.api.pod import Pod
from trimtab.api.probe_failure import ProbeFailure
from trimtab.api.sla import PodScale, ServiceLevelAgreement

T = TypeVar("T", bound=Object)


@dataclass(frozen=True, eq=False)
class Kind(Generic[T]):
    name: str
    api_version: str
    plural: str
    type: type[T]
    namespaced: bool = True
    for_bus: Callable[[T], T] | None = None  # removes what its type can hold and the bus may not
    field_selector: str = ""  # for a kind that is only some of a resource's objects

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def token(self) -> str:
        """Its name in a subject."""
        return self.name.lower()

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        scope = ("namespaces", namespace) if namespace else ()
        parts = (*scope, self.plural, name, subresource)
        return "/".join((root, *(quote(part, safe="") for part in parts if part)))

    def reference(self, owner: T) -> OwnerReference:
        return OwnerReference(self.api_version, self.name, owner.metadata.name, owner.metadata.uid)


_KOSMOS = "systemautoscaler.polimi.it/v1beta1"
_STORAGE = "storage.k8s.io/v1"

POD = Kind("Pod", "v1", "pods", Pod)
NODE = Kind("Node", "v1", "nodes", Node, namespaced=False)
SERVICE = Kind("Service", "v1", "services", Service)
LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges", LimitRange)
RESOURCE_QUOTA = Kind("ResourceQuota", "v1", "resourcequotas", ResourceQuota)
NAMESPACE = Kind("Namespace", "v1", "namespaces", Object, namespaced=False)
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", policy.PriorityClass, False)
RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", policy.RuntimeClass, False)
BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", policy.PodDisruptionBudget)
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", storage.PersistentVolumeClaim)
VOLUME = Kind("PersistentVolume", "v1", "persistentvolumes", storage.PersistentVolume, False)
STORAGE_CLASS = Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClass, False)
CSI_NODE = Kind("CSINode", _STORAGE, "csinodes", storage.CsiNode, False)
CSI_DRIVER = Kind("CSIDriver", _STORAGE, "csidrivers", storage.CsiDriver, False)
CSI_CAPACITY = Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.CsiStorageCapacity)
ATTACHMENT = Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.VolumeAttachment, False)
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", workloads.Deployment)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", workloads.ReplicaSet)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets", workloads.StatefulSet)
DAEMON_SET = Kind("DaemonSet", "apps/v1", "daemonsets", workloads.DaemonSet)
CONTROLLER = Kind("ReplicationController", "v1", "replicationcontrollers", workloads.ReplicationController)
JOB = Kind("Job", "batch/v1", "jobs", workloads.Job)
HPA = Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", HorizontalPodAutoscaler)
VPA = Kind("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers", VerticalPodAutoscaler)
SLA = Kind("ServiceLevelAgreement", _KOSMOS, "servicelevelagreements", ServiceLevelAgreement)
POD_SCALE = Kind("PodScale", _KOSMOS, "podscales", PodScale)

PROBE_FAILURE = Kind("ProbeFailure", "v1", "events", ProbeFailure, field_selector="reason=Unhealthy")

POD_METRICS = Kind("PodMetrics", "metrics.k8s.io/v1beta1", "pods", Object)
CUSTOM_METRICS = Kind("MetricValue", "custom.metrics.k8s.io/v1beta2", "*", Object)
EVENT = Kind("Event", "v1", "events", Object)
CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions", Object, False)

WORKLOADS: tuple[Kind[Any], ...] = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, CONTROLLER, JOB)
# All that bears on scheduling.
SCHEDULING: tuple[Kind[Any], ...] = (
    *(NODE, NAMESPACE, SERVICE, LIMIT_RANGE, RESOURCE_QUOTA, PRIORITY_CLASS, RUNTIME_CLASS, BUDGET),
    *(CLAIM, VOLUME, STORAGE_CLASS, CSI_NODE, CSI_DRIVER, CSI_CAPACITY, ATTACHMENT),
    *WORKLOADS,
    POD,
)

# The lists of a simulator snapshot, in the order in which they load. kube-scheduler-simulator has seven of them.
IN_SNAPSHOT: dict[str, Kind[Any]] = {
    "namespaces": NAMESPACE,
    "priorityClasses": PRIORITY_CLASS,
    "runtimeClasses": RUNTIME_CLASS,
    "limitRanges": LIMIT_RANGE,
    "resourceQuotas": RESOURCE_QUOTA,
    "storageClasses": STORAGE_CLASS,
    "csiDrivers": CSI_DRIVER,
    "csiStorageCapacities": CSI_CAPACITY,
    "pvcs": CLAIM,
    "nodes": NODE,
    "csiNodes": CSI_NODE,
    "pvs": VOLUME,
    "volumeAttachments": ATTACHMENT,
    "services": SERVICE,
    "podDisruptionBudgets": BUDGET,
    "deployments": DEPLOYMENT,
    "replicaSets": REPLICA_SET,
    "statefulSets": STATEFUL_SET,
    "daemonSets": DAEMON_SET,
    "replicationControllers": CONTROLLER,
    "pods": POD,
}

# The seven kinds of the simulator's watch, each with the parameter that resumes it.
WATCHABLE: dict[Kind[Any], str] = {
    NAMESPACE: "namespaceLastResourceVersion",
    PRIORITY_CLASS: "pcsLastResourceVersion",
    STORAGE_CLASS: "scsLastResourceVersion",
    VOLUME: "pvsLastResourceVersion",
    CLAIM: "pvcsLastResourceVersion",
    NODE: "nodesLastResourceVersion",
    POD: "podsLastResourceVersion",
}
