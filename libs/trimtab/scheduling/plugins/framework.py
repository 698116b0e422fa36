"""Plugins that a configuration names and switches, but whose work the scheduler itself does."""

from typing import Annotated

from msgspec import Meta

from trimtab.scheduling.plugin import Arguments, Plugin


class SchedulingGates(Plugin):
    """Holds a pod with gates out of the queue."""


class PrioritySort(Plugin):
    """Orders the queue."""


class NodeName(Plugin):
    """Never rejects, because a pod that names its node is not scheduled."""


class DefaultBinder(Plugin):
    """Records the choice."""


class DefaultPreemptionArgs(Arguments, frozen=True):
    min_candidate_nodes_percentage: Annotated[int, Meta(ge=0, le=100)] = 10
    min_candidate_nodes_absolute: Annotated[int, Meta(ge=0)] = 100

    def __post_init__(self) -> None:
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            raise ValueError("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0")


class DefaultPreemption(Plugin):
    """See `trimtab.scheduling.preemption`."""

    Args = DefaultPreemptionArgs
