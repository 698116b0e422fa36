"""Sizes that are asked for in annotations, through contention and the resizer."""

from functools import partial

from tests.waiting import eventually
from trimtab.api.kinds import POD
from trimtab.api.size import Requirements
from trimtab.api.size_requests import OVERRIDE, STANDBY, State, override, park, progress, wake
from trimtab_sandbox.workload import guaranteed


async def annotate(site, pod, key, value):
    await site.kube.patch(POD, pod.key, {"metadata": {"annotations": {key: value}}})


async def in_force(site, pod):
    return await eventually(partial(site.kube.get, POD, pod.key), lambda pod: progress(pod).state is State.IN_FORCE)


async def test_a_pod_with_no_sla_is_parked_woken_and_overridden_beside_a_malformed_one(site):
    containers = [{"name": name, "image": "x", "resources": guaranteed("500m")} for name in ("api", "voice")]
    _, _, deployment = site.workload(replicas=2, pod={"containers": containers}).manifests()
    await site.apply(deployment)
    good, bad = await eventually(site.pods, lambda pods: sum(pod.running for pod in pods) == 2)
    await annotate(site, bad, OVERRIDE, "{")

    await annotate(site, good, STANDBY, park(good))
    good = await in_force(site, good)
    assert [good.applied_size(name).cpu.limit for name in ("api", "voice")] == [50, 50]
    await annotate(site, good, STANDBY, wake(good))
    good = await in_force(site, good)
    assert (good.applied_size("voice").cpu.request, wake(good)) == (500, None)
    await annotate(site, good, STANDBY, None)

    await annotate(site, good, OVERRIDE, override({"voice": Requirements(**guaranteed("1", "256Mi"))}))
    assert (await in_force(site, good)).applied_size("voice").requests() == {"cpu": "1", "memory": "256Mi"}
    assert sum(write["responseStatus"]["code"] == 200 for write in site.resizes()) == 3

    await annotate(site, good, OVERRIDE, override({"voice": Requirements(**guaranteed("3"))}))
    events = await eventually(partial(site.events, "ResizeRefused"), lambda events: len(events) == 2)
    assert sorted(event.partition(":")[0] for event in events) == [
        "its node has too little free cpu",
        "the annotation trimtab.io/size-override cannot be read",
    ]


async def test_an_override_outranks_the_sla_until_it_is_removed(site):
    await site.deploy(cpu="1", rate=60)
    (pod,) = await site.pods()
    await annotate(site, pod, OVERRIDE, override({"api": Requirements(**guaranteed("700m"))}))
    await eventually(site.status, lambda status: (status.binding, status.cpu) == ("Override", "700m"))
    await annotate(site, pod, OVERRIDE, None)
    await eventually(site.cpu, lambda cpu: cpu > 1200)


async def test_an_override_gets_its_cpu_whether_or_not_memory_can_be_lowered(site):
    await site.apply(site.workload(resources=guaranteed("500m", "256Mi")).deployment())
    (pod,) = await eventually(site.pods, lambda pods: pods and pods[0].running)
    await annotate(site, pod, OVERRIDE, override({"api": Requirements(**guaranteed("1", "128Mi"))}))
    size = await eventually(site.size, lambda size: size.cpu.request == 1000)
    if await site.lowers_memory_limits():
        assert size.requests()["memory"] == "128Mi"
    else:
        assert "1.33" in (await eventually(partial(site.events, "ResizeRefused")))[0]
    assert {write["responseStatus"]["code"] for write in site.resizes()} <= {200, 409}
