"""A cluster as it was read. Questions work on forks of its state, so it can be asked any number of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from trimtab.api.core import ResourceQuota
from trimtab.api.meta import Key
from trimtab.api.workloads import ReplicaSet
from trimtab.scheduling.inputs.admission import Admission
from trimtab.scheduling.inputs.workloads import Mould
from trimtab.scheduling.profile import Profile
from trimtab.scheduling.scheduler import Scheduler
from trimtab.scheduling.shape import ShapedPod
from trimtab.scheduling.state import State


@dataclass(repr=False)
class Cluster:
    """Only `warnings` is public: what was ignored or doubtful in the input."""

    state: State
    profiles: Mapping[str, Profile]
    admission: Admission
    revisions: Mapping[Key, list[ReplicaSet]]  # of each Deployment
    quotas: Mapping[Key, ResourceQuota]
    pending: list[ShapedPod] = field(default_factory=list)
    daemons: list[Mould] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    checkpoint: Callable[[], None] | None = None  # called before each attempt; it may wait, or raise to give up

    def scheduler(self, fork: State, seed: int, *, provisions: bool = True) -> Scheduler:
        fork.provisions = provisions
        return Scheduler(fork, self.profiles, seed, self.checkpoint)
