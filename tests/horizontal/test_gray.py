"""Gray changes of a Deployment, stability checkers, and a crash in the middle."""

import asyncio
import os
import shutil
import signal
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from itertools import pairwise

import msgspec

from tests.horizontal.stage import scenario, soon
from tests.unit.horizontal.specs import checker, dynamic, external, gray, of_service, per_pod, reactive, static
from tests.waiting import eventually, throughout
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Object

SLICES = Kind("EndpointSlice", "discovery.k8s.io/v1", "endpointslices", Object)


@asynccontextmanager
async def recording(stage, *kinds):
    """Every version of these kinds' objects. One etcd numbers them all, so they can be put in order."""
    seen = []

    async def follow(kind, version):
        async for event in stage.kube.watch(kind, stage.name, version, 280):
            seen.extend([] if event.type == "BOOKMARK" else [msgspec.json.decode(event.object)])

    versions = [(await stage.raw(kind.path(stage.name)))["metadata"]["resourceVersion"] for kind in kinds]
    tasks = [asyncio.create_task(follow(kind, version)) for kind, version in zip(kinds, versions, strict=True)]
    try:
        yield lambda kind: [
            (int(each["metadata"]["resourceVersion"]), each) for each in seen if each["kind"] == kind.name
        ]
    finally:
        for task in tasks:
            task.cancel()


def steps_in(versions):
    counts = [
        tuple(each["spec"].get(f"{state}Replicas", 0) for state in ("online", "cutoff", "standby"))
        for _, each in versions
    ]
    return [step for step, before in zip(counts, [None, *counts], strict=False) if step != before]


def steps_written(stage):
    """The seconds at which the profile's counts were written."""
    writes = (each for each in stage.writes() if each["objectRef"]["resource"] == REPLICA_PROFILE.plural)
    done = (each for each in writes if each["verb"] == "patch" and each["responseStatus"]["code"] == 200)
    times = (each["requestReceivedTimestamp"] for each in done if each["requestObject"].get("spec"))
    return [datetime.fromisoformat(time).timestamp() for time in times]


async def settled_at(stage, replicas, **spec):
    await stage.start(replicas)
    await stage.autoscale(static(replicas), **spec)
    await stage.reason(REPLICA_PROFILE, "Ensured", "ReplicaProfileEnsured")
    await soon(stage.serving, lambda serving: len(serving) == replicas)


async def finished(stage, replicas):
    await stage.reason(IHPA, "Ready", "Active", saying=f"{replicas} online")
    await stage.reaches(replicas)
    assert (await stage.get(IHPA)).status.gray is None


# From, to, the strategy with its times in seconds, and the profile's counts at each step.
CHANGES = {
    "5 to 1 by Cutoff": (5, 1, ("Cutoff", 50, 4, 6), [(3, 2, 0), (1, 4, 0), (1, 0, 0)]),
    "5 to 1 by Standby": (5, 1, ("Standby", 50, 4, 6), [(3, 0, 2), (1, 0, 4), (1, 0, 0)]),
    "10 to 8 by Deleted": (10, 8, ("Deleted", 10, 1), [(9, 0, 0), (8, 0, 0)]),
}


@scenario(cases=CHANGES)
async def test_the_chosen_pods_leave_the_endpoint_slice_and_then_exactly_they_are_deleted(
    stage, start, goal, strategy, steps
):
    await settled_at(stage, start, behavior=gray(*strategy))
    before = set(await stage.states())
    async with recording(stage, POD, SLICES, REPLICA_PROFILE) as versions:
        await stage.change(IHPA, portraitProviders=[static(goal)])
        await finished(stage, goal)
        survivors = set(await stage.states())
        await soon(
            lambda: len(
                {pod["metadata"]["name"] for _, pod in versions(POD) if "deletionTimestamp" in pod["metadata"]}
            ),
            lambda count: count >= start - goal,
        )

    assert steps_in(versions(REPLICA_PROFILE)) == steps
    chosen = {
        pod["metadata"]["name"] for _, pod in versions(POD) if "kapacitystack.io/pod-state" in pod["metadata"]["labels"]
    }
    deleted_at = {
        pod["metadata"]["name"]: at for at, pod in reversed(versions(POD)) if "deletionTimestamp" in pod["metadata"]
    }
    assert chosen == set(deleted_at) == before - survivors
    assert survivors < before
    for name, at in deleted_at.items():
        endpoints = [each["endpoints"] for version, each in versions(SLICES) if version < at][-1]
        ready = {endpoint["targetRef"]["name"] for endpoint in endpoints if endpoint["conditions"]["ready"]}
        assert name not in ready
        assert survivors <= ready


@scenario
async def test_a_gray_scale_up(stage):
    await settled_at(stage, 2, behavior=gray("Online", 30, 2))
    async with recording(stage, REPLICA_PROFILE) as versions:
        await stage.change(IHPA, portraitProviders=[static(12)])
        await finished(stage, 12)
    assert [online for online, _, _ in steps_in(versions(REPLICA_PROFILE))] == [5, 8, 11, 12]


@scenario
async def test_a_reactive_count_does_not_undo_its_own_change(stage):
    await stage.start(8)
    await stage.set_metric("load", 100)
    await stage.autoscale(dynamic(reactive(of_service("load", value="100"))), behavior=gray("Cutoff", 100, 1, 3600))
    await stage.reason(IHPA, "Ready", "Active")
    await stage.change(IHPA, maxReplicas=4)
    await stage.reaches(4, 4)
    await stage.reason(IHPA, "ScalingLimited", "DesiredWithinRange")
    await stage.change(IHPA, maxReplicas=50)
    await throughout(4, stage.counts, lambda counts: counts == (4, 4, 0))


@scenario
async def test_a_checker_rolls_a_change_back_and_it_resumes_after_the_cool_down(stage):
    """The rule is on the model's own latency, which cutting pods off really does break."""
    await stage.start(4, cpu="500m", load={"requests-per-second": "1", "metrics-window": "1s"})
    slow = checker("Rollback", per_pod("response_time", averageValue="500m"), cool_down=3600)
    await stage.autoscale(static(4), behavior=gray("Cutoff", 50, 1, 3600), stabilityCheckers=[slow])
    await stage.reason(IHPA, "Stable", "ChecksPassed")
    pods = await soon(stage.serving, lambda serving: len(serving) == 4)
    await stage.set_load(requests_per_second=60)  # only now, since it would swamp the first pod to start

    await stage.change(IHPA, portraitProviders=[static(1)])
    assert "(response_time) is > 0.5" in (await soon(partial(stage.events, "RolledBack")))[0]
    await stage.reason(IHPA, "Stable", "CoolingDown")
    await soon(stage.serving, lambda serving: serving == pods)
    await throughout(3, stage.counts, lambda counts: counts == (4, 0, 0))
    assert (await stage.get(IHPA)).status.gray.gray_percent == 0
    assert await stage.events("CutoffPods")
    assert stage.writes("scale") == []

    await stage.set_load(requests_per_second=5)
    await stage.kube.patch(IHPA, stage.key(), {"status": {"coolDown": {"seconds": 1}}}, "status")  # an hour later
    await stage.reaches(1, 3)


@scenario
async def test_a_checker_pauses_a_change_and_so_does_one_that_cannot_see(stage):
    stage.export("queue_depth", 0)
    backlog = checker("Pause", external("queue_depth", value="100"), ">=", cool_down=2)
    await settled_at(stage, 5, behavior=gray("Cutoff", 25, 3600), stabilityCheckers=[backlog])
    await stage.change(IHPA, portraitProviders=[static(1)])
    await stage.reaches(4, 1)

    stage.export("queue_depth", 100)
    await stage.reason(IHPA, "Stable", "Paused")
    await stage.change(IHPA, behavior=gray("Cutoff", 25, 1))
    await throughout(3, stage.counts, lambda counts: counts == (4, 1, 0))
    stage.export("queue_depth", None)
    await stage.reason(IHPA, "Stable", "FailedCheckStability")
    await throughout(3, stage.counts, lambda counts: counts == (4, 1, 0))
    stage.export("queue_depth", 99)
    await finished(stage, 1)


async def test_after_kill_9_and_after_a_wipe_of_nats_a_change_resumes_at_the_same_step(stage):
    await stage.start(9)
    await stage.set_metric("tasks", 9)
    tasks = reactive(external("tasks", averageValue="1"), scaleDownStabilization="2s")
    await stage.autoscale(dynamic(tasks), behavior=gray("Cutoff", 25, 4, 4))
    await stage.reason(IHPA, "Ready", "Active")
    async with recording(stage, REPLICA_PROFILE) as versions:
        await stage.set_metric("tasks", 1)
        await soon(stage.counts, lambda counts: counts[1] >= 4)
        os.kill(stage.sandbox.supervisor.pids["horizontal"], signal.SIGKILL)
        at_the_crash = await stage.states()
        await soon(stage.counts, lambda counts: counts[1] >= 6)
        os.kill(stage.sandbox.supervisor.pids["nats"], signal.SIGKILL)
        await eventually(lambda: "nats" not in stage.sandbox.supervisor.pids)
        shutil.rmtree(stage.sandbox.describe().nats_store)
        await finished(stage, 1)

    steps = steps_in(versions(REPLICA_PROFILE))
    assert steps[-5:] == [(7, 2, 0), (5, 4, 0), (3, 6, 0), (1, 8, 0), (1, 0, 0)], str(steps)
    # It was away for longer than a step, and does not hurry to catch up.
    assert min(later - earlier for earlier, later in pairwise(steps_written(stage)[1:])) > 2
    assert [at_the_crash[name] for name in await stage.states()] == ["Online"]
    assert stage.sandbox.supervisor.deaths["horizontal"] == 1
