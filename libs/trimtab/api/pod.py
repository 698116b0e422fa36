"""Pods, and the state of their in-place resize."""

from datetime import datetime
from enum import Enum

from msgspec import field
from msgspec.structs import replace

from trimtab.api.meta import Condition, Model, Object, Time, find_condition
from trimtab.api.placement import NodeAffinity, SpreadConstraint, Toleration
from trimtab.api.selector import LabelSelector
from trimtab.api.size import Requirements, ResourceList, Size
from trimtab.api.storage import Named, Volume

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

ContainerId = tuple[str, str]  # its pod's UID, and its name


class ResizePolicy(Model, frozen=True):
    resource_name: str
    restart_policy: str


class ContainerPort(Model, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"
    name: str = ""


class Container(Model, frozen=True):
    name: str
    image: str = ""
    resources: Requirements = field(default_factory=Requirements)
    resize_policy: tuple[ResizePolicy, ...] = ()
    restart_policy: str = ""
    ports: tuple[ContainerPort, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Whether this init container keeps running beside the others."""
        return self.restart_policy == "Always"

    def restarts_on_resize(self, resource: str) -> bool:
        return ResizePolicy(resource, "RestartContainer") in self.resize_policy


class Running(Model, frozen=True):
    started_at: Time | None = None


class Waiting(Model, frozen=True):
    reason: str = ""
    message: str = ""


class Terminated(Model, frozen=True):
    """Without its message, which can be the end of the container's log."""

    exit_code: int
    reason: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Model, frozen=True):
    running: Running | None = None
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Model, frozen=True):
    name: str
    image: str = ""
    restart_count: int = 0
    state: ContainerState = ContainerState()
    allocated_resources: ResourceList = {}
    resources: Requirements | None = None
    ready: bool = False
    started: bool = False
    image_id: str = field(default="", name="imageID")
    container_id: str = field(default="", name="containerID")
    last_state: ContainerState = ContainerState()


class ReadinessGate(Model, frozen=True):
    condition_type: str


class OperatingSystem(Model, frozen=True):
    name: str


class AffinityTerm(Model, frozen=True):
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    label_selector: LabelSelector | None = None
    topology_key: str = ""
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedAffinityTerm(Model, frozen=True):
    pod_affinity_term: AffinityTerm
    weight: int = 0


class PodAffinity(Model, frozen=True):
    required: tuple[AffinityTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[WeightedAffinityTerm, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Model, frozen=True):
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()
    node_affinity: NodeAffinity = NodeAffinity()


class PodSpec(Model, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_name: str = ""
    overhead: ResourceList = {}
    resources: Requirements | None = None
    priority: int = 0
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    affinity: Affinity = Affinity()
    readiness_gates: tuple[ReadinessGate, ...] = ()
    os: OperatingSystem | None = None
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Named, ...] = ()
    preemption_policy: str = "PreemptLowerPriority"
    runtime_class_name: str = ""
    host_network: bool = False
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Named, ...] = ()


class ProbedCondition(Condition, frozen=True):
    """One aspect of an object's state, and when it was looked at."""

    status: str  # a GameServer repeats its pod's, whatever they are
    last_probe_time: Time | None = None


class PodAddress(Model, frozen=True):
    ip: str = ""


class PodStatus(Model, frozen=True):
    phase: str = ""
    qos_class: str = ""
    pod_ip: str = field(default="", name="podIP")
    observed_generation: int = 0
    conditions: tuple[ProbedCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    start_time: Time | None = None
    nominated_node_name: str = ""
    reason: str = ""
    message: str = ""
    host_ip: str = field(default="", name="hostIP")
    pod_ips: tuple[PodAddress, ...] = field(default=(), name="podIPs")


class ResizeState(Enum):
    DONE = "Done"
    IN_FLIGHT = "InFlight"
    DEFERRED = "Deferred"
    INFEASIBLE = "Infeasible"
    FAILED = "Failed"  # such as a memory limit under the usage; it blocks every later change too

    @property
    def refused(self) -> bool:
        return self in (ResizeState.DEFERRED, ResizeState.INFEASIBLE, ResizeState.FAILED)


class Pod(Object, frozen=True):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def running(self) -> bool:
        """Bound, started and not being deleted."""
        started = bool(self.spec.node_name) and self.status.phase == "Running"
        return started and self.metadata.deletion_timestamp is None

    @property
    def ready_since(self) -> datetime | None:
        ready = find_condition(self.status.conditions, "Ready")
        if ready is None or ready.status != "True":
            return None
        return ready.last_transition_time or self.metadata.creation_timestamp

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.spec.containers + self.spec.init_containers

    def condition(self, type_: str) -> ProbedCondition | None:
        return next((condition for condition in self.status.conditions if condition.type == type_), None)

    def container(self, name: str) -> Container | None:
        for container in self.spec.containers + self.spec.init_containers:
            if container.name == name:
                return container
        return None

    def container_status(self, name: str) -> ContainerStatus | None:
        for status in self.status.container_statuses + self.status.init_container_statuses:
            if status.name == name:
                return status
        return None

    def applied_size(self, name: str) -> Size | None:
        """The size in force. Only a running container has one: a resize before that can keep it from starting."""
        status = self.container_status(name)
        return status.resources.size if status and status.state.running and status.resources is not None else None

    def is_stopped(self, name: str) -> bool:
        """Whether the container has run, and waits to be started again."""
        status = self.container_status(name)
        if status is None or status.state.running:
            return False
        return bool(status.state.terminated or status.last_state.terminated)

    def present_size(self, name: str) -> Size | None:
        """The size in force or, for a stopped container, the one that it will start with."""
        container = self.container(name) if self.is_stopped(name) else None
        return container.resources.size if container else self.applied_size(name)

    def verdict(self, type_: str) -> Condition | None:
        """The kubelet's condition, unless it is about an earlier generation and so about another request."""
        found = find_condition(self.status.conditions, type_)
        return found if found and found.observed_generation in (0, self.metadata.generation) else None

    def resize_state(self, container: Container) -> ResizeState:
        if pending := self.verdict("PodResizePending"):
            return ResizeState.INFEASIBLE if pending.reason == "Infeasible" else ResizeState.DEFERRED
        if (progress := self.verdict("PodResizeInProgress")) and progress.reason == "Error":
            return ResizeState.FAILED
        if self.is_stopped(container.name):  # there is nothing to apply it to
            return ResizeState.DONE
        unsettled = any(each.type in ("PodResizePending", "PodResizeInProgress") for each in self.status.conditions)
        if unsettled or self.applied_size(container.name) != container.resources.size:
            return ResizeState.IN_FLIGHT
        return ResizeState.DONE

    def resized(self, name: str, size: Size) -> "Pod":
        """This pod as the API server would store it after a resize of one container."""

        def resize(container: Container) -> Container:
            if container.name != name:
                return container
            old = container.resources
            changes = old.changes_to(size)
            new = Requirements(old.requests | changes.requests, old.limits | changes.limits)
            return replace(container, resources=new)

        spec = replace(
            self.spec,
            containers=tuple(map(resize, self.spec.containers)),
            init_containers=tuple(map(resize, self.spec.init_containers)),
        )
        return replace(self, spec=spec)
