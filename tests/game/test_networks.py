"""HostPort, NodePort, LoadBalancer and Ingress."""

import json

import msgspec

from tests.game.arena import scenario
from tests.game.manifests import game_server_set, network, rolling
from trimtab.api.game import keys
from trimtab.api.game.kinds import INGRESS, WHOLE_SET
from trimtab.api.kinds import POD, SERVICE


async def reported(arena, id_, state="Ready"):
    await arena.until(lambda: arena.game(id_) and arena.game(id_).status.network_status.current_network_state == state)
    return json.loads(msgspec.json.encode(arena.game(id_).status.network_status))


@scenario
async def test_host_ports(arena):
    declared = {"ports": [{"name": "play", "containerPort": 7777, "protocol": "UDP"}]}
    await arena.start(
        2, container=declared, network=network("HostPort", ContainerPorts="game:7777/UDP,SameAsHost/TCPUDP")
    )
    play, tcp, udp = arena.pod(0).spec.containers[0].ports
    assert (play.name, tcp.container_port, udp.host_port) == ("play", tcp.host_port, tcp.host_port)
    numbers = {port.host_port for pod in arena.pods().values() for port in pod.spec.containers[0].ports}
    assert len(numbers) == 4
    assert numbers <= set(range(8000, 9001))
    status = await reported(arena, 0)
    (outside,), (inside,) = status["externalAddresses"], status["internalAddresses"]
    assert (outside["ip"], outside["ports"][0]) == (
        "127.0.0.1",
        {"name": "game-7777", "protocol": "UDP", "port": play.host_port},
    )
    assert (inside["ip"], inside["ports"][0]["port"]) == (arena.pod(0).status.pod_ip, 7777)
    await arena.becomes(status, lambda: json.loads(arena.annotation(0, keys.NETWORK_STATUS) or "{}"))
    await arena.edit_game(0, networkDisabled=True)
    assert "cannot be cut off" in (await arena.event("NetworkNotDisabled"))[0]


@scenario
async def test_a_set_applied_again_waits_for_its_old_pods_name(arena):
    options = {"network": network("HostPort", ContainerPorts="game:7777")}
    uids = await arena.start(1, **options)
    await arena.edit_pod(0, finalizers=["example.com/slow"])
    await arena.kube.request("DELETE", WHOLE_SET.path(*arena.set_key))
    await arena.delete(POD, 0)  # as the garbage collector will, once it knows our kinds
    await arena.create(1, **options)
    await arena.event("NameTaken")
    await arena.edit_pod(0, finalizers=None)
    await arena.until(lambda: arena.uids() not in ({}, uids))
    await arena.settled()
    assert arena.pod(0).spec.containers[0].ports[0].host_port >= 8000
    await reported(arena, 0)


@scenario
async def test_node_ports_survive_being_disabled_an_edit_and_a_new_pod(arena):
    uids = await arena.start(
        1, network=network("NodePort", PortProtocols="7777/UDP,7777,80", Fixed="true"), updateStrategy=rolling()
    )
    before = (await reported(arena, 0))["externalAddresses"]
    written = (await arena.read(SERVICE.path(*arena.key(0))))["spec"]["ports"]
    assert [port["name"] for port in written] == ["7777-udp", "7777-tcp", "80"]
    assert [each["ports"] for each in before] == [
        [{"name": str(port["port"]), "protocol": port["protocol"], "port": port["nodePort"]}] for port in written
    ]
    await arena.edit_game(0, networkDisabled=True)
    assert (await reported(arena, 0, "NotReady"))["desiredNetworkState"] == "NotReady"
    await arena.becomes({keys.DISABLED_SELECTOR: "lobby-0"}, lambda: arena.service(0).spec.selector)
    await arena.edit_game(0, networkDisabled=False)
    await arena.edit(network=network("NodePort", PortProtocols="7777/UDP,7777", Fixed="true"))
    await arena.until(
        lambda: len(arena.service(0).spec.ports) == 2 and arena.service(0).selects({keys.POD_NAME: "lobby-0"})
    )
    assert arena.uids() == uids
    await arena.delete(POD, 0)
    await arena.until(
        lambda: arena.uids() not in ({}, uids) and arena.game(0) and arena.game(0).metadata.controller.uid != uids[0]
    )
    assert (await reported(arena, 0))["externalAddresses"] == before[:2]
    assert arena.service(0).metadata.controller.kind == "GameServerSet"


@scenario
async def test_traffic_keeps_flowing_while_a_listed_container_updates(arena):
    strategy = rolling(inPlaceUpdateStrategy={"gracePeriodSeconds": 1})
    await arena.start(
        1, network=network("NodePort", PortProtocols="80", AllowNotReadyContainers="game"), updateStrategy=strategy
    )
    await reported(arena, 0)
    published = []
    arena.watch.services.on_change(lambda each: published.append(each) if each.key == arena.key(0) else None)
    unready = arena.history(0, lambda pod: None if pod.ready_since else int(pod.metadata.resource_version))
    await arena.set_template(image="game:2")
    await arena.becomes({0: "game:2"}, arena.images)
    await arena.settled()
    await arena.until(lambda: any(each.spec.publish_not_ready_addresses for each in published))
    await arena.until(lambda: not arena.service(0).spec.publish_not_ready_addresses)
    opened = next(int(each.metadata.resource_version) for each in published if each.spec.publish_not_ready_addresses)
    versions = list(filter(None, unready))
    assert opened < min(versions) <= max(versions) < int(arena.service(0).metadata.resource_version)
    await arena.becomes("true", arena.label, 0, keys.UPDATE_BLOCKER)


async def provision(arena, id_, **front):
    """What a cloud's controller does."""
    await arena.until(lambda: arena.service(id_))
    await arena.kube.patch(SERVICE, arena.key(id_), {"status": {"loadBalancer": {"ingress": [front]}}}, "status")


def listeners(arena):
    services = arena.watch.services.in_namespace[arena.name]
    return sorted(
        (each.metadata.annotations["example.com/lb"], *(p.port for p in each.spec.ports)) for each in services
    )


def sharing(arena, *names, ports="500-504"):
    balancers = ",".join(f"{arena.name}-{name}" for name in names)
    fields = {"Annotation": "example.com/lb: <balancer>", "Balancers": balancers, "PortRange": ports}
    return network("LoadBalancer", PortProtocols="7777/UDP,80", AllocateLoadBalancerNodePorts="false", **fields)


@scenario
async def test_a_load_balancer_for_each_server(arena):
    fields = {"PortProtocols": "7777/TCPUDP", "Annotation": "example.com/name: s<id>", "ExternalTrafficPolicy": "Local"}
    await arena.start(1, network=network("LoadBalancer", **fields), updateStrategy=rolling())
    await reported(arena, 0, "NotReady")
    assert (await arena.allocate("early"))["state"] == "UnAllocated"
    await provision(arena, 0, hostname="s0.example.com")
    assert (await reported(arena, 0))["externalAddresses"] == [
        {"ip": "", "endPoint": "s0.example.com", "ports": [{"name": "7777", "protocol": protocol, "port": 7777}]}
        for protocol in ("TCP", "UDP")
    ]
    service = await arena.read(SERVICE.path(*arena.key(0)))
    assert service["metadata"]["annotations"]["example.com/name"] == "s0"
    assert (service["spec"]["type"], service["spec"]["externalTrafficPolicy"]) == ("LoadBalancer", "Local")

    await arena.edit(network=network("LoadBalancer", LoadBalancerClass="example.com/nlb", **fields))
    await arena.until(lambda: arena.service(0) and arena.service(0).metadata.uid != service["metadata"]["uid"])
    assert (await arena.read(SERVICE.path(*arena.key(0))))["spec"]["loadBalancerClass"] == "example.com/nlb"


@scenario
async def test_servers_share_balancers_until_the_ports_run_out(arena):
    await arena.start(4, network=sharing(arena, "a", "b"))
    wanted = [(f"{arena.name}-{name}", first, first + 1) for name in "ab" for first in (500, 502)]
    await arena.becomes(wanted, lambda: listeners(arena))
    await provision(arena, 3, ip="192.0.2.7")
    status = await reported(arena, 3)
    assert [(each["ip"], each["ports"][0]["port"]) for each in status["externalAddresses"]] == [
        ("192.0.2.7", port.port) for port in arena.service(3).spec.ports
    ]
    assert [each["ports"][0]["port"] for each in status["internalAddresses"]] == [7777, 80]
    await arena.edit(replicas=5)
    assert "every port of PortRange is taken" in (await arena.event("WriteRefused"))[0]
    assert listeners(arena) == wanted


@scenario
async def test_sets_that_share_a_balancer_end_with_no_port_in_common(arena):
    names = "lobby", "duel", "raid", "siege"
    await arena.apply(
        *(game_server_set(arena.name, 2, name=n, network=sharing(arena, "a", ports="1-16")) for n in names)
    )
    await arena.becomes([*range(1, 17)], lambda: sorted(port for _, *ports in listeners(arena) for port in ports))


@scenario
async def test_an_ingress(arena):
    repeated = ("Path", "/admin/<id>"), ("Annotation", "example.com/rewrite: /$2: x")
    parameters = {
        "Path": "/play",
        "PathType": "Prefix",
        "Port": "80",
        "Host": "s<id>.example.com",
        "TlsHosts": "*.example.com",
    }
    await arena.start(1, network=network("Ingress", *repeated, **parameters), updateStrategy=rolling())
    (outside,) = (await reported(arena, 0))["externalAddresses"]
    assert (outside["ip"], outside["endPoint"]) == ("", "s0.example.com")
    assert [port["name"] for port in outside["ports"]] == ["/play", "/admin/0"]
    ingress = await arena.read(INGRESS.path(*arena.key(0)))
    assert ingress["metadata"]["annotations"]["example.com/rewrite"] == "/$2: x"
    assert ingress["metadata"]["ownerReferences"][0]["uid"] == arena.uids()[0]
    assert ingress["spec"]["tls"] == [{"hosts": ["*.example.com"]}]
    assert ingress["spec"]["rules"][0]["http"]["paths"][1]["backend"] == {
        "service": {"name": "lobby-0", "port": {"number": 80}}
    }
    await arena.edit(network=network("Ingress", **parameters))
    await arena.until(lambda: arena.kube.get(INGRESS, arena.key(0)), lambda found: len(found.metadata.annotations) == 1)
    await arena.edit_game(0, networkDisabled=True)
    await reported(arena, 0, "NotReady")


@scenario
async def test_anothers_service_is_left_alone(arena):
    await arena.add("v1", "Service", "lobby-0", spec={"selector": {"app": "theirs"}, "ports": [{"port": 80}]})
    await arena.start(1, network=network("NodePort", PortProtocols="80"))
    await arena.event("NameTaken")
    await reported(arena, 0, "NotReady")
    assert arena.service(0).spec.selector == {"app": "theirs"}
    assert (await arena.allocate("none"))["state"] == "UnAllocated"


@scenario
async def test_a_cloud_vendors_type_is_reported_as_unsupported(arena):
    await arena.create(1, network={"networkType": "AlibabaCloud-SLB"})
    assert "AlibabaCloud-SLB is not supported" in (await arena.condition("Stalled", "UnsupportedNetwork")).message
    assert arena.ids() == []
