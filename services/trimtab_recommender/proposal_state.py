"""What the recommender remembers of one pod, beside what its sizing does."""

from dataclasses import dataclass

from trimtab.matching.managed_pod import ManagedPod
from trimtab.sizing.state import PodState
from trimtab_recommender.caps import Capped, Rules, Wish, cap


@dataclass
class ProposalState:
    sizing: PodState
    infeasible: bool = False  # its kubelet has refused a resize for good
    has_new_harm: bool = False  # in the last step
    _capping: tuple[tuple[ManagedPod, Wish, Rules], Capped] | None = None

    def capped(self, managed: ManagedPod, wish: Wish, rules: Rules) -> Capped:
        """Most pods wish for the same as in the last period."""
        if self._capping is None or self._capping[0] != (managed, wish, rules):
            self._capping = (managed, wish, rules), cap(managed, wish, rules)
        return self._capping[1]
