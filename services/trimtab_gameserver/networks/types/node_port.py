"""Kubernetes-NodePort: a Service for each server."""

from collections.abc import Sequence

from trimtab.api.core import Service
from trimtab.api.game.server import Address, NetworkPort
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab_gameserver.networks.network import Addresses, Network, Parameters, TakeListeners
from trimtab_gameserver.networks.service_ports import ServicePorts


class NodePort(Network):
    type = "Kubernetes-NodePort"
    parameters = ("PortProtocols", "Fixed", "AllowNotReadyContainers")

    def __init__(self, given: Parameters, containers: Sequence[str]) -> None:
        self._ports = ServicePorts(given)
        self.fixed = given.flag("Fixed")
        self.stays_reachable = given.last("AllowNotReadyContainers").among(containers)

    def service(self, id_: int, take_listeners: TakeListeners) -> Json:
        return {"metadata": {}, "spec": {"type": "NodePort", "ports": self._ports.entries({})}}

    def addresses(self, pod: Pod, id_: int, node_address: str, service: Service | None) -> Addresses | None:
        given = {(each.port, each.protocol): each.node_port for each in service.spec.ports} if service else {}
        if not node_address or not all(map(given.get, self._ports.by_name.values())):
            return None
        inside, outside = [], []
        for port, protocol in self._ports.by_name.values():
            inside.append(Address(pod.status.pod_ip, (NetworkPort(str(port), protocol, port),)))
            outside.append(Address(node_address, (NetworkPort(str(port), protocol, given[port, protocol]),)))
        return Addresses(tuple(inside), tuple(outside))
