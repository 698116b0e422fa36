"""What is remembered from one step to the next."""

import math
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api.size import Size
from trimtab.api.workload_size import Floor, Learned
from trimtab.capacity.in_flight import HeldConnections
from trimtab.sizing.decision import Decision, LawState
from trimtab.sizing.harm import Incident, Shrink
from trimtab.sizing.history import History
from trimtab.sizing.kernel import KernelCpu
from trimtab.sizing.kernel_memory import KernelMemory
from trimtab.sizing.lull import Lull
from trimtab.sizing.peak import Peak
from trimtab.sizing.pressure import Pressure
from trimtab.sizing.recent_use import RecentUse
from trimtab.sizing.threads import ThreadLimit
from trimtab.sizing.timeline import Timeline


@dataclass
class WorkloadState:
    """What the pods of one workload share, for one container. All but the laws' state is stored."""

    holds: Learned = field(default_factory=Learned)  # without the peaks
    need: Peak = field(default_factory=Peak)  # the millicores of one pod
    working_set: Peak = field(default_factory=Peak)
    law_states: dict[tuple[str, str], LawState] = field(default_factory=dict)  # by law and source, for a pod that joins


@dataclass
class PodState:
    workload: WorkloadState = field(default_factory=WorkloadState)
    first_size: Size | None = None  # as seen before any resize, or as stored; it outlasts an update in place
    is_new: bool = True  # it has had no step yet
    template: Size = field(default_factory=Size)  # the first size stands in for what the template does not give
    cpu: int = 0  # in force at the last step
    proposed: int = 0  # by the last step

    # The law's
    history: History = field(default_factory=History)
    held_connections: HeldConnections = field(default_factory=HeldConnections)
    learned: LawState | None = None
    decision: Decision | None = None  # it stands until there is a newer sample
    is_joining: bool = False  # its samples still reach back to before it was ready and warm
    has_joined: bool = False  # we saw it do so, and did not find it running

    # The guards'
    size_on_target: int = 0  # when it last met its target, or was first seen
    peers: int = 0
    thinned_at: float = -math.inf  # when a good part of its peers last left
    threads: ThreadLimit = field(default_factory=ThreadLimit)
    back_since: float = -math.inf  # when it last saw a load that had vanished come back
    lull: Lull = field(default_factory=Lull)
    up_since: datetime | None = None  # when it first became ready after its last start
    use: RecentUse = field(default_factory=RecentUse)
    sees_throttling: bool = False
    limits: Timeline = field(default_factory=Timeline)
    pressure: Pressure | None = None
    throttled: Floor | None = None  # above a limit that throttled it
    kernel: KernelCpu = field(default_factory=KernelCpu)

    # The safety net's
    shrink: Shrink | None = None
    failed_at: float = -math.inf  # the newest failure that has been looked at
    suspected: Incident | None = None
    restored: int = 0
    restored_until: float = -math.inf

    # Memory
    working_set: Peak = field(default_factory=Peak)
    oom_killed_at: datetime | None = None
    oom_limit: int = 0  # under which it was lately killed
    kernel_memory: KernelMemory = field(default_factory=KernelMemory)

    @property
    def has_stalled(self) -> bool:
        """Whether a node agent has lately shown it to be short of something."""
        return bool(self.kernel.is_stalling or self.kernel.limit or self.kernel.request or self.kernel_memory.ahead)

    def forget_samples(self) -> None:
        """For when one could not be decided on. What guards the pod stays."""
        self.history, self.held_connections = History(), HeldConnections()
        self.learned = self.decision = self.pressure = None
        self.lull, self.threads, self.use = Lull(), ThreadLimit(), RecentUse()
        self.kernel, self.kernel_memory = KernelCpu(), KernelMemory()
        self.workload.law_states.clear()
