"""What the recommender remembers of one pod, beside what its sizing does."""

from dataclasses import dataclass
from datetime import datetime

from trimtab.api.pod import ResizeState
from trimtab.api.size import Size
from trimtab.matching.managed_pod import ManagedPod
from trimtab.sizing.state import PodState
from trimtab_recommender.caps import Capped, Rules, Wish, cap


@dataclass
class ProposalState:
    sizing: PodState
    is_stuck: bool = False  # its last resize has taken too long
    has_new_harm: bool = False  # in the last step
    _capping: tuple[tuple[ManagedPod, Wish, Rules], Capped] | None = None
    _unfinished: tuple[Size, datetime] | None = None

    def unfinished_for(self, managed: ManagedPod, now: datetime) -> float:
        """For how many seconds the container's present resize has been seen not to be done."""
        if managed.obstacle or managed.resize_state is ResizeState.DONE:
            self._unfinished = None
            return 0
        if self._unfinished is None or self._unfinished[0] != managed.requested:
            self._unfinished = managed.requested, now
        return (now - self._unfinished[1]).total_seconds()

    def capped(self, managed: ManagedPod, wish: Wish, rules: Rules) -> Capped:
        """Most pods wish for the same as in the last period."""
        if self._capping is None or self._capping[0] != (managed, wish, rules):
            self._capping = (managed, wish, rules), cap(managed, wish, rules)
        return self._capping[1]
