"""What the recommender remembers of one pod, beside what its sizing does."""

from dataclasses import dataclass

from trimtab.sizing.state import PodState
from trimtab_recommender.caps import Capped, Rules, Wish, cap
from trimtab_recommender.member import Member


@dataclass
class Track:
    sizing: PodState
    infeasible: bool = False  # its kubelet has refused a resize for good
    has_new_harm: bool = False  # in the last step
    _capping: tuple[tuple[Member, Wish, Rules], Capped] | None = None

    def capped(self, member: Member, wish: Wish, rules: Rules) -> Capped:
        """Most pods wish for the same as in the last period."""
        if self._capping is None or self._capping[0] != (member, wish, rules):
            self._capping = (member, wish, rules), cap(member, wish, rules)
        return self._capping[1]
