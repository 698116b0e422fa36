"""Faults that must meet a write at just the right moment, which is too rare to leave to a seed."""

import asyncio
from functools import partial

import aiohttp
import pytest

from chaos.diary import Diary
from chaos.faults import Faults
from chaos.rig import Setup, rig_in
from chaos.work import Work
from tests.game.manifests import game_server_set
from tests.integration.site import Site
from tests.waiting import eventually, throughout
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.horizontal.kinds import REPLICA_PROFILE
from trimtab.api.kinds import DEPLOYMENT
from trimtab.api.meta import Key
from trimtab.api.pause import PAUSE
from trimtab.runtime.jobs import in_background
from trimtab.runtime.pauses import FRESH_FOR
from trimtab_sandbox.workload import CONTAINER

RESIZE, SCALE = "resizer patch pods/resize", "horizontal patch deployments/scale"


@pytest.fixture(scope="module")
async def rig(tmp_path_factory):
    async with rig_in(tmp_path_factory.mktemp("chaos"), Setup(lease_seconds=4, nats_servers=1)) as started:
        yield started


@pytest.fixture
async def faults(rig, tmp_path):
    await rig.until_ready()
    made = Faults(rig, Work(rig.cluster.kube), Diary(tmp_path / "diary.jsonl"))
    yield made
    made.disarm()
    rig.proxy.stalled_until.clear()


def exactly(cpu):
    return {"minResources": {"cpu": cpu}, "maxResources": {"cpu": cpu}}


@pytest.mark.parametrize("fault", ["lose_reply", "kill_after"])
async def test_room_taken_by_a_resize_that_nobody_saw_is_not_given_out_again(rig, faults, fault):
    async def sizes():
        return [pod.container(CONTAINER).resources.size.cpu.request for pod in await site.pods()]

    async with Site(rig.cluster, fault.replace("_", "-")) as site:
        await asyncio.gather(*(site.deploy(name, cpu="500m", rate=5, **exactly("1")) for name in "ab"))
        await eventually(lambda: asyncio.gather(site.cpu("a"), site.cpu("b")), lambda cpus: cpus == [1000, 1000])
        await asyncio.gather(*(site.condition("TargetMet", "OnTarget", name) for name in "ab"))

        rig.proxy.stalled_until["pods"] = float("inf")
        await getattr(faults, fault)(RESIZE)
        await site.edit("a", **exactly("2500m"))
        await eventually(sizes, lambda now: now == [2500, 1000])
        await site.edit("a", **exactly("1"))
        await site.edit("b", **exactly("2500m"))
        await throughout(8 if fault == "kill_after" else 3, sizes, lambda now: sum(now) <= 4000)
        rig.proxy.stalled_until.clear()
        await eventually(sizes, lambda now: now == [1000, 2500])


async def test_an_allocation_that_was_planned_before_a_wipe_cannot_land_after_it(rig, faults):
    async def games():
        return await site.kube.list(GAME_SERVER, site.name)

    async def ask(allocator, fleet):
        body = {"namespace": site.name, "requestId": "match", "selectors": [{"gameServerSet": fleet}]}
        async with aiohttp.request("POST", f"http://{rig.allocators[allocator]}/v1/allocate", json=body) as response:
            return (await response.json()).get("state")

    async def hold(write):
        held.append(write)
        await asyncio.Future()

    async with Site(rig.cluster, "frozen") as site:
        held = []
        await site.apply(*(game_server_set(site.name, 1, name=name) for name in ("first", "second")))
        await eventually(games, lambda found: [game.status.current_state for game in found] == ["Ready"] * 2)
        rig.proxy.traps.append(lambda write: hold(write) if "allocate" in write.kind else None)
        async with in_background(eventually(partial(ask, 0, "first"), lambda _: held, within=120)):
            await eventually(lambda: held)
        planned_from = (await games())[0].metadata.resource_version

        await faults.wipe_nats()
        await eventually(partial(ask, 1, "second"), lambda state: state == "Allocated")
        await eventually(games, lambda found: found[0].metadata.resource_version != planned_from)
        assert (await held[0].send()).status == 409
        assert [game.ops_state for game in await games()] == ["None", "Allocated"]


async def refuse_an_increase(rig, site, meddle):
    """Scale `web` from 1 to 5, and meddle while the write is on its way. Returns a probe of its replicas."""

    async def delay(write):
        await meddle(web)
        response = await write.send()
        statuses.append(response.status)
        return response

    async def replicas():
        return (await site.kube.get(DEPLOYMENT, web)).spec.replicas

    statuses, web = [], Key(site.name, "web")
    await site.apply(site.workload("web", cpu="100m").deployment())
    await eventually(site.pods, lambda pods: any(pod.ready_since for pod in pods))
    rig.proxy.traps.append(lambda write: delay(write) if write.kind == SCALE else None)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "onlineReplicas": 5}
    await site.add(REPLICA_PROFILE.api_version, REPLICA_PROFILE.name, "web", spec=spec)
    assert await eventually(lambda: statuses) == [409]
    return replicas


@pytest.mark.parametrize(
    ("meanwhile", "count"),
    [({"spec": {"replicas": 6}}, 6), ({"metadata": {"labels": {"edited": "yes"}}}, 5)],
    ids=["overtaken", "count-unchanged"],
)
async def test_a_late_increase_lands_only_on_the_count_that_it_was_planned_from(rig, faults, meanwhile, count):
    async def edit(web):
        await site.kube.patch(REPLICA_PROFILE, web, {"spec": {"paused": True}})  # so that no new plan follows
        await site.kube.patch(DEPLOYMENT, web, meanwhile)
        await asyncio.sleep(2)  # for the service to hear of the pause

    async with Site(rig.cluster, f"late-{count}") as site:
        replicas = await refuse_an_increase(rig, site, edit)
        await eventually(replicas, lambda now: now == count)
        await throughout(2, replicas, lambda now: now == count)


async def test_an_increase_is_not_retried_past_a_pause(rig, faults):
    async def pause_and_conflict(web):
        await site.add(PAUSE.api_version, PAUSE.name, "now", spec={})
        await site.kube.patch(DEPLOYMENT, web, {"metadata": {"labels": {"edited": "yes"}}})
        await asyncio.sleep(FRESH_FOR)  # as `trimtab pause` does before it returns

    async with Site(rig.cluster, "paused") as site:
        replicas = await refuse_an_increase(rig, site, pause_and_conflict)
        await throughout(2, replicas, lambda now: now == 1)
