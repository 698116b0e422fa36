"""Kubernetes-HostPort: ports of the node itself, with nothing between the player and the pod."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.core import Service
from trimtab.api.game.server import Address, NetworkPort
from trimtab.api.pod import ContainerPort, Pod
from trimtab.api.schema import Json
from trimtab_gameserver.networks.network import Addresses, Network, Parameters, TakePorts


class _Wanted(NamedTuple):
    container: str
    port: int | None  # None for the same number as on the host
    protocols: tuple[str, ...]

    def is_met_by(self, container: str, port: ContainerPort) -> bool:
        same_port = port.container_port == (self.port or port.host_port)
        return container == self.container and port.host_port > 0 and same_port and port.protocol in self.protocols


class HostPort(Network):
    type = "Kubernetes-HostPort"
    parameters = ("ContainerPorts",)
    changes_in_place = False
    has_service = False

    def __init__(self, given: Parameters, containers: Sequence[str]) -> None:
        self._wanted: list[_Wanted] = []
        for parameter in given.required("ContainerPorts"):
            container, colon, ports = parameter.value.partition(":")
            if not colon or not (items := parameter._replace(value=ports).items()):
                raise parameter.error("it names no container and port", "write it as game:7777/UDP,8080")
            if container not in containers:
                raise parameter.error(f"the template has no container {container[:63]!r}")
            for item in items:
                port, protocols = item.with_protocols()
                self._wanted.append(_Wanted(container, None if port.value == "SameAsHost" else port.port(), protocols))

    def prepare(self, spec: Json, take_ports: TakePorts) -> None:
        containers = {container["name"]: container for container in spec["containers"]}
        for wanted, host_port in zip(self._wanted, take_ports(len(self._wanted)), strict=True):
            container = containers[wanted.container]
            ports = container["ports"] = container.get("ports") or []
            for protocol in wanted.protocols:
                entry = {"containerPort": wanted.port or host_port, "protocol": protocol}
                declared = (each for each in ports if entry.items() <= ({"protocol": "TCP"} | each).items())
                if unbound := next((each for each in declared if not each.get("hostPort")), None):
                    unbound["hostPort"] = host_port
                else:
                    ports.append(entry | {"hostPort": host_port})

    def addresses(self, pod: Pod, id_: int, node_address: str, service: Service | None) -> Addresses | None:
        bound = [
            (f"{container.name}-{port.container_port}", port)
            for container in pod.spec.containers
            for port in container.ports
            if any(wanted.is_met_by(container.name, port) for wanted in self._wanted)
        ]
        if not bound or not node_address:
            return None
        inside = tuple(NetworkPort(name, port.protocol, port.container_port) for name, port in bound)
        outside = tuple(NetworkPort(name, port.protocol, port.host_port) for name, port in bound)
        return Addresses((Address(pod.status.pod_ip, inside),), (Address(node_address, outside),))
