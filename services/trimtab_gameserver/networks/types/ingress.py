"""Kubernetes-Ingress: a host or a path for each server, for games that speak HTTP or WebSocket."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api import labels
from trimtab.api.core import Service
from trimtab.api.game.server import Address, NetworkPort
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab_gameserver.networks.network import (
    Addresses,
    Network,
    Parameter,
    Parameters,
    TakeListeners,
    for_id,
    given_fields,
)

_PATH_TYPES = ("Exact", "Prefix", "ImplementationSpecific")


class _Route(NamedTuple):
    path: str
    path_type: str
    port: int


class Ingress(Network):
    type = "Kubernetes-Ingress"
    parameters = (
        *("Path", "PathType", "Port", "Host", "IngressClassName"),
        *("TlsHosts", "TlsSecretName", "Annotation", "Fixed"),
    )

    def __init__(self, given: Parameters, containers: Sequence[str]) -> None:
        path_types, ports = given.required("PathType"), [port.port() for port in given.required("Port")]
        for each in path_types:
            if each.value not in _PATH_TYPES:
                raise each.error(f"{each.value[:40]!r} is not a path type", f"use {', '.join(_PATH_TYPES)}")
        self._routes = []
        for index, path in enumerate(given.required("Path")):
            if not path.value.startswith("/"):
                raise path.error("a path must start with /")
            path_type = path_types[index if index < len(path_types) else 0]
            self._routes.append(_Route(path.value, path_type.value, ports[index if index < len(ports) else 0]))
        self._host = _host(given.last("Host"))
        self._tls_hosts = [_host(host) for host in given.last("TlsHosts").items()]
        self._tls_secret, self._class = given.last("TlsSecretName").value, given.last("IngressClassName").value
        self._annotations = dict(each.annotation() for each in given.all("Annotation"))
        self.fixed = given.flag("Fixed")

    def service(self, id_: int, take_listeners: TakeListeners) -> Json:
        ports = dict.fromkeys(route.port for route in self._routes)
        entries = [{"name": str(port), "port": port, "targetPort": port, "protocol": "TCP"} for port in ports]
        return {"metadata": {}, "spec": {"type": "ClusterIP", "ports": entries}}

    def ingress(self, name: str, id_: int) -> Json:
        paths = [
            {
                "path": for_id(route.path, id_),
                "pathType": route.path_type,
                "backend": {"service": {"name": name, "port": {"number": route.port}}},
            }
            for route in self._routes
        ]
        spec: Json = {"rules": [given_fields(host=for_id(self._host, id_), http={"paths": paths})]}
        tls = given_fields(hosts=[for_id(host, id_) for host in self._tls_hosts], secretName=self._tls_secret)
        spec |= given_fields(ingressClassName=self._class, tls=tls and [tls])
        return {"metadata": {"annotations": self._annotations}, "spec": spec}

    def addresses(self, pod: Pod, id_: int, node_address: str, service: Service | None) -> Addresses:
        ports = tuple(NetworkPort(for_id(route.path, id_), "TCP", route.port) for route in self._routes)
        return Addresses((Address(pod.status.pod_ip, ports),), (Address("", ports, for_id(self._host, id_)),))


def _host(given: Parameter) -> str:
    if given.value and not labels.is_domain(for_id(given.value, 0).removeprefix("*.")):
        raise given.error(f"{given.value[:80]!r} is not a host name")
    return given.value
