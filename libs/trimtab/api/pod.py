"""Pods, and the state of their in-place resize."""

from collections.abc import Callable
from datetime import datetime
from enum import Enum

from msgspec import field
from msgspec.structs import replace

from trimtab.api.meta import Condition, Model, Object, Time, find_condition
from trimtab.api.placement import NodeAffinity, SpreadConstraint, Toleration
from trimtab.api.selector import LabelSelector
from trimtab.api.size import RESOURCES, Amount, Requirements, Resource, ResourceList, Size, amount_of
from trimtab.api.storage import Named, Volume

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

_LONGEST_ANSWER = 250  # characters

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


class ProbeRequest(Model, frozen=True):
    path: str = "/"


class ContainerProbe(Model, frozen=True):
    """Enough to tell its requests from real ones. Its headers and commands are not read."""

    http_get: ProbeRequest | None = None
    period_seconds: int = 10


class Container(Model, frozen=True):
    name: str
    image: str = ""
    resources: Requirements = field(default_factory=Requirements)
    resize_policy: tuple[ResizePolicy, ...] = ()
    restart_policy: str = ""
    ports: tuple[ContainerPort, ...] = ()
    startup_probe: ContainerProbe | None = None
    liveness_probe: ContainerProbe | None = None
    readiness_probe: ContainerProbe | None = None

    @property
    def probes(self) -> list[ContainerProbe]:
        return [probe for probe in (self.startup_probe, self.liveness_probe, self.readiness_probe) if probe]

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
    # These two are of the pod as a whole, and are reported only where pod-level resources can be resized.
    resources: Requirements | None = None
    allocated_resources: ResourceList = {}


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
        """The size in force. Only a running container has one: a resize before that can keep it from starting.

        Once the kubelet has finished, that is the spec's, whatever the status says. An NRI plugin may adjust what the
        runtime reports, and with no CFS quota the status keeps the container's first CPU limit.
        """
        status, container = self.container_status(name), self.container(name)
        if container is None or status is None or not status.state.running or status.resources is None:
            return None
        asked, reported = container.resources.size, status.resources.size
        if reported == asked:
            return asked
        is_observed = not 0 < self.status.observed_generation < self.metadata.generation  # 1.33 does not report it
        if is_observed and self.is_allocated(container) and not self._has_resize_condition:
            return asked
        return Size(*(self._last_applied(container, status, reported[each], each) for each in RESOURCES))

    def _last_applied(self, container: Container, status: ContainerStatus, shown: Amount, resource: Resource) -> Amount:
        """During a resize: what the status shows, made into an amount that the spec can have had."""
        asked, is_applying = container.resources.size, self.condition("PodResizeInProgress") is not None
        request = shown.request if is_applying else amount_of(status.allocated_resources, resource, shown.request)
        limit = shown.limit if asked[resource].limit else 0
        if self.status.qos_class == "Guaranteed" and asked.guaranteed:
            # No cgroup holds a memory request, so the status may show the new one before its limit is applied.
            both = limit if is_applying and resource == "memory" and limit else request
            return Amount(both, both)
        return Amount(request, max(asked[resource].limit, request) if 0 < limit < request else limit)

    def is_allocated(self, container: Container) -> bool:
        """Whether the kubelet has admitted the requests in the container's spec."""
        status = self.container_status(container.name)
        if status is None or status.resources is None:
            return False
        allocated, asked = status.allocated_resources or status.resources.requests, container.resources.requests
        return all(amount_of(allocated, each) == amount_of(asked, each) for each in RESOURCES)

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

    @property
    def kubelet_answer(self) -> str:
        """Why the kubelet does not apply the pod's last resize; empty if it has not refused."""
        verdict = self.verdict("PodResizePending") or self.verdict("PodResizeInProgress")
        if verdict is None or not verdict.reason:
            return ""
        return f"the kubelet answers {verdict.reason}: {verdict.message[:_LONGEST_ANSWER]}".removesuffix(": ")

    @property
    def _has_resize_condition(self) -> bool:
        return any(each.type in ("PodResizePending", "PodResizeInProgress") for each in self.status.conditions)

    def resize_state(self, container: Container) -> ResizeState:
        if pending := self.verdict("PodResizePending"):
            return ResizeState.INFEASIBLE if pending.reason == "Infeasible" else ResizeState.DEFERRED
        if (progress := self.verdict("PodResizeInProgress")) and progress.reason == "Error":
            return ResizeState.FAILED
        if self.is_stopped(container.name):  # there is nothing to apply it to
            return ResizeState.DONE
        if self._has_resize_condition or self.applied_size(container.name) != container.resources.size:
            return ResizeState.IN_FLIGHT
        return ResizeState.DONE

    def resized(self, name: str, size: Size) -> "Pod":
        """This pod as the API server would store it after a resize of one container. Pod-level resources follow."""

        def resize(container: Container) -> Container:
            return replace(container, resources=container.resources.at(size)) if container.name == name else container

        spec = replace(
            self.spec,
            containers=tuple(map(resize, self.spec.containers)),
            init_containers=tuple(map(resize, self.spec.init_containers)),
        )
        after = replace(self, spec=spec)
        if whole := self.spec.resources:
            return replace(after, spec=replace(spec, resources=whole.at(_pod_level_size(whole.size, self, after))))
        return after


def pod_total(pod: Pod, of: Callable[[Container], int]) -> int:
    """The larger of what runs together for the pod's life, and the peak while it initialises."""
    sidecars = peak = 0
    for container in pod.spec.init_containers:
        if container.is_sidecar:
            sidecars += of(container)
        else:
            peak = max(peak, sidecars + of(container))
    return max(sum(map(of, pod.spec.containers)) + sidecars, peak)


def containers_amount(pod: Pod, resource: str) -> Amount:
    """What the requests and the limits of its containers add up to."""
    request = pod_total(pod, lambda container: container.resources.amount(resource).request)
    return Amount(request, pod_total(pod, lambda container: container.resources.amount(resource).limit))


def _pod_level_size(whole: Size, before: Pod, after: Pod) -> Size:
    """Each value moves by as much as the containers' total, so what they share stays. So does the QoS class."""

    def moved(resource: Resource) -> Amount:
        now, old, new = whole[resource], containers_amount(before, resource), containers_amount(after, resource)
        request = now.request and now.request + new.request - old.request
        if whole.guaranteed:
            return Amount(request, request)
        limits = (container.resources.amount(resource).limit for container in after.all_containers)
        return Amount(request, now.limit and max(now.limit + new.limit - old.limit, request, *limits))

    size = Size(*map(moved, RESOURCES))
    if size.guaranteed and not whole.guaranteed:
        return Size(Amount(size.cpu.request, size.cpu.limit + 1), size.memory)
    return size
