"""Pausing a part, releasing, and trading places with the real HPA. The scenarios run side by side."""

import asyncio
import json
from functools import partial

import pytest
import yaml

from tests.builders import MI, resources
from tests.integration.site import Site
from tests.operations import estate
from tests.operations.estate import attempt, disturbances, on_target, replicas, sizes, soon, trimtab
from tests.unit.horizontal.specs import resource
from tests.waiting import steady, throughout
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.kinds import DEPLOYMENT, HPA, NODE, POD, SERVICE
from trimtab.api.meta import Key, find_condition
from trimtab.api.pause import PAUSE
from trimtab.api.size import Amount, Size
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab.runtime.jobs import in_background
from trimtab_resizer.role import ROLE as RESIZER
from trimtab_sandbox import manifests
from trimtab_sandbox.workload import CONTAINER

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


async def add_hpa(site, least=1):
    spec = {"scaleTargetRef": WEB, "minReplicas": least, "maxReplicas": 8, "metrics": [resource(averageUtilization=60)]}
    await site.add(HPA.api_version, HPA.name, "web", spec=spec)


async def hpa_is_active(site):
    status = json.loads(await site.kube.request("GET", HPA.path(site.name, "web")))["status"]
    return any((each["type"], each["status"]) == ("ScalingActive", "True") for each in status.get("conditions", ()))


async def under_an_hpa(site):
    """1.6 cores of work on six pods of 500m."""
    service, _, deployment = site.workload(cpu="500m", rate=0, replicas=6).manifests()
    await site.apply(service, deployment)
    await soon(partial(sizes, site), lambda found: len(found) == 6)
    await site.set_load(requests_per_second=80)
    await soon(site.latency, lambda seconds: 0 < seconds < 0.1)
    await add_hpa(site, least=2)
    await soon(partial(hpa_is_active, site))


def scales(site):
    return [write["requestObject"]["spec"]["replicas"] for write in site.writes("scale")]


async def an_sla_takes_over_from_the_hpa_and_hands_back(site):
    await under_an_hpa(site)
    async with on_target(site):
        sla = (await trimtab(site, "suggest", "deploy/web", "-n", site.name, "--watch=1s"))["sla"]
        assert (sla["spec"]["minReplicas"], sla["spec"]["maxReplicas"]) == (2, 8)
        sla["spec"] |= {"mode": "Auto", "scaleInSeconds": 2, "metric": {"responseTime": "200m"}}
        await site.apply(sla)
        await soon(site.status, lambda status: (status.desired_replicas or 6) <= 3)
        assert disturbances(site) == []

        await site.kube.request("DELETE", HPA.path(site.name, "web"))
        await soon(partial(sizes, site), lambda found: len(found) <= 4 and min(found) > 500)
        order = [write["objectRef"].get("subresource") for write in site.writes()]
        assert order.index("resize") < order.index("scale")  # those that stay grew first

        await trimtab(site, "release", "sla/web", "-n", site.name, "--yes")
        written = len(site.writes())
        await add_hpa(site)
        await soon(partial(hpa_is_active, site))
        await throughout(4, partial(sizes, site), lambda found: set(found) == {500} and sum(found) > 1600)
        assert disturbances(site, written) == []


async def the_suggested_ihpa_takes_the_hpas_place(site):
    await under_an_hpa(site)
    count, key = await steady(partial(replicas, site), 4), Key(site.name, "web")
    suggested = await attempt(site, "suggest", "hpa/web", "-n", site.name)
    assert suggested.code == 0, suggested.errors
    await site.apply(yaml.safe_load(suggested.output))
    await soon(partial(site.kube.get, IHPA, key), lambda ihpa: ihpa.status.current_portrait_value)
    await site.kube.patch(IHPA, key, {"spec": {"scaleMode": "Auto"}})
    await site.kube.request("DELETE", HPA.path(*key))
    profile = await soon(partial(site.kube.get, REPLICA_PROFILE, key), lambda found: found and found.status.conditions)
    assert (profile.spec.online_replicas, scales(site)) == (count, [])


async def an_interrupted_release_finishes_when_it_is_run_again(site):
    await asyncio.gather(estate.outgrow_template(site, rate=80), estate.park_two(site))
    arguments = "release", "-n", site.name, "--remove-gates"
    # Once the pod's usage is known: its second pod will get half of 1.6 cores of work.
    planned = await soon(
        partial(trimtab, site, *arguments, "--dry-run"), lambda plan: "quieter hour" in "".join(plan["notes"][:1])
    )
    assert {change["action"] for change in planned["changes"]} == {
        *("Released", "Scaled", "Resized", "Unparked", "FinalizerRemoved", "LabelRemoved", "GateRemoved")
    }
    declined = await attempt(site, *arguments, stdin="n\n")
    assert (declined.code, "scale from 1 to" in declined.errors) == (1, True)
    assert (await replicas(site), len(await estate.parked(site))) == (1, 2)

    async with estate.all_along(partial(sizes, site), lambda found: sum(found) > 1600):
        cut_short = await attempt(site, *arguments, "--timeout=0.001", stdin="y\n")
        assert (cut_short.code, "run it again" in cut_short.errors) == (1, True)
        await trimtab(site, *arguments, "--yes")
        await throughout(2, partial(sizes, site), lambda found: set(found) == {500} and sum(found) > 1600)
    await soon(partial(sizes, site, "shop"), lambda found: found == [200] * 3)
    assert [each["action"] for each in (await trimtab(site, *arguments, "--yes"))["changes"]] == ["Released"]
    assert SUBJECT_TO_LABEL not in (await site.kube.get(SERVICE, Key(site.name, "web"))).metadata.labels


async def a_release_keeps_the_target_while_new_pods_start_one_by_one(site):
    async def start_in_turn():
        while True:
            if waiting := [pod for pod in await site.pods() if pod.running and not pod.ready_since]:
                # It takes as long to start as the release needs to see it, on a busy machine too.
                await soon(partial(site.kube.get, POD, waiting[0].key), lambda pod: not began or enlarged(pod))
                await site.kube.patch(POD, waiting[0].key, {"status": {"conditions": [started]}}, "status")
            await asyncio.sleep(1)

    def enlarged(pod):
        return pod.applied_size(CONTAINER).cpu.request > 1600

    started, began = {"type": "example.com/started", "status": "True"}, False
    async with in_background(start_in_turn()):
        await estate.outgrow_template(site, rate=80, pod={"readinessGates": [{"conditionType": started["type"]}]})
        began = True
        async with on_target(site):
            await trimtab(site, "release", "sla/web", "-n", site.name, "--yes")
            await throughout(2, partial(sizes, site), lambda found: set(found) == {500} and sum(found) > 1600)


async def a_release_restores_every_kind_and_names_a_pod_with_no_template(site):
    """The SLA's bounds set the sizes, so that they depend on no measurement."""
    bounds = {"minResources": {"cpu": "600m"}, "maxResources": {"cpu": "600m"}}
    lone, agent = site.workload(cpu="500m", rate=5, maxReplicas=1, **bounds), site.workload("agent", rate=0)
    agent.sla_spec = {"minResources": {"cpu": "1200m"}, "maxResources": {"cpu": "1200m"}}
    template = agent.deployment()["spec"]["template"]
    labels = {"app": "agent", "role": "daemon"}  # or the DaemonSet would adopt the bare pod
    daemons = {"selector": {"matchLabels": labels}, "template": template | {"metadata": {"labels": labels}}}
    await site.apply(*lone.manifests(), agent.service(), agent.sla())
    await site.add("apps/v1", "DaemonSet", "agent", spec=daemons)
    await site.add("v1", "Pod", "bare", **template)
    await soon(partial(sizes, site), lambda found: found == [600])
    await soon(partial(sizes, site, "agent"), lambda found: found == [1200, 1200])
    await soon(partial(trimtab, site, "release", "-n", site.name, "--dry-run"), lambda plan: len(plan["notes"]) == 1)

    result = await attempt(site, "release", "-n", site.name, "--yes")
    assert (result.code, f"pod/bare in {site.name} stays at 1200m" in result.errors) == (1, True), result.errors
    assert (await sizes(site), await replicas(site), sorted(await sizes(site, "agent"))) == ([500], 1, [1000, 1200])


async def a_release_adds_no_replica_that_does_not_fit(site):
    """1.6 cores of work on a pod of 3, on a node of 4 that has room for two pods of the template's size."""
    node = manifests.node(f"{site.name}-small")
    await site.kube.create(NODE, "", node)
    web = site.workload(cpu="500m", rate=80, minResources={"cpu": 3}, maxResources={"cpu": 3})
    web.sla_spec["metric"] = {"cpuUtilization": 70}
    web.pod_spec = {"nodeSelector": {"kubernetes.io/hostname": node["metadata"]["name"]}}
    await site.apply(*web.manifests())
    planned = partial(trimtab, site, "release", "sla/web", "-n", site.name, "--dry-run")
    await soon(planned, lambda plan: "the nodes have room for 2 more" in "".join(plan["notes"]))

    result = await attempt(site, "release", "sla/web", "-n", site.name, "--yes")
    assert (result.code, "the nodes have room for 2 more" in result.errors) == (1, True), result.errors
    assert (await sizes(site), await replicas(site)) == ([3000], 1)


async def a_crash_looping_pod_gets_its_template_back_after_its_sla_is_gone(site):
    service, _, deployment = site.workload(cpu="500m", rate=0).manifests()
    await site.apply(service, deployment)
    await soon(partial(sizes, site), lambda found: found == [500])
    (pod,) = await site.pods()
    small = {
        "spec": {"containers": [{"name": CONTAINER, "resources": resources(10, memory="64Mi", memory_limit="64Mi")}]}
    }
    as_resizer = {"query": {"fieldManager": RESIZER.account}, "content_type": "application/strategic-merge-patch+json"}
    await site.kube.request("PATCH", POD.path(*pod.key, "resize"), small, **as_resizer)
    await soon(partial(sizes, site), lambda found: found == [10])
    await site.set_load(memory_usage="100Mi")
    await soon(site.pods, lambda pods: pods[0].container_status(CONTAINER).restart_count > 2)

    await trimtab(site, "release", "-n", site.name, "--yes")
    template = Size(Amount(500, 500), Amount(128 * MI, 128 * MI))
    await soon(site.pods, lambda pods: [each.container(CONTAINER).resources.size for each in pods] == [template])


async def grow_only_adds_and_takes_nothing_away(site):
    await trimtab(site, "pause", "-n", site.name, "--grow-only")
    await asyncio.gather(site.deploy(cpu="2", rate=10), estate.start_ihpa(site), estate.start_fleet(site))
    lobby = Key(site.name, "lobby")
    await estate.ask_for(site, 1)
    await site.kube.patch(WHOLE_SET, lobby, {"spec": {"replicas": 1}})
    await soon(site.status, lambda status: status.binding == "GrowOnly")
    fleet = await soon(partial(site.kube.get, WHOLE_SET, lobby), lambda found: found.status.observed_generation == 2)
    assert find_condition(fleet.status.conditions, "Ready").reason == "GrowOnly"
    assert (await sizes(site), await sizes(site, "shop"), await estate.idle_servers(site)) == ([2000], [200] * 3, 3)

    await site.set_load(requests_per_second=120)
    await estate.ask_for(site, 4)
    await site.kube.patch(WHOLE_SET, lobby, {"spec": {"replicas": 4}})
    await soon(site.cpu, lambda cpu: cpu > 2400)
    await soon(partial(sizes, site, "shop"), lambda found: len(found) == 4)
    await soon(partial(estate.idle_servers, site), lambda count: count == 4)


async def resuming_goes_on_from_a_count_that_was_set_by_hand(site):
    await site.deploy(rate=20, maxReplicas=9, survive="None")
    await soon(partial(site.kube.list, REPLICA_PROFILE, site.name))
    await trimtab(site, "pause", "sla/web", "-n", site.name)
    await site.condition("Scaling", "Paused")
    await site.kube.patch(DEPLOYMENT, Key(site.name, "web"), {"spec": {"replicas": 4}})
    await soon(partial(sizes, site), lambda found: len(found) == 4)
    await trimtab(site, "resume", "sla/web", "-n", site.name)
    await soon(partial(site.kube.list, REPLICA_PROFILE, site.name), lambda found: not found[0].spec.paused)
    await throughout(3, partial(replicas, site), lambda count: count == 4)
    assert scales(site) == []


async def a_tenant_pauses_its_own_and_cannot_lift_the_administrators(site):
    await site.deploy(mode="Preview")
    slas = {"apiGroups": ["systemautoscaler.polimi.it"], "resources": ["*"], "verbs": ["*"]}
    tenant, web = await estate.account(site, slas), ("sla/web", "-n", site.name)

    async def refused(*arguments, kubeconfig=None):
        result = await attempt(site, *arguments, kubeconfig=kubeconfig)
        return result.code, result.errors.removeprefix("trimtab: ").strip()

    async def lacks(permission, *arguments):
        """The API server takes a moment to learn of a new role."""
        await soon(partial(refused, *arguments, kubeconfig=tenant), lambda said: said[0] == 1 and permission in said[1])

    assert await refused("pause", "sla/wbe", "-n", site.name) == (
        2,
        f"sla/wbe in {site.name}: there is none; did you mean sla/web -n {site.name}?",
    )
    await lacks(f"create pauses in {site.name}", "pause", *web)

    await estate.account(site, slas, {"apiGroups": ["trimtab.io"], "resources": ["pauses"], "verbs": ["*"]})
    await lacks("list pods", "release", *web, "--yes")
    assert await site.kube.list(PAUSE, site.name) == []
    assert (await trimtab(site, "pause", *web, "--grow-only", kubeconfig=tenant))["changes"][0]["kind"] == "Pause"
    await site.condition("Paused", "GrowOnly")

    await trimtab(site, "pause", "-n", site.name)
    assert "may still hold" in (await trimtab(site, "resume", *web, kubeconfig=tenant))["notes"][0]
    assert (await refused("resume", "-n", site.name, kubeconfig=tenant))[0] == 1
    assert (await refused("resume", *web))[1].endswith(f"run trimtab resume -n {site.name}")
    assert "ClusterPause" in (await site.condition("Paused", "Paused")).message


SCENARIOS = (
    an_sla_takes_over_from_the_hpa_and_hands_back,
    the_suggested_ihpa_takes_the_hpas_place,
    an_interrupted_release_finishes_when_it_is_run_again,
    a_release_keeps_the_target_while_new_pods_start_one_by_one,
    a_release_restores_every_kind_and_names_a_pod_with_no_template,
    a_release_adds_no_replica_that_does_not_fit,
    a_crash_looping_pod_gets_its_template_back_after_its_sla_is_gone,
    grow_only_adds_and_takes_nothing_away,
    resuming_goes_on_from_a_count_that_was_set_by_hand,
    a_tenant_pauses_its_own_and_cannot_lift_the_administrators,
)


@pytest.fixture(scope="module")
async def outcomes(sandbox, request):
    async def play(scenario):
        async with Site(sandbox, f"leaving-{SCENARIOS.index(scenario)}") as site:
            await estate.enlarge_node(site)
            await scenario(site)

    await sandbox.until_ready()
    chosen = [item.callspec.params["scenario"] for item in request.session.items if item.path == request.path]
    tasks = {scenario: asyncio.create_task(play(scenario)) for scenario in chosen}
    yield tasks
    await asyncio.gather(*tasks.values(), return_exceptions=True)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
async def test(outcomes, scenario):
    await outcomes[scenario]
