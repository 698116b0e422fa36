"""What is remembered from one step to the next."""

from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api.size import Size
from trimtab.sizing.decision import Decision, LawState
from trimtab.sizing.history import History
from trimtab.sizing.peak import Peak
from trimtab.sizing.threads import ThreadLimit


@dataclass
class WorkloadState:
    """What the pods behind one Service share."""

    learned: LawState | None = None  # of their load, for a pod that joins them


@dataclass
class PodState:
    workload: WorkloadState = field(default_factory=WorkloadState)
    first_size: Size | None = None
    history: History = field(default_factory=History)
    learned: LawState | None = None
    decision: Decision | None = None  # it stands until there is a newer sample
    proposed: int = 0  # the millicores of the last step
    is_joining: bool = False  # its samples still reach back to before it was ready and warm
    has_joined: bool = False  # we saw it do so, and did not find it running
    peers: int = 0
    thinned_at: float = -float("inf")  # when a good part of its peers last left
    threads: ThreadLimit = field(default_factory=ThreadLimit)
    need: Peak = field(default_factory=Peak)  # in cores
    working_set: Peak = field(default_factory=Peak)
    oom_killed_at: datetime | None = None
    oom_limit: int = 0  # under which it was lately killed
