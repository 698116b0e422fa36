"""One SLA drives size and count, through every service. The scenarios run side by side, with a 1 s period."""

import asyncio
from functools import partial

import pytest

from tests.integration.site import Site
from tests.waiting import eventually, throughout
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import BUDGET, DEPLOYMENT, NODE, POD, RESOURCE_QUOTA
from trimtab.api.meta import Key, find_condition
from trimtab.api.pause import PAUSE
from trimtab.runtime import clock
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.workload import guaranteed

soon = partial(eventually, within=90)
ZONE = "topology.kubernetes.io/zone"


async def add_node(site, name, cpu):
    node = manifests.node(f"{site.name}-{name}", cpu)
    node["metadata"]["labels"] |= {"pool": site.name, ZONE: name}
    await site.kube.create(NODE, "", node)


async def deploy(site, *, node_cpu="32", pod=None, **options):
    """Its pods go through the scheduler, to a node of their own."""
    await add_node(site, "pool", node_cpu)
    workload = site.workload(**options)
    workload.pod_spec = {"nodeSelector": {"pool": site.name}, **(pod or {})}
    await site.apply(*workload.manifests())


async def replicas(site):
    return (await site.kube.get(DEPLOYMENT, Key(site.name, "web"))).spec.replicas


async def reported(site, reason, type_="Scaling"):
    async def condition():
        return find_condition((await site.status()).conditions, type_)

    return await soon(condition, lambda found: found and found.reason == reason)


async def out_and_in_and_handed_back(site):
    await deploy(site, replicas=2, rate=60, maxResources={"cpu": 2}, maxReplicas=6, scaleInSeconds=3)
    await soon(site.status, lambda status: status.desired_replicas == 2)
    await site.set_load(requests_per_second=300)
    await soon(partial(replicas, site), lambda count: count >= 5)
    await soon(site.latency, lambda seconds: seconds < 0.2)

    await site.set_load(requests_per_second=60)
    await soon(site.status, lambda status: status.staying_replicas)
    await soon(partial(replicas, site), lambda count: count <= 4)
    await site.edit(maxReplicas=None)
    await soon(partial(site.kube.list, IHPA, site.name), lambda found: not found)
    await soon(site.status, lambda status: status.desired_replicas is None)
    assert await replicas(site) >= 2


async def what_does_not_fit_is_reported_and_still_created(site):
    await deploy(site, node_cpu="2", replicas=2, rate=150, maxReplicas=4)
    assert "add 1 node like" in (await reported(site, "NoRoom")).message
    await soon(site.pods, lambda pods: sum(not pod.spec.node_name for pod in pods) >= 1)


async def pods_that_cannot_be_resized_scale_by_count_alone(site):
    restarts = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
    container = {"name": "api", "image": "x", "resources": guaranteed("1"), "resizePolicy": restarts}
    await deploy(site, rate=120, maxReplicas=8, pod={"containers": [container]})
    await soon(site.latency, lambda seconds: 0 < seconds < 0.2)
    await site.condition("Ready", "CountOnly")
    assert (await replicas(site) >= 3, site.resizes()) == (True, [])


async def so_do_pods_with_only_pod_level_resources(site):
    pod = {"containers": [{"name": "api", "image": "x"}], "resources": guaranteed("500m")}
    await deploy(site, rate=45, maxReplicas=4, pod=pod)
    await soon(site.latency, lambda seconds: 0 < seconds < 0.2)
    await site.condition("Ready", "CountOnly")
    assert (await replicas(site) >= 2, site.resizes()) == (True, [])


async def a_preview_changes_no_count(site):
    await deploy(site, rate=30, minReplicas=3, mode="Preview")
    await soon(site.status, lambda status: status.desired_replicas == 3)
    await throughout(3, partial(replicas, site), lambda count: count == 1)


async def the_users_own_ihpa_takes_it_as_a_provider(site):
    floor = {"type": "Static", "priority": 1, "static": {"replicas": 1}}
    ours = {
        "type": "Dynamic",
        "priority": 1,
        "dynamic": {"portraitType": "Agreement", "algorithm": {"type": "Agreement"}},
    }
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 1, "maxReplicas": 9}
    await site.add(IHPA.api_version, IHPA.name, "theirs", spec=spec | {"portraitProviders": [floor]})
    await deploy(site, rate=30, minReplicas=3)
    await reported(site, "ConflictingAutoscaler")
    await site.add(IHPA.api_version, IHPA.name, "theirs", spec=spec | {"portraitProviders": [floor, ours]})
    await soon(partial(replicas, site), lambda count: count == 3)
    assert [each.key.name for each in await site.kube.list(IHPA, site.name)] == ["theirs"]


async def a_fleet_can_be_the_workload(site):
    service, sla, deployment = site.workload(rate=30, minReplicas=3).manifests()
    template = deployment["spec"]["template"]
    template["spec"]["nodeSelector"] = {"kubernetes.io/hostname": template["spec"].pop("nodeName")}
    await site.add(
        GAME_SERVER_SET.api_version, GAME_SERVER_SET.name, "web", spec={"replicas": 1, "gameServerTemplate": template}
    )
    await site.apply(service, sla)
    await soon(site.pods, lambda pods: sum(pod.running for pod in pods) == 3)
    await soon(site.cpu, lambda cpu: cpu < 1000)


async def a_starved_pod_moves_once_a_node_has_room_and_nothing_forbids_it(site):
    budget = {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0}
    await site.add(BUDGET.api_version, BUDGET.name, "web", spec=budget)
    await deploy(site, node_cpu="3", replicas=2, rate=180, moveAfterSeconds=2)
    assert "same node" in (await reported(site, "NoBetterNode", "Moved")).message
    await site.add(PAUSE.api_version, PAUSE.name, "careful", spec={"mode": "GrowOnly"})
    await add_node(site, "spare", "8")
    await reported(site, "GrowOnly", "Moved")
    await site.kubectl("delete", "pause", "careful")
    await reported(site, "DisruptionBudget", "Moved")
    before = {pod.key.name for pod in await site.pods()}

    await site.add(BUDGET.api_version, BUDGET.name, "web", spec=budget | {"maxUnavailable": 1})
    await reported(site, "NodeFull", "Moved")
    await soon(site.status, lambda status: find_condition(status.conditions, "TargetMet").status == "True")
    move, after = (await site.status()).last_move, await site.pods()
    assert sorted(pod.spec.node_name for pod in after) == [move.source, move.to]
    assert before - {pod.key.name for pod in after} == {move.pod}
    (event,) = await site.events("Moved")
    assert event.startswith(f"evicted {move.pod} on {site.name}-pool")


async def the_pods_of_one_zone_carry_the_load_when_the_other_is_lost(site):
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    await add_node(site, "doomed", "32")
    pod = {"topologySpreadConstraints": [spread | {"matchLabelKeys": ["app"]}]}
    await deploy(site, replicas=2, rate=200, pod=pod, maxResources={"cpu": 2}, maxReplicas=6, survive="Zone")
    # Four cores of work need three pods of two cores, and so three in each zone.
    await soon(site.pods, lambda pods: sum(pod.running for pod in pods) == 6)
    await soon(site.latency, lambda seconds: seconds < 0.2)
    await soon(
        site.pods, lambda pods: all(pod.applied_size("api").cpu.request > 4000 / 3 for pod in pods if pod.running)
    )

    lost = f"{site.name}-doomed"
    await site.kubectl("cordon", lost)
    await site.kubectl("delete", "pods", f"--field-selector=spec.nodeName={lost}")

    async def survivors():
        return [pod.applied_size("api").cpu.request for pod in await site.pods() if pod.running]

    await soon(survivors, lambda sizes: len(sizes) == 3 and sum(sizes) > 4000)
    await soon(site.latency, lambda seconds: seconds < 0.2)


async def a_single_zone_is_reported(site):
    await deploy(site, rate=30, maxReplicas=6, survive="Zone")
    assert "not spread over two zones" in (await reported(site, "NotSpread")).message


async def a_count_that_cannot_be_stored_only_rises(site):
    await site.add("v1", "ResourceQuota", "none", spec={"hard": {"count/workloadsizes.trimtab.io": "0"}})
    await soon(partial(site.kube.get, RESOURCE_QUOTA, Key(site.name, "none")), lambda quota: quota.status.used)
    terms = {"metric": {"cpuUtilization": 70}, "minReplicas": 2, "scaleInSeconds": 1, "survive": "None"}
    await deploy(site, cpu="100m", rate=0, **terms)
    await soon(partial(replicas, site), lambda count: count == 2)
    await site.edit(minReplicas=1)
    assert "cannot be written" in (await reported(site, "NotStored")).message
    await throughout(8, partial(replicas, site), lambda count: count == 2, every=0.5)
    await site.kubectl("delete", "resourcequota", "none")
    await soon(partial(replicas, site), lambda count: count == 1)


async def memory_grows_after_a_kill(site):
    """Virtual nodes kill nothing, so the test reports the kill as a kubelet would."""
    await site.deploy()
    await site.condition("TargetMet", "OnTarget")
    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": clock.now()}}
    patch = [{"op": "add", "path": "/status/containerStatuses/0/lastState", "value": killed}]

    async def memory():
        (pod,) = await site.pods()
        if not pod.container_status("api").last_state.terminated:  # a virtual node's next report leaves it out
            path = POD.path(*pod.key, "status")
            await site.kube.request("PATCH", path, patch, content_type="application/json-patch+json")
        return pod.applied_size("api").memory

    await soon(memory, lambda amount: (amount.request, amount.limit) == (228 * 2**20,) * 2)


SCENARIOS = (
    a_starved_pod_moves_once_a_node_has_room_and_nothing_forbids_it,
    the_pods_of_one_zone_carry_the_load_when_the_other_is_lost,
    a_single_zone_is_reported,
    a_count_that_cannot_be_stored_only_rises,
    memory_grows_after_a_kill,
    a_fleet_can_be_the_workload,
    out_and_in_and_handed_back,
    what_does_not_fit_is_reported_and_still_created,
    pods_that_cannot_be_resized_scale_by_count_alone,
    so_do_pods_with_only_pod_level_resources,
    a_preview_changes_no_count,
    the_users_own_ihpa_takes_it_as_a_provider,
)


@pytest.fixture(scope="module")
async def outcomes(tmp_path_factory):
    options = Options(
        nodes=0, period=1, services="watcher,recommender,contention,resizer,horizontal,gameserver,simulator"
    )
    async with Sandbox(tmp_path_factory.mktemp("sandbox"), options) as sandbox:

        async def play(number, scenario):
            async with Site(sandbox, f"count-{number}") as site:
                await scenario(site)

        tasks = {each: asyncio.create_task(play(number, each)) for number, each in enumerate(SCENARIOS)}
        yield tasks
        await asyncio.gather(*tasks.values(), return_exceptions=True)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
async def test(outcomes, scenario):
    await outcomes[scenario]
