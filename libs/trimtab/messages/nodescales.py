"""One node's managed containers, on their way from recommender to contention to resizer."""

import math
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from trimtab.api import size_requests
from trimtab.api.ceilings import CEILING
from trimtab.api.meta import Key, Model, Time
from trimtab.api.pod import ContainerId, Pod
from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import Rollback
from trimtab.messages.samples import Figure, Sample, Usage
from trimtab.messages.subject import Stream, Subject

VOID_AFTER_PERIODS = 3

Units = Annotated[int, Meta(ge=0, le=2**62)]


class Binding(StrEnum):
    """The rule that decided a pod's size. They are listed from the most to the least in need of attention."""

    RESIZE_STUCK = "ResizeStuck"
    RESIZE_REFUSED = "ResizeRefused"
    NODE_FULL = "NodeFull"
    CEILING = CEILING
    QUOTA = "Quota"
    LIMIT_RANGE = "LimitRange"
    CONTAINER_LIMIT = "ContainerLimit"
    MAX_RESOURCES = "MaxResources"
    UNHEALTHY = "Unhealthy"
    THREAD_BOUND = "ThreadBound"
    NOT_CPU_BOUND = "NotCPUBound"
    ERRORS = "Errors"
    NO_SAMPLES = "NoSamples"
    RESIZING = "Resizing"
    ROLLED_BACK = "RolledBack"
    THROTTLED = "Throttled"
    NODE_BUSY = "NodeBusy"
    STARTING = "Starting"
    LEARNING = "Learning"
    OPEN_REQUESTS = "OpenRequests"
    REBALANCING = "Rebalancing"
    ROLLOUT = "Rollout"
    CROWDED = "Crowded"
    SUDDEN_DROP = "SuddenDrop"
    LULL = "Lull"
    RECENT_PEAK = "RecentPeak"
    GROW_ONLY = "GrowOnly"
    TARGET = "Target"
    BACKGROUND = "Background"
    BURSTS = "Bursts"
    IDLE = "Idle"
    FLOOR = "Floor"
    MIN_RESOURCES = "MinResources"
    OVERRIDE = "Override"
    STANDBY = "Standby"

    @classmethod
    def asked_of(cls, pod: Pod) -> "Binding":
        """Which annotation decides the size of a pod that has one."""
        return cls.STANDBY if size_requests.STANDBY in pod.metadata.annotations else cls.OVERRIDE


class Symptom(StrEnum):
    """How harm showed."""

    RESTART = "Restart"
    OOM_KILL = "OOMKill"
    LOST_READINESS = "LostReadiness"
    FAILED_PROBE = "FailedProbe"
    STALL = "Stall"
    MISSED_TARGET = "MissedTarget"


class Entry(Model, frozen=True):
    """One container's step. CPU is in millicores and memory in bytes."""

    namespace: str
    pod: str
    uid: str
    container: str
    sla: str
    applied: Annotated[Size, Meta(description="The size in force when this was computed.")]
    requested: Annotated[Size, Meta(description="The size in the pod's spec at that time.")]
    desired: Annotated[Units, Meta(description="The control law's CPU request.")]
    capped: Annotated[Size, Meta(description="The desired size within bounds, LimitRanges and quotas.")]
    floor: Annotated[Units, Meta(description="The CPU request that its floors, SLA and LimitRanges ask for at least.")]
    binding: Annotated[str, Meta(description="The rule that decided the size, such as Target or NodeFull.")]
    cause: Annotated[str, Meta(description="What lies behind a binding such as NoSamples or ResizeRefused.")] = ""
    held: Annotated[bool, Meta(description="Too little is known to let contention take CPU away.")] = False
    preview: Annotated[bool, Meta(description="For reports only; the resizer skips it.")] = False
    urgency: Annotated[Figure, Meta(description="Response time over target. Above 1 the target is missed.")] = 0.0
    limit_ratio: Annotated[Figure, Meta(description="CPU limit over request; 0 leaves the limit alone.")] = 0.0
    memory_note: Annotated[str, Meta(description="Why memory stays outside the SLA's bounds.")] = ""
    sample: Sample | None = None
    usage: Usage | None = None
    granted: Annotated[Size, Meta(description="The capped size after contention.")] | None = None
    shortfall: Annotated[Units, Meta(description="CPU that is wanted and that the node has no room for.")] = 0
    demand: Annotated[Units, Meta(description="The work that reaches its Service, done or not.")] | None = None
    reserve: Annotated[Units, Meta(description="The CPU that it needs beyond its work to meet the target.")] = 0
    cost: Annotated[Figure, Meta(description="The CPU seconds that a request is taken to cost.")] = 0.0
    most: Annotated[Units, Meta(description="The CPU request that its own bounds let it grow to.")] | None = None
    room: Annotated[Units, Meta(description="The same, with what its node has free.")] = 0
    least: Annotated[Units, Meta(description="The part of the floor that the API server insists on.")] = 0
    template: Annotated[Units, Meta(description="The CPU request in its pod template, if that is known.")] = 0
    least_limit: Annotated[Units, Meta(description="The CPU limit that stays, however low the request.")] = 0
    rollback: Annotated[Rollback, Meta(description="The last one, for an hour.")] | None = None
    workload: Annotated[str, Meta(description="The name of its workload's WorkloadSize.")] = ""
    shares_pod: Annotated[bool, Meta(description="Another container of its pod is governed too.")] = False
    counted_by: Annotated[str, Meta(description="The SLA that speaks for the replica count, if it is another.")] = ""
    kept_free: Annotated[Size, Meta(description="What its growth must leave of a quota, for a rollout.")] = Size()

    @property
    def key(self) -> Key:
        """Its pod's."""
        return Key(self.namespace, self.pod)

    @property
    def id(self) -> ContainerId:
        return self.uid, self.container

    @property
    def part(self) -> str:
        """The container's name where it has to be told from others of its pod. Empty, it stands for the whole pod."""
        return self.container if self.shares_pod else ""

    @property
    def is_blocked(self) -> bool:
        """Whether it is the API server or the kubelet that keeps its CPU as it is."""
        return self.binding in (Binding.RESIZE_STUCK, Binding.RESIZE_REFUSED)

    def describes(self, pod: Pod) -> bool:
        """False once the pod is another pod or has another size, so that a stored entry is never replayed."""
        container, in_force = pod.container(self.container), pod.present_size(self.container)
        # Its node may not report sizes, or only the pod as a whole has one.
        unsized = in_force is None or not in_force.cpu.request
        return (
            container is not None
            and pod.running
            and pod.metadata.uid == self.uid
            and container.resources.size == self.requested
            and (in_force == self.applied or (unsized and self.preview))
        )

    def cpu_at(self, request: int) -> Amount:
        """The capped CPU, scaled down to this request."""
        if request == self.applied.cpu.request != self.capped.cpu.request:
            return self.applied.cpu
        if request == self.capped.cpu.request or not self.limit_ratio:
            return Amount(request, self.capped.cpu.limit)
        limit = max(math.ceil(request * self.limit_ratio), self.least_limit)
        return Amount(request, min(limit, self.capped.cpu.limit))


class Request(Model, frozen=True):
    """Contention's answer to a pod whose annotations ask for sizes that it does not have."""

    namespace: str
    pod: str
    uid: str
    sizes: Annotated[dict[str, Size], Meta(description="By container. They are granted together or not at all.")] = {}
    refusal: Annotated[str, Meta(description="Why they are not granted.")] = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.pod)


class Pool(Model, frozen=True):
    """The CPU that contention could share out, in millicores."""

    cpu: Units
    wanted: Units
    problem: Annotated[str, Meta(description="Set if the node is overcommitted or cannot meet its minimums.")] = ""


class NodeScales(Model, frozen=True):
    """The whole state of one node. It replaces the node's previous message."""

    node: str
    computed_at: Time
    period: Annotated[float, Meta(gt=0, le=3600, description="Seconds. The message is void after three.")]
    entries: tuple[Entry, ...] = ()
    pool: Pool | None = None
    requests: tuple[Request, ...] = ()

    def refusal_of(self, pod: Pod) -> str:
        return next((request.refusal for request in self.requests if request.uid == pod.metadata.uid), "")

    def is_void(self, now: datetime) -> bool:
        return abs((now - self.computed_at).total_seconds()) > VOID_AFTER_PERIODS * self.period


# The age limit only clears away nodes that are gone.
PROPOSED = Subject(
    "nodescales.proposed",
    ("node",),
    NodeScales,
    Stream("trimtab-proposed", ("nodescales.proposed",), max_age=600),
    "The sizes that the recommender wants for one node's pods.",
)
GRANTED = Subject(
    "nodescales.granted",
    ("node",),
    NodeScales,
    Stream("trimtab-granted", ("nodescales.granted",), max_age=600),
    "Those sizes, fitted into the room that the node has.",
)
