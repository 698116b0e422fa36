"""The parameters of Kubernetes-LoadBalancer, and who gets which port of a shared balancer."""

import msgspec
import pytest
import yaml

from tests.docs import example
from tests.game.manifests import network
from trimtab.api.core import Service
from trimtab.api.game import keys
from trimtab.api.game.server_set import NetworkSpec
from trimtab.api.meta import Key
from trimtab.errors import InputError
from trimtab_gameserver.networks.registry import network_of
from trimtab_gameserver.networks.shared_ports import Demand, SharedPorts

ONE = Demand(("lb",), range(500, 510), 1)
FIRST, SECOND = Key("games", "lobby-0"), Key("others", "duel-0")


def parsed(written):
    return network_of(msgspec.convert(written, NetworkSpec), ["game"])


def service(port, *, minute, address=False):
    written = {
        "metadata": {
            "name": "s",
            "annotations": {keys.BALANCER: "lb"},
            "creationTimestamp": f"2030-01-01T00:0{minute}:00Z",
        },
        "spec": {"ports": [{"port": port}]},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}] if address else []}},
    }
    return msgspec.convert(written, Service)


SHARING = {"Balancers": "lb", "PortRange": "500-509", "LoadBalancerIP": "<balancer>"}
FAULTS = {
    "PortRange is missing": {"Balancers": "lb"},
    "Balancers is missing": {"PortRange": "1-9"},
    "nothing tells the cloud": SHARING | {"LoadBalancerIP": ""},
    "stands for nothing": {"Annotation": "a: <balancer>"},
    "not a range of ports": SHARING | {"PortRange": "9-1"},
    "needs 2 ports, and the range has 1": SHARING | {"PortRange": "9-9"},
    "not a traffic policy": {"ExternalTrafficPolicy": "local"},
    "not a network": {"LoadBalancerSourceRanges": "192.0.2.0/24,everyone"},
    "not the name of a class": {"LoadBalancerClass": "a b"},
    "is reserved": {"Annotation": f"{keys.BALANCER}: theirs"},
}


@pytest.mark.parametrize(("cause", "fields"), FAULTS.items(), ids=list(FAULTS))
def test_a_bad_parameter_is_named(cause, fields):
    with pytest.raises(InputError, match=f"spec.network.networkConf.*{cause}"):
        parsed(network("LoadBalancer", PortProtocols="7777/TCPUDP,80", **fields))


def test_the_manuals_example_puts_50_servers_on_each_balancer():
    chosen, ports = parsed(yaml.safe_load(example("docs/fleet-networks.md", "yaml", 1))["network"]), SharedPorts()
    made = [chosen.service(id_, lambda demand, id_=id_: ports.take(Key("", str(id_)), demand)) for id_ in range(51)]
    found = [(each["metadata"]["annotations"][keys.BALANCER], each["spec"]["ports"][0]["port"]) for each in made]
    assert found[49:] == [("lb-first", 8049), ("lb-second", 8000)]
    assert (
        made[50]["metadata"]["annotations"]["service.beta.kubernetes.io/alibaba-cloud-loadbalancer-id"] == "lb-second"
    )


RACES = {
    "the newer chooses again": (service(505, minute=1), service(505, minute=2), (505, 500)),
    "unless only it has an address": (service(505, minute=1), service(505, minute=2, address=True), (500, 505)),
    "none in use moves": (service(505, minute=1, address=True), service(505, minute=2, address=True), (505, 505)),
    "each keeps its own": (service(505, minute=1), service(503, minute=2), (505, 503)),
    "a port outside the range is given up": (service(80, minute=1), service(500, minute=2), (501, 500)),
}


@pytest.mark.parametrize(("first", "second", "expected"), RACES.values(), ids=list(RACES))
def test_who_keeps_a_port(first, second, expected):
    ports = SharedPorts()
    ports.settle(FIRST, first)
    ports.settle(SECOND, second)
    assert (*ports.take(FIRST, ONE).ports, *ports.take(SECOND, ONE).ports) == expected


def test_a_deleted_service_frees_its_port():
    ports = SharedPorts()
    ports.settle(FIRST, service(500, minute=1, address=True))
    ports.settle(FIRST, None)
    assert ports.take(SECOND, ONE).ports == (500,)
