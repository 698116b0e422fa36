"""From the ports of an Agones server to the containers' ports and a Kubernetes-HostPort network. No I/O."""

import copy
import re
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab_cli.suggest.agones.resources import Port

_PORT_NAME = re.compile(r"(?=.*[a-z])(?=.{1,15}$)[a-z0-9]+(-[a-z0-9]+)*")


class Opened(NamedTuple):
    containers: list[Json]
    network: Json | None
    notes: list[str]


def open_ports(ports: Sequence[Port], containers: Sequence[Json], game: str) -> Opened:
    by_name = {each["name"]: copy.deepcopy(each) for each in containers}
    conf, notes = [], []
    for index, port in enumerate(ports):
        place, name = f"spec.template.spec.ports[{index}]", port.container or game
        if name not in by_name:
            raise InputError(f"{place}.container", f"the template has no container {name[:63]!r}")
        if port.port_policy == "Passthrough":
            conf.append(f"{name}:SameAsHost/{port.protocol}")
        elif port.container_port:
            _declare(by_name[name].setdefault("ports", []), port)
            if port.port_policy != "None":
                conf.append(f"{name}:{port.container_port}/{port.protocol}")
        else:
            raise InputError(f"{place}.containerPort", f"a {port.port_policy} port needs one")
        notes += _notes(port, f"The port {port.name or index}")
    parameters = [{"name": "ContainerPorts", "value": each} for each in conf]
    network = {"networkType": "Kubernetes-HostPort", "networkConf": parameters} if conf else None
    return Opened(list(by_name.values()), network, notes)


def _names(port: Port) -> dict[str, str]:
    """By protocol, as Agones shows them to the game."""
    if port.protocol == "TCPUDP":
        return {"TCP": f"{port.name}-tcp", "UDP": f"{port.name}-udp"}
    return {port.protocol: port.name}


def _declare(declared: list[Json], port: Port) -> None:
    for protocol, name in _names(port).items():
        entry: Json = {"containerPort": port.container_port, "protocol": protocol}
        declared[:] = [each for each in declared if not entry.items() <= ({"protocol": "TCP"} | each).items()]
        if port.port_policy == "Static":
            entry["hostPort"] = port.host_port
        declared.append(({"name": name} if _PORT_NAME.fullmatch(name) else {}) | entry)


def _notes(port: Port, subject: str) -> list[str]:
    notes = []
    if port.name and (port.port_policy == "Passthrough" or not all(map(_PORT_NAME.fullmatch, _names(port).values()))):
        notes.append(f"{subject} loses its name, which a container's port cannot have. Find it by its place.")
    if port.port_policy == "Static":
        notes.append(f"{subject} keeps its host port {port.host_port}, and gets a dynamic one too.")
    if port.range != "default":
        notes.append(f"{subject} has the range {port.range}. trimtab has one range, --host-ports.")
    return notes
