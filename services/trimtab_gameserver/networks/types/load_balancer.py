"""Kubernetes-LoadBalancer: a Service of that type for each server, on its own balancer or on a shared one."""

from collections.abc import Sequence
from ipaddress import ip_network

from trimtab.api import labels
from trimtab.api.core import Service
from trimtab.api.game import keys
from trimtab.api.game.server import Address, NetworkPort
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab_gameserver.networks.host_ports import port_range
from trimtab_gameserver.networks.network import (
    CONF,
    Addresses,
    Network,
    Parameter,
    Parameters,
    TakeListeners,
    for_id,
    given_fields,
)
from trimtab_gameserver.networks.service_ports import ServicePorts
from trimtab_gameserver.networks.shared_ports import Demand

_BALANCER = "<balancer>"


class LoadBalancer(Network):
    type = "Kubernetes-LoadBalancer"
    parameters = (
        *("PortProtocols", "Annotation", "Balancers", "PortRange", "Fixed", "AllowNotReadyContainers"),
        *("LoadBalancerClass", "LoadBalancerIP", "LoadBalancerSourceRanges"),
        *("ExternalTrafficPolicy", "AllocateLoadBalancerNodePorts"),
    )

    def __init__(self, given: Parameters, containers: Sequence[str]) -> None:
        self._ports = ServicePorts(given)
        self._annotations = dict(each.annotation() for each in given.all("Annotation"))
        self._ip = given.last("LoadBalancerIP").value
        self._class = _class(given.last("LoadBalancerClass"))
        self._options = _options(given)
        self._demand = _demand(given, len(self._ports.numbers))
        names_it = any(_BALANCER in text for text in (self._ip, *self._annotations.values()))
        if self._demand and not names_it:
            remedy = f"write {_BALANCER} in the Annotation by which your cloud reuses one, or in LoadBalancerIP"
            raise InputError(CONF, "nothing tells the cloud which of the Balancers a Service is for", remedy)
        if names_it and not self._demand:
            raise InputError(CONF, f"{_BALANCER} stands for nothing", "add Balancers and PortRange")
        self.fixed = given.flag("Fixed")
        self.stays_reachable = given.last("AllowNotReadyContainers").among(containers)

    def service(self, id_: int, take_listeners: TakeListeners) -> Json:
        balancer, outside = take_listeners(self._demand) if self._demand else ("", self._ports.numbers)

        def filled(text: str) -> str:
            return for_id(text, id_).replace(_BALANCER, balancer)

        annotations = {key: filled(value) for key, value in self._annotations.items()}
        annotations |= given_fields(**{keys.BALANCER: balancer, keys.BALANCER_CLASS: self._class})
        spec = {
            "type": "LoadBalancer",
            "ports": self._ports.entries(dict(zip(self._ports.numbers, outside, strict=True))),
        }
        spec |= self._options | given_fields(loadBalancerClass=self._class, loadBalancerIP=filled(self._ip))
        return {"metadata": {"annotations": annotations}, "spec": spec}

    def addresses(self, pod: Pod, id_: int, node_address: str, service: Service | None) -> Addresses | None:
        if service is None:
            return None
        fronts = [each for each in service.status.load_balancer.ingress if each.ip or each.hostname]
        given = {each.name: each.port for each in service.spec.ports}
        if not fronts or not self._ports.by_name.keys() <= given.keys():
            return None
        inside, outside = [], []
        for name, (port, protocol) in self._ports.by_name.items():
            inside.append(Address(pod.status.pod_ip, (NetworkPort(str(port), protocol, port),)))
            listener = NetworkPort(str(port), protocol, given[name])
            outside += [Address(front.ip, (listener,), front.hostname) for front in fronts]
        return Addresses(tuple(inside), tuple(outside))


def _demand(given: Parameters, count: int) -> Demand | None:
    if not (given.all("Balancers") or given.all("PortRange")):
        return None
    balancers = tuple(item.value for parameter in given.required("Balancers") for item in parameter.items())
    written = given.required("PortRange")[-1]
    allowed = port_range(written.value, written.place)
    if len(allowed) < count:
        raise written.error(f"a server needs {count} ports, and the range has {len(allowed)}")
    return Demand(balancers, allowed, count)


def _class(given: Parameter) -> str:
    if given.value and not labels.is_key(given.value):
        raise given.error(f"{given.value[:80]!r} is not the name of a class", "write it as example.com/nlb")
    return given.value


def _options(given: Parameters) -> Json:
    """The fields of the Service that are passed on as they are."""
    policy, sources = given.last("ExternalTrafficPolicy"), given.last("LoadBalancerSourceRanges").items()
    if policy.value not in ("", "Cluster", "Local"):
        raise policy.error(f"{policy.value[:40]!r} is not a traffic policy", "use Cluster or Local")
    for source in sources:
        try:
            ip_network(source.value)
        except ValueError as error:
            raise source.error(f"{source.value[:60]!r} is not a network", "write it as 192.0.2.0/24") from error
    options = given_fields(
        externalTrafficPolicy=policy.value, loadBalancerSourceRanges=[each.value for each in sources]
    )
    if given.last("AllocateLoadBalancerNodePorts").value:
        options["allocateLoadBalancerNodePorts"] = given.flag("AllocateLoadBalancerNodePorts")
    return options
