"""What guards against shrinking, through a kill of every service, a wipe of NATS and a rollout.

Each workload has a hold of its own, and they play side by side. `tests/unit/test_stored_*.py` have the details.
"""

import asyncio
from functools import partial

import msgspec

from tests.operations.estate import enlarge_node, replicas, sizes
from tests.operations.test_pause import restart_everything_and_wipe_nats
from tests.waiting import eventually
from trimtab.api.kinds import DEPLOYMENT, POD
from trimtab.api.meta import Key, find_condition
from trimtab.api.size import amount_of
from trimtab.api.workload_size import (
    WORKLOAD_SIZE,
    ContainerSize,
    Failover,
    Floor,
    Learned,
    WorkloadSizeStatus,
    manifest_for,
)
from trimtab.runtime import clock
from trimtab_sandbox.workload import CONTAINER

MI = 2**20
soon = partial(eventually, within=150, every=0.5)


async def stored(site, name):
    size = await site.kube.get(WORKLOAD_SIZE, Key(site.name, name))
    assert size, f"there is no WorkloadSize {name} yet"
    return size.status


async def learned(site, name):
    return (await stored(site, name)).containers[0].learned


async def deploy_having_learned(site, name, holds, **options):
    """For a hold that takes too long to provoke."""
    service, sla, deployment = site.workload(name, rate=5, **options).manifests()
    await site.apply(service, deployment)
    owner = DEPLOYMENT.reference(await site.kube.get(DEPLOYMENT, Key(site.name, name)))
    body = manifest_for(owner, WorkloadSizeStatus((ContainerSize(CONTAINER, learned=holds),)))
    await site.kube.apply(WORKLOAD_SIZE, Key(site.name, f"deployment-{name}"), msgspec.to_builtins(body))
    await soon(partial(sizes, site, name))
    await site.apply(sla)


async def roll_out(site, name):
    """All at once, so that no new pod can copy an old one's size."""
    old = {pod.metadata.uid for pod in await site.pods(name)}
    template = {"metadata": {"annotations": {"example.com/build": "2"}}}
    strategy = {"type": "Recreate", "rollingUpdate": None}
    await site.kube.patch(DEPLOYMENT, Key(site.name, name), {"spec": {"strategy": strategy, "template": template}})
    await soon(partial(site.pods, name), lambda pods: pods and old.isdisjoint(pod.metadata.uid for pod in pods))


def asked(site, name, resource, since=0):
    """Every request that was sent for the workload's pods."""
    ours = (each for each in site.resizes()[since:] if each["objectRef"]["name"].startswith(name))
    requests = (each["requestObject"]["spec"]["containers"][0]["resources"].get("requests", {}) for each in ours)
    return [amount_of(each, resource) for each in requests if resource in each]


async def a_kept_peak(site, upset):
    await site.deploy("peak", rate=100, keepPeakPercent=100)
    await soon(partial(learned, site, "deployment-peak"), lambda it: any(each.value > 1800 for each in it.cpu_peaks))
    await site.set_load("peak", requests_per_second=5)
    await upset()
    await roll_out(site, "peak")
    await soon(partial(sizes, site, "peak"), lambda found: found and min(found) > 1800)


async def a_failover(site, upset):
    await deploy_having_learned(site, "failover", Learned(failover=Failover(clock.now(), 100, 2500)), cpu="1")
    await upset()
    await roll_out(site, "failover")
    await soon(partial(sizes, site, "failover"), lambda found: found and min(found) >= 2500)


async def a_harmful_size(site, upset):
    await deploy_having_learned(site, "harmed", Learned(failed=Floor(900, clock.now())), cpu="1")
    await upset()
    await roll_out(site, "harmed")
    await soon(partial(sizes, site, "harmed"), lambda found: found == [900])
    assert min(asked(site, "harmed", "cpu")) == 900

    await site.kubectl("delete", "workloadsize", "deployment-harmed")
    await soon(partial(sizes, site, "harmed"), lambda found: found and max(found) < 900)


async def a_harmful_count(site, upset):
    async def scaling():
        found = find_condition((await site.status("counted")).conditions, "Scaling")
        return found and (found.reason, found.observed_generation)

    status = partial(stored, site, "deployment-counted")
    terms = {"metric": {"cpuUtilization": 70}, "memoryPolicy": "Fixed", "minReplicas": 2, "scaleInSeconds": 1}
    await site.deploy("counted", cpu="100m", rate=0, replicas=3, **terms)
    await soon(partial(replicas, site, "counted"), lambda count: count == 2)
    await site.set_load("counted", memory_usage="200Mi")
    before = await soon(status, lambda it: it.count.floor and it.containers)
    await site.set_load("counted", memory_usage="50Mi")
    await soon(partial(replicas, site, "counted"), lambda count: count == 3)
    await upset()
    await roll_out(site, "counted")
    await site.edit("counted", maxReplicas=9)
    await soon(scaling, lambda found: found == ("RolledBack", 2))
    after = await status()
    assert (await replicas(site, "counted"), after.count.floor, after.count.takeover) == (
        3,
        before.count.floor,
        before.count.takeover,
    )

    await site.kubectl("delete", "workloadsize", "deployment-counted")
    await soon(partial(replicas, site, "counted"), lambda count: count == 2)


async def a_memory_cap(site, upset):
    """A bare pod of 128Mi, which is killed for want of memory at each start."""
    workload = site.workload("leaky", cpu="100m", rate=0, metric={"cpuUtilization": 70})
    template = workload.deployment()["spec"]["template"]
    await soon(partial(site.add, "v1", "Pod", "leaky", **template), lambda _: True)  # once there is a ServiceAccount
    await site.apply(workload.service(), workload.sla())
    await soon(partial(learned, site, "pod-leaky"), lambda it: it.first_sizes)
    await site.set_load("leaky", memory_usage="3Gi")
    # The resizer keeps back a mebibyte until the container runs.
    await soon(partial(asked, site, "leaky", "memory"), lambda found: max(found, default=0) >= 511 * MI)
    await upset()
    await site.kube.patch(POD, Key(site.name, "leaky"), {"metadata": {"labels": {"controller-revision-hash": "2"}}})
    found = await soon(partial(learned, site, "pod-leaky"), lambda it: len(it.first_sizes) == 2)
    assert [each.size.memory.limit for each in found.first_sizes] == [128 * MI] * 2


async def test_holds_outlive_the_services_nats_and_the_pods(site):
    plays = (a_kept_peak, a_failover, a_harmful_size, a_harmful_count, a_memory_cap)
    everyone = asyncio.Barrier(len(plays))

    async def upset():
        if await everyone.wait() == 0:
            await restart_everything_and_wipe_nats(site.sandbox)
        await everyone.wait()

    await enlarge_node(site)
    async with asyncio.TaskGroup() as group:
        for play in plays:
            group.create_task(play(site, upset))
    assert max(asked(site, "leaky", "memory")) <= 512 * MI
