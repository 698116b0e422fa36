"""Keeps two pods from claiming one port of a node."""

from collections.abc import Hashable

from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Plugin, Reach, Rejection
from trimtab.scheduling.shape import ANY_ADDRESS, Port, Shape
from trimtab.scheduling.tally import Tally
from trimtab.scheduling.terms import Tag


class _Clashing(Tally, frozen=True):
    port: Port
    address: str

    def needs(self) -> tuple[Tag, ...]:
        return (self.port,)

    def weigh(self, pod: Shape) -> int:
        return any(
            port == self.port and (address == self.address or ANY_ADDRESS in (address, self.address))
            for port, address in pod.ports
        )


class NodePorts(Plugin):
    reach = Reach.PODS

    def reads(self, pod: Shape) -> Hashable:
        return tuple(pod.ports)

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        if not pod.ports:
            return None
        reason = "node(s) didn't have free ports for the requested pod ports"
        return [Rejection(nodes.total(_Clashing(port, address)) > 0, reason) for port, address in pod.ports]

    def detail(self, pod: Shape, nodes: Nodes, reason: str) -> str:
        taken = (port for port, address in pod.ports if nodes.total(_Clashing(port, address)).any())
        return ", ".join(f"{port.number}/{port.protocol}" for port in taken)
