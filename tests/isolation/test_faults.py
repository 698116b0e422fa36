"""The faults that once stopped other tenants. Each is now its object's alone, and the object is named."""

import json
from functools import partial

import pytest
from aiohttp import web
from msgspec import Raw

from tests.game.manifests import game_server_set
from tests.integration.site import Site
from tests.isolation.mutations import Nested, deep_manager, spelled
from tests.isolation.neighbour import NODE_NAME, soon
from tests.waiting import throughout
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.messages.nodescales import GRANTED
from trimtab.runtime.health import serving
from trimtab_sandbox.supervisor import free_port
from trimtab_sandbox.workload import guaranteed

YEAR_ZERO = "0000-01-01T00:00:00Z"  # Go has it, and Python does not


@pytest.fixture
async def site(sandbox, request):
    async with Site(sandbox, request.node.name.replace("_", "-")[5:40].strip("-")) as made:
        yield made


async def send(site, method, path, body, content_type="application/strategic-merge-patch+json"):
    await site.kube.request(method, path, Raw(spelled(body).encode()), content_type=content_type)


async def add_pod(site, name, cpu="100m", **change):
    containers = [{"name": "app", "image": "example/app", "resources": guaranteed(cpu)}]
    await site.add("v1", "Pod", name, spec={"nodeName": NODE_NAME, "containers": containers})
    await soon(partial(site.kube.get, POD, Key(site.name, name)), lambda pod: pod.running)
    await send(site, "PATCH", POD.path(site.name, name, "status" if "status" in change else ""), change)


async def faults(neighbour, site):
    found = (await neighbour.trimtab_status())["faults"]
    return {each["name"]: each["cause"] for each in found if each["namespace"] == site.name}


async def objects_with_an_event(site):
    events = json.loads(await site.kube.request("GET", f"/api/v1/namespaces/{site.name}/events"))["items"]
    return {each["involvedObject"]["name"] for each in events if each["reason"] == "ObjectFault"}


async def test_odd_objects_stop_nobody_and_are_named(neighbour, site):
    waiting = {"type": "cloud.google.com/load-balancer-neg-ready", "status": ""}
    ancient = {"type": "example.com/checked", "status": "True", "lastProbeTime": YEAR_ZERO}
    await add_pod(site, "balanced", status={"conditions": [waiting]})
    await add_pod(site, "ancient", status={"conditions": [ancient]})
    await add_pod(site, "bulky", cpu="1500", status={"message": "x" * 600_000})
    await add_pod(site, "deep", metadata={"managedFields": [deep_manager(1100)]})
    await add_pod(site, "deeper", metadata={"managedFields": [deep_manager(9000)]})
    fleet = game_server_set(site.name, 1, container={"extra": Nested(1100)})
    await send(site, "POST", GAME_SERVER_SET.path(site.name), fleet, "application/json")
    budget = {"metadata": {"name": "b" * 5000}, "spec": {"maxUnavailable": 1}}
    await send(site, "POST", f"/apis/policy/v1/namespaces/{site.name}/poddisruptionbudgets", budget, "application/json")

    named = {"ancient", "bulky", "deep", "deeper", "lobby", "b" * 253}
    causes = await soon(partial(faults, neighbour, site), lambda found: found.keys() == named)
    assert causes["ancient"] == "a time outside the years 1 to 9999 is ignored"
    await soon(partial(objects_with_an_event, site), named.__eq__)
    await neighbour.is_served()
    await neighbour.commands_work()
    assert [len(lines) for lines in site.logged("watcher", f'"{site.name}/ancient"')] == [1]

    # The bulky pod cannot go on the bus, and is still charged 1,500 of the node's 2,000 cores.
    grants, _ = await neighbour.bus.last(GRANTED, (NODE_NAME,))
    assert 400_000 < grants.pool.cpu < 500_000

    assert (await neighbour.command("pause", "--all", "--reason=an audit")).code == 0
    try:
        await soon(
            neighbour.trimtab_status, lambda status: [each["reason"] for each in status["pauses"]] == ["an audit"]
        )
        table = (await neighbour.on_the_bus("status")).output
    finally:
        assert (await neighbour.command("resume", "--all")).code == 0
    assert "Paused: the whole cluster, by the ClusterPause all: an audit" in table
    assert f"At fault: Pod {site.name}/bulky, says the watcher: it is larger than 512 KiB" in table

    await site.kube.request("DELETE", POD.path(site.name, "bulky"), {"gracePeriodSeconds": 0})
    await soon(partial(faults, neighbour, site), lambda found: "bulky" not in found)


async def test_a_pod_whose_owner_has_an_endless_name_is_resized_like_any_other(neighbour, site):
    workload = site.workload(cpu="300m", pod={"nodeName": NODE_NAME})
    template = workload.deployment()["spec"]["template"]
    owner = {"apiVersion": "example.com/v1", "kind": "Swarm", "name": "x" * 5000, "uid": "1", "controller": True}
    await site.apply(workload.service(), workload.sla())
    await site.add(
        "v1", "Pod", "web", metadata=template["metadata"] | {"ownerReferences": [owner]}, spec=template["spec"]
    )
    await soon(site.size, lambda size: size and size.cpu.request > 300)
    await neighbour.is_served()


async def test_a_game_server_that_cannot_be_read_is_not_taken_for_idle(neighbour, site):
    await site.apply(game_server_set(site.name, 2, pod={"nodeName": NODE_NAME}))
    await soon(site.pods, lambda pods: sum(pod.running for pod in pods) == 2)
    ballast = [f"example.com/{number:060}" for number in range(7500)]
    playing = {"metadata": {"finalizers": ballast}, "spec": {"opsState": "Allocated"}}
    await soon(partial(site.kube.patch, GAME_SERVER, Key(site.name, "lobby-1"), playing))
    await soon(partial(faults, neighbour, site), lambda found: "lobby-1" in found)

    await site.kube.patch(GAME_SERVER_SET, Key(site.name, "lobby"), {"spec": {"replicas": 0}})
    await soon(site.pods, lambda pods: [pod.key.name for pod in pods if pod.running] == ["lobby-1"])
    await throughout(1, site.pods, lambda pods: any(pod.running for pod in pods))
    await site.kube.patch(GAME_SERVER, Key(site.name, "lobby-1"), {"metadata": {"finalizers": None}})


async def test_a_sidecars_denormal_stops_nobody_and_leaves_nothing_behind(neighbour, site):
    port, reply = free_port(), {"response_time": 1e-320, "request_count": 50, "throughput": 10}
    await site.deploy(cpu="300m", pod={"nodeName": NODE_NAME}, metric={"responseTime": "200m", "port": port})
    (pod,) = await site.pods()

    async def answer(_):
        return web.json_response(reply)

    sidecar = web.Application()
    sidecar.router.add_get("/metrics/", answer)
    async with serving(sidecar, pod.status.pod_ip, port):
        await soon(partial(faults, neighbour, site), lambda found: "too small" in found[pod.key.name])
        await soon(partial(objects_with_an_event, site), {pod.key.name}.__eq__)
        await neighbour.is_served()

        reply["response_time"] = 900
        await soon(site.cpu, lambda cpu: cpu > 300)
        await soon(partial(faults, neighbour, site), lambda found: not found)
    assert [len(lines) for lines in site.logged("collector", "too small")] == [1]
