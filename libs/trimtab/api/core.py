"""The kinds of the core group, other than pods."""

from msgspec import field

from trimtab.api.meta import Condition, Model, Object
from trimtab.api.placement import Taint
from trimtab.api.size import ResourceList


class Image(Model, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeAddress(Model, frozen=True):
    type: str
    address: str


class NodeStatus(Model, frozen=True):
    allocatable: ResourceList = {}
    capacity: ResourceList = {}
    images: tuple[Image, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    conditions: tuple[Condition, ...] = ()


class NodeSpec(Model, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Node(Object, frozen=True):
    status: NodeStatus = field(default_factory=NodeStatus)
    spec: NodeSpec = NodeSpec()


class ServicePort(Model, frozen=True):
    port: int
    protocol: str = "TCP"
    node_port: int = 0
    name: str = ""


class ServiceSpec(Model, frozen=True):
    selector: dict[str, str] = {}
    type: str = "ClusterIP"
    ports: tuple[ServicePort, ...] = ()
    publish_not_ready_addresses: bool = False


class LoadBalancerIngress(Model, frozen=True):
    ip: str = ""
    hostname: str = ""


class LoadBalancerStatus(Model, frozen=True):
    ingress: tuple[LoadBalancerIngress, ...] = ()


class ServiceStatus(Model, frozen=True):
    load_balancer: LoadBalancerStatus = LoadBalancerStatus()


class Service(Object, frozen=True):
    spec: ServiceSpec = field(default_factory=ServiceSpec)
    status: ServiceStatus = ServiceStatus()

    def selects(self, labels: dict[str, str]) -> bool:
        """A Service with no selector has no pods."""
        return bool(self.spec.selector) and self.spec.selector.items() <= labels.items()


class LimitRangeItem(Model, frozen=True):
    type: str
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(Model, frozen=True):
    limits: tuple[LimitRangeItem, ...] | None = None


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class ScopeRequirement(Model, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Model, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(Model, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuotaStatus(Model, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    spec: ResourceQuotaSpec = field(default_factory=ResourceQuotaSpec)
    status: ResourceQuotaStatus = field(default_factory=ResourceQuotaStatus)
