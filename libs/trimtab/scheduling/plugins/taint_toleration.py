"""Keeps pods off nodes whose taints they do not tolerate, and prefers nodes with few soft ones."""

from collections.abc import Hashable

from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Plugin, Reach, Rejection, share_of_best
from trimtab.scheduling.shape import Shape

_TAINTS_SHOWN = 5


class TaintToleration(Plugin):
    reach = Reach.NODE

    def reads(self, pod: Shape) -> Hashable:
        return pod.spec.tolerations

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection]:
        repelling = nodes.pick(nodes.inventory.repelling(pod.spec.tolerations))
        return [Rejection(repelling, "node(s) had untolerated taint(s)", unresolvable=True)]

    def score(self, pod: Shape, nodes: Nodes) -> Ints | int:
        counts = nodes.inventory.untolerated(pod.spec.tolerations, "PreferNoSchedule")
        return nodes.pick(counts) if counts.any() else 0

    def normalize(self, scores: Ints) -> Ints:
        return MAX_SCORE - share_of_best(scores)

    def detail(self, pod: Shape, nodes: Nodes, reason: str) -> str:
        taints = {taint for row in nodes.rows for taint in nodes.inventory.nodes[row].spec.taints}
        names = sorted(
            str(taint)
            for taint in taints
            if taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in pod.spec.tolerations)
        )
        return ", ".join(names[:_TAINTS_SHOWN]) + (" and more" if len(names) > _TAINTS_SHOWN else "")
