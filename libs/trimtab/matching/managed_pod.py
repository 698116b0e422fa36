"""A pod as the SLA of one of its containers sees it."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from trimtab.api import pod_health, size_requests
from trimtab.api.core import Service
from trimtab.api.kinds import POD
from trimtab.api.meta import Key, OwnerReference
from trimtab.api.obstacles import Obstacle
from trimtab.api.pause import ActivePause, stops
from trimtab.api.pod import Container, ContainerId, Pod, ResizeState
from trimtab.api.size import Resource, Size
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.api.workload_size import workload_size_key
from trimtab.capacity.cohort import revision_of
from trimtab.matching.ownership import count_owner
from trimtab.messages.agents import Endpoint
from trimtab.metrics.endpoints import endpoint_of, page_of
from trimtab.sizing.observation import ContainerFacts
from trimtab.sizing.policy import Policy

_LONGEST_ID = 128
_FIRST_REQUEST = 100  # millicores, for a container with no request and an SLA with no default


@dataclass(frozen=True)
class ManagedPod:
    """One started container of a running pod. It lasts until the pod changes, so it is worth caching on."""

    pod: Pod
    container: Container
    applied: Size
    sla: ServiceLevelAgreement
    service: Service
    policy: Policy
    rivals: dict[Resource, str]  # another autoscaler that governs this resource
    obstacle: Obstacle | None = None  # it cannot be resized, and is measured only for the count
    template: Size = field(default_factory=Size)  # nothing, if its owner's kind is not one that we watch
    pause: ActivePause | None = None
    domain: str = ""  # its node or zone, if the loss of one is to be survived
    owner: OwnerReference | None = None  # at the top of its controllers
    other_slas: tuple[ServiceLevelAgreement, ...] = ()  # that have won the pod's other containers

    @cached_property
    def key(self) -> Key:
        return self.pod.key

    @cached_property
    def id(self) -> ContainerId:
        return self.pod.metadata.uid, self.container.name

    @cached_property
    def runtime_id(self) -> str:
        """What its cgroup is named after. Empty if its pod's status has none."""
        status = self.pod.container_status(self.container.name)
        return status.container_id.rpartition("://")[2][:_LONGEST_ID] if status else ""

    @cached_property
    def endpoint(self) -> Endpoint | None:
        """None if its source is not the pod itself. Raises BadTargetError."""
        policy = self.policy
        page = page_of(self.pod, policy.scrape, policy.target, policy.percentile) if policy.scrape else None
        return endpoint_of(self.pod, policy.source, policy.port, page)

    @cached_property
    def count_owner(self) -> ServiceLevelAgreement:
        return count_owner((self.sla, *self.other_slas))

    @cached_property
    def requested(self) -> Size:
        return self.container.resources.size

    @cached_property
    def ready_since(self) -> datetime | None:
        return self.pod.ready_since

    @cached_property
    def resize_state(self) -> ResizeState:
        """The kubelet reports on the pod as a whole. What it says of another container's resize is not about this."""
        if self.other_slas and self.requested == self.applied:
            return ResizeState.DONE
        return self.pod.resize_state(self.container)

    @cached_property
    def in_flight(self) -> bool:
        return not self.obstacle and self.resize_state is ResizeState.IN_FLIGHT

    @cached_property
    def present_cpu(self) -> int:
        return self.applied.cpu.request or self.policy.cpu.default or _FIRST_REQUEST

    @cached_property
    def workload(self) -> OwnerReference:
        """A pod with no controller is its own."""
        return self.owner or POD.reference(self.pod)

    @cached_property
    def workload_size_key(self) -> Key:
        return workload_size_key(self.key.namespace, self.workload)

    @cached_property
    def preview(self) -> bool:
        return self.policy.preview or "cpu" in self.rivals or self.obstacle is not None or stops(self.pause)

    @cached_property
    def facts(self) -> ContainerFacts:
        status = self.pod.container_status(self.container.name)
        ended = pod_health.last_end(status) if status else None
        return ContainerFacts(
            size=self.applied,
            cpu=self.present_cpu,
            ready_since=self.ready_since,
            template=self.template,
            revision=revision_of(self.pod),
            was_resized=self.pod.metadata.generation > 1,
            is_resizing=self.in_flight,
            is_preview=self.preview,
            is_paused=self.pause is not None,
            domain=self.domain,
            is_guaranteed=self.pod.status.qos_class == "Guaranteed",
            is_pinned="cpu" in size_requests.pinned(self.pod, self.container.name),
            is_down=pod_health.is_down(self.pod),
            ended_at=ended.finished_at if ended else None,
            was_oom_killed=ended is not None and ended.reason == "OOMKilled",
            lost_readiness_at=pod_health.lost_readiness_at(self.pod),
        )


@dataclass
class Coverage:
    """What became of its container in each running pod that one SLA matches."""

    services: int = 0
    managed_pods: list[ManagedPod] = field(default_factory=list)
    blocked: list[tuple[Pod, Obstacle]] = field(default_factory=list)
    lost_to: set[str] = field(default_factory=set)  # older SLAs for the same container
    labels_lost_to: dict[str, str] = field(default_factory=dict)  # the older SLA that each Service's label is for
    pause: ActivePause | None = None  # on the SLA itself
    selecting: bool = True  # whether any of its Services has a selector

    @property
    def pods(self) -> list[Pod]:
        """Each of them once, whether or not it can be resized."""
        return [
            *(managed.pod for managed in self.managed_pods if not managed.obstacle),
            *(pod for pod, _ in self.blocked),
        ]
