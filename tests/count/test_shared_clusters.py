"""Counts beside Jobs, operators, quotas and people. The scenarios run side by side, with a 1 s period."""

import asyncio
import json
from functools import partial

import pytest

from tests.horizontal.stage import Stage, soon, target
from tests.programs import TRIMTAB, run
from tests.unit.horizontal.specs import cron, dynamic, external, per_pod, reactive, resource, static, window
from tests.waiting import throughout
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import CRD, DEPLOYMENT, HPA, POD, RESOURCE_QUOTA, SLA, Kind
from trimtab.api.meta import Object
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.workload import guaranteed

OPERATOR = "operator.example/v1"
SHARD, GRID = (Kind(name, OPERATOR, f"{name.lower()}s", Object) for name in ("Shard", "Grid"))


def definition(kind):
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size", "labelSelectorPath": ".spec.pods"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"scale": scale}}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]}
    return manifests.manifest(CRD.api_version, CRD.name, f"{kind.plural}.{kind.group}", spec=spec)


async def adopt(stage, child_kind, child, kind, name):
    """Makes an operator's resource that owns the child."""
    body = manifests.manifest(OPERATOR, kind.name, name, stage.name, spec={"size": 2, "pods": "app=web"})
    owner = await soon(partial(stage.kube.create, kind, stage.name, body))  # once its CRD is served
    reference = target(name, kind.name, OPERATOR) | {"uid": owner.metadata.uid, "controller": True}
    await stage.kube.patch(child_kind, stage.key(child), {"metadata": {"ownerReferences": [reference]}})


async def limit(stage, hard):
    await stage.add("v1", "ResourceQuota", "team", spec={"hard": hard})
    await soon(partial(stage.get, RESOURCE_QUOTA, "team"), lambda quota: quota.status.hard.keys() == hard.keys())


async def scale_by_hand(stage, replicas):
    await stage.kube.patch(DEPLOYMENT, stage.key(), {"spec": {"replicas": replicas}}, "scale")


async def stays(stage, replicas):
    await throughout(4, stage.scale, lambda scale: scale == replicas, every=0.5)


async def asked_for(stage):
    portrait = await stage.get(PORTRAIT, "web-reactive")
    return portrait and portrait.status.portrait_data and portrait.status.portrait_data.static.replicas


async def roll_out(stage, replicas):
    before = {pod.key for pod in await stage.pods()}
    await stage.change(DEPLOYMENT, template={"metadata": {"annotations": {"release": "next"}}})
    await soon(stage.pods, lambda pods: len(pods) == replicas and not before & {pod.key for pod in pods})


async def an_overload_with_few_ready_pods_takes_none_away(stage):
    await stage.start(6, gate=False, cpu="1500m", running=2)
    await stage.set_metric("backlog", 45)
    await stage.autoscale(dynamic(reactive(external("backlog", value=30))))
    await stage.reason(IHPA, "ScalingActive", "SucceededAutoscaling")
    await stays(stage, 6)


async def an_earlier_recommendation_adds_no_pod(stage):
    await stage.start(2, gate=False)
    await stage.set_metric("backlog", 120)
    portrait = reactive(external("backlog", averageValue=10), scaleDownStabilization="1h")
    await stage.autoscale(dynamic(portrait), maxReplicas=3)
    await stage.scaled_to(3)
    await stage.set_metric("backlog", 5)
    await soon(partial(asked_for, stage), lambda count: count == 3)
    await stage.change(IHPA, maxReplicas=20)
    await stays(stage, 3)


async def finished_pods_are_not_pods_without_a_sample(stage):
    await stage.start(2, gate=False)
    finished = await stage.pods()
    for pod in finished:
        await stage.kube.patch(POD, pod.key, {"status": {"phase": "Succeeded"}}, "status")
    running = await soon(stage.states, lambda states: len(states) == 2)
    for name in running:
        await stage.set_metric("sessions", 15, pod=name)
    await stage.portrait(reactive(per_pod("sessions", averageValue=10)), "web-reactive")
    await soon(partial(asked_for, stage), lambda count: count == 3)


async def a_job_with_its_labels_stops_no_count_and_what_a_user_added_stays(stage):
    workload = await stage.deploy(cpu="300m", rate=5, minReplicas=1, maxReplicas=1)
    await soon(partial(stage.get, IHPA, "web-sla"))
    ours = (await stage.raw(IHPA.path(*stage.key("web-sla"))))["spec"]["portraitProviders"]
    added = {"behavior": {"scaleDown": {"disabled": True}}, "portraitProviders": [static(1), *ours]}
    await stage.change(IHPA, "web-sla", **added)
    template = workload.deployment()["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    await stage.add("batch/v1", "Job", "migrate", spec={"template": template})
    await soon(stage.status, lambda status: status.pods == 2)
    await stage.edit(minReplicas=3, maxReplicas=3)
    await stage.scaled_to(3)

    await stage.edit(minReplicas=None, maxReplicas=None)
    await soon(partial(stage.get, REPLICA_PROFILE, "web-sla"), lambda profile: profile is None)
    await stage.edit(minReplicas=4, maxReplicas=4)
    await stage.scaled_to(4)
    spec = (await stage.get(IHPA, "web-sla")).spec
    types = sorted(each.type for each in spec.portrait_providers)
    assert (spec.behavior.scale_down.disabled, types) == (True, ["Dynamic", "Static"])


async def an_hpa_two_operators_up_is_a_rival(stage):
    workload = await stage.deploy(replicas=2, minReplicas=3, mode="Preview")
    await adopt(stage, DEPLOYMENT, "web", SHARD, "east")
    await adopt(stage, SHARD, "east", GRID, "main")
    await stage.apply(workload.hpa(60, scaleTargetRef=target("main", "Grid", OPERATOR), maxReplicas=4))
    await stage.reason(SLA, "Conflict", "RivalAutoscaler", saying="HorizontalPodAutoscaler web")
    flags = [
        "--watch=0",
        "--output=json",
        f"--namespace={stage.name}",
        f"--kubeconfig={stage.sandbox.plane.kubeconfig}",
    ]
    printed = json.loads(await soon(partial(run, *TRIMTAB, "suggest", "deploy/web", *flags)))
    assert any("through Grid/main" in note for note in printed["notes"])
    assert "maxReplicas" not in printed["sla"]["spec"]

    await stage.edit(mode="Auto")
    await stage.reason(SLA, "Scaling", "ConflictingAutoscaler", saying="Grid/main")
    assert (await stage.scale(), stage.resizes()) == (2, [])
    await stage.remove(HPA)
    await soon(stage.scale, lambda scale: scale >= 3)


async def an_hpa_below_the_target_is_a_rival_too(stage):
    await stage.start(2, gate=False)
    await adopt(stage, DEPLOYMENT, "web", SHARD, "east")
    await stage.apply(stage.workload().hpa(60, minReplicas=2, maxReplicas=2))
    await stage.autoscale(static(5), of=target("east", "Shard", OPERATOR))
    await stage.reason(IHPA, "Stalled", "ConflictingAutoscaler", saying="Deployment/web")


async def an_sla_leaves_a_zero_alone_until_it_is_raised(stage):
    await stage.deploy(cpu="300m", rate=5, minReplicas=2, maxReplicas=6)
    await stage.scaled_to(2)
    await scale_by_hand(stage, 0)
    await stage.reason(SLA, "Scaling", "ScalingDisabled")
    await stays(stage, 0)
    await scale_by_hand(stage, 4)
    await stage.reason(IHPA, "Ready", "Active", "web-sla")
    await stays(stage, 4)


async def an_ihpa_raises_only_its_own_zero(stage):
    await stage.start(1, gate=False)
    await stage.autoscale(static(0), minReplicas=0)
    await stage.scaled_to(0)
    await stage.change(IHPA, portraitProviders=[static(2)])
    await stage.reason(REPLICA_PROFILE, "Ensured", "ReplicaProfileEnsured", saying="2 online")
    await scale_by_hand(stage, 0)
    await stage.reason(IHPA, "Ready", "ScalingDisabled")
    await stage.change(IHPA, portraitProviders=[static(3)])
    await stays(stage, 0)
    await scale_by_hand(stage, 1)
    await stage.scaled_to(3)


async def a_profile_alone_leaves_a_zero_too(stage):
    await stage.start(0, gate=False)
    await stage.profile(2)
    await stage.reason(REPLICA_PROFILE, "Ready", "ScalingDisabled")
    await scale_by_hand(stage, 1)
    await stage.scaled_to(2)


async def a_count_stops_a_pod_short_of_its_quota_and_names_it(stage):
    await limit(stage, {"pods": "4"})
    await stage.deploy(cpu="200m", rate=60, maxResources={"cpu": "200m"}, maxReplicas=9)
    await stage.reason(SLA, "Scaling", "Quota", saying="ResourceQuota team (pods) holds the count at 3")
    await stage.reaches(3)
    await roll_out(stage, 3)
    await limit(stage, {"pods": "5"})
    await stage.scaled_to(4)


async def resizes_leave_room_for_a_rollout(stage):
    await limit(stage, {"requests.cpu": "2"})
    await stage.deploy(cpu="300m", rate=300, replicas=3)
    await stage.reason(SLA, "TargetMet", "Quota", saying="ResourceQuota team")
    await soon(stage.pods, lambda pods: sum(pod.applied_size("api").cpu.request for pod in pods) == 1700)
    await roll_out(stage, 3)


async def what_can_never_act_says_so(stage):
    await stage.start(1, gate=False)
    never_opens = cron(window("0 6 * * *", "0 * * * *", 2))
    await stage.autoscale(never_opens, dynamic(reactive(resource(averageUtilization=95))))
    said = await stage.reason(IHPA, "UnsupportedFields", "UnsupportedFields", saying="can never raise the count")
    assert "never opens" in said.message


async def a_daemon_set_has_no_count(stage):
    service, sla, deployment = stage.workload(cpu="100m", rate=1, maxReplicas=3).manifests()
    spec = {name: deployment["spec"][name] for name in ("selector", "template")}
    await stage.apply(service, sla, deployment | {"kind": "DaemonSet", "spec": spec})
    await stage.reason(SLA, "Scaling", "NoSingleWorkload", saying="DaemonSet/web")


async def the_load_runs_in_the_container_that_the_sla_names(stage):
    containers = [{"name": name, "image": "example/web", "resources": guaranteed("200m")} for name in ("mesh", "api")]
    await stage.deploy(rate=30, pod={"containers": containers}, metric={"cpuUtilization": 60})
    await soon(stage.cpu, lambda cpu: cpu > 600)


SCENARIOS = (
    an_overload_with_few_ready_pods_takes_none_away,
    an_earlier_recommendation_adds_no_pod,
    finished_pods_are_not_pods_without_a_sample,
    a_job_with_its_labels_stops_no_count_and_what_a_user_added_stays,
    an_hpa_two_operators_up_is_a_rival,
    an_hpa_below_the_target_is_a_rival_too,
    an_sla_leaves_a_zero_alone_until_it_is_raised,
    an_ihpa_raises_only_its_own_zero,
    a_profile_alone_leaves_a_zero_too,
    a_count_stops_a_pod_short_of_its_quota_and_names_it,
    resizes_leave_room_for_a_rollout,
    what_can_never_act_says_so,
    a_daemon_set_has_no_count,
    the_load_runs_in_the_container_that_the_sla_names,
)


@pytest.fixture(scope="module")
async def outcomes(tmp_path_factory):
    options = Options(nodes=0, period=1, services="watcher,recommender,contention,resizer,horizontal")
    async with Sandbox(tmp_path_factory.mktemp("sandbox"), options) as sandbox:
        await manifests.apply(sandbox.kube, map(definition, (SHARD, GRID)))

        async def play(number, scenario):
            async with Stage(sandbox, f"shared-{number}", exporter=None) as stage:
                await scenario(stage)

        tasks = {each: asyncio.create_task(play(number, each)) for number, each in enumerate(SCENARIOS)}
        yield tasks
        await asyncio.gather(*tasks.values(), return_exceptions=True)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
async def test(outcomes, scenario):
    await outcomes[scenario]
