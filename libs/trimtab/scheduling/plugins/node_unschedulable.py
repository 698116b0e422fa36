"""Keeps pods off cordoned nodes."""

from collections.abc import Hashable

from trimtab.api.placement import CORDON
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Plugin, Reach, Rejection
from trimtab.scheduling.shape import Shape


class NodeUnschedulable(Plugin):
    reach = Reach.NODE

    def reads(self, pod: Shape) -> Hashable:
        return pod.spec.tolerations

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection]:
        if any(toleration.tolerates(CORDON) for toleration in pod.spec.tolerations):
            return []
        return [Rejection(nodes.pick(nodes.inventory.cordoned), "node(s) were unschedulable", unresolvable=True)]
