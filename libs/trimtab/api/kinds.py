"""Each kind that trimtab reads or writes, bound to its type and its place in the API."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from trimtab.api.autoscaling import HorizontalPodAutoscaler, VerticalPodAutoscaler
from trimtab.api.core import LimitRange, Node, ResourceQuota, Service
from trimtab.api.meta import Object, OwnerReference
from trimtab.api.pod import Pod
from trimtab.api.sla import PodScale, ServiceLevelAgreement

T = TypeVar("T", bound=Object)


@dataclass(frozen=True, eq=False)
class Kind(Generic[T]):
    name: str
    api_version: str
    plural: str
    type: type[T]
    namespaced: bool = True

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

POD = Kind("Pod", "v1", "pods", Pod)
NODE = Kind("Node", "v1", "nodes", Node, namespaced=False)
SERVICE = Kind("Service", "v1", "services", Service)
LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges", LimitRange)
RESOURCE_QUOTA = Kind("ResourceQuota", "v1", "resourcequotas", ResourceQuota)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", Object)
HPA = Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", HorizontalPodAutoscaler)
VPA = Kind("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers", VerticalPodAutoscaler)
SLA = Kind("ServiceLevelAgreement", _KOSMOS, "servicelevelagreements", ServiceLevelAgreement)
POD_SCALE = Kind("PodScale", _KOSMOS, "podscales", PodScale)

POD_METRICS = Kind("PodMetrics", "metrics.k8s.io/v1beta1", "pods", Object)
CUSTOM_METRICS = Kind("MetricValue", "custom.metrics.k8s.io/v1beta2", "*", Object)
EVENT = Kind("Event", "v1", "events", Object)
CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions", Object, False)

WATCHED = (POD, NODE, SERVICE, LIMIT_RANGE, RESOURCE_QUOTA, REPLICA_SET, HPA, VPA, SLA, POD_SCALE)
