"""Node selectors and node affinity, the pod's own and the profile's."""

from collections.abc import Hashable

import numpy as np
from msgspec import field

from trimtab.api import placement
from trimtab.scheduling.inputs.validation import check_node_affinity
from trimtab.scheduling.inventory import Ints, Mask, is_integer
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Arguments, Plugin, PluginError, Reach, Refusal, Rejection, share_of_best
from trimtab.scheduling.shape import Shape


class NodeAffinityArgs(Arguments, frozen=True):
    added_affinity: placement.NodeAffinity = field(default_factory=placement.NodeAffinity)

    def __post_init__(self) -> None:
        check_node_affinity(self.added_affinity, "addedAffinity")


class NodeAffinity(Plugin):
    reach = Reach.NODE
    Args = NodeAffinityArgs
    args: NodeAffinityArgs

    def reads(self, pod: Shape) -> Hashable:
        return pod.spec.affinity.node_affinity, *pod.spec.node_selector.items()

    def prefilter(self, pod: Shape, nodes: Nodes) -> Mask | None:
        if (required := pod.spec.affinity.node_affinity.required) is None:
            return None
        names: set[str] = set()
        for term in required.node_selector_terms:
            if not (named := [set(each.values) for each in term.match_fields if each.operator == "In"]):
                return None
            names |= set.intersection(*named)
        if not names:
            raise Refusal("pod affinity terms conflict")
        inventory = nodes.inventory
        mask = inventory.filled(False)
        mask[[inventory.rows[name] for name in names if name in inventory.rows]] = True
        return mask

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        rejections = []
        if enforced := self.args.added_affinity.required:
            outside = ~nodes.pick(nodes.inventory.selected_by(enforced))
            rejections.append(Rejection(outside, "node(s) didn't match scheduler-enforced node affinity", True))
        if pod.spec.node_selector or pod.spec.affinity.node_affinity.required:
            outside = ~nodes.pick(nodes.inventory.wanted_by(pod.spec))
            rejections.append(Rejection(outside, "node(s) didn't match Pod's node affinity/selector", True))
        return rejections or None

    def score(self, pod: Shape, nodes: Nodes) -> Ints | None:
        own = pod.spec.affinity.node_affinity.preferred
        if not (terms := own + self.args.added_affinity.preferred):
            return None
        self._check_bounds(own)
        scores = np.zeros(len(nodes), np.int64)
        for term in terms:
            scores += term.weight * nodes.pick(nodes.inventory.matching(term.preference))
        return scores

    def normalize(self, scores: Ints) -> Ints:
        return share_of_best(scores)

    def _check_bounds(self, terms: tuple[placement.PreferredTerm, ...]) -> None:
        """The API server lets these through."""
        for position, term in enumerate(terms):
            for index, each in enumerate(term.preference.match_expressions):
                if each.operator in ("Gt", "Lt") and not is_integer(each.values[0]):
                    raise PluginError(
                        f'running PreScore plugin "{self.name}": [{position}].matchExpressions[{index}].values[0]: '
                        f"Invalid value: \"{each.values[0]}\": for 'Gt', 'Lt' operators, the value must be an integer"
                    )
