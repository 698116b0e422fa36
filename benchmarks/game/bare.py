"""The peer: a client that knows its work in advance, and makes only the writes that the API requires."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

import msgspec

from benchmarks.game.stage import POD_SPEC, SEATS, SET, Stage
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.api.placement import EVICTION_BANS
from trimtab.api.pod import Pod
from trimtab.kube.client import Kube
from trimtab.runtime import clock

_NORMAL = ("PodNormal", "NodeNormal", "PersistentVolumeNormal")


async def each_of(numbers: Iterable[int], work: Callable[[int], Awaitable[object]], at_once: int) -> None:
    waiting = iter(numbers)

    async def worker() -> None:
        for number in waiting:
            await work(number)

    await asyncio.gather(*(worker() for _ in range(at_once)))


async def start(kube: Kube, stage: Stage, namespace: str, count: int, at_once: int) -> None:
    """Five writes a server, and a sixth for the node's name if the pod was not yet scheduled."""
    ready: asyncio.Queue[Pod] = asyncio.Queue()
    seen: set[Key] = set()
    created: dict[Key, asyncio.Future[bool]] = {
        Key(namespace, f"{SET}-{id_}"): asyncio.Future() for id_ in range(count)
    }

    def on_pod(pod: Pod) -> None:
        if pod.key in created and pod.ready_since and pod.key not in seen:
            seen.add(pod.key)
            ready.put_nowait(pod)

    async def create(id_: int) -> None:
        key, now = Key(namespace, f"{SET}-{id_}"), _now()
        await kube.create(POD, namespace, _pod(key.name, id_, now))
        gate = {"status": {"conditions": [{"type": keys.UPDATE_GATE, "status": "True", "lastTransitionTime": now}]}}
        pod = await kube.patch(POD, key, gate, "status")
        labels = {keys.OWNER: SET} | ({keys.NODE_NAME: pod.spec.node_name} if pod.spec.node_name else {})
        owner = msgspec.to_builtins(POD.reference(pod)) | {"controller": True}
        about = {
            "name": key.name,
            "labels": labels,
            "annotations": {keys.TEMPLATE_HASH: "0" * 10},
            "ownerReferences": [owner],
        }
        spec = {"opsState": "None", "updatePriority": 0, "deletionPriority": 0, "networkDisabled": False}
        await kube.create(GAME_SERVER, namespace, {"metadata": about, "spec": spec | {"counters": SEATS}})
        created[key].set_result(bool(pod.spec.node_name))

    async def report(_: int) -> None:
        pod, now = await ready.get(), _now()
        if not await created[pod.key]:
            await kube.patch(GAME_SERVER, pod.key, {"metadata": {"labels": {keys.NODE_NAME: pod.spec.node_name}}})
        await kube.patch(
            POD, pod.key, {"metadata": {"labels": {keys.STATE: "Ready"}, "annotations": {keys.STATE_TIME: now}}}
        )
        status = {
            "desiredState": "Ready",
            "currentState": "Ready",
            "updatePriority": "0",
            "deletionPriority": "0",
            "podStatus": pod.status,
            "lastTransitionTime": now,
            "conditions": [
                {"type": name, "status": "True", "lastTransitionTime": now, "lastProbeTime": now} for name in _NORMAL
            ],
        }
        await kube.patch(GAME_SERVER, pod.key, {"status": status}, "status")

    stage.pods.on_change(on_pod)
    await asyncio.gather(each_of(range(count), create, at_once), each_of(range(count), report, at_once))


async def allocate(kube: Kube, stage: Stage, namespace: str, id_: int) -> None:
    """The two patches of an allocation in a set that protects allocated servers."""
    key, now = Key(namespace, f"{SET}-{id_}"), _now()
    game = stage.games.get(key)
    assert game
    about = {
        "resourceVersion": game.metadata.resource_version,
        "labels": {keys.ALLOCATION_ID: f"match-{id_}"},
        "annotations": {keys.ALLOCATED_AT: now},
    }
    await kube.patch(GAME_SERVER, key, {"metadata": about, "spec": {"opsState": "Allocated"}})
    labels = {keys.OPS_STATE: "Allocated", keys.PROTECTED: "true"}
    annotations = {keys.OPS_STATE_TIME: now, **EVICTION_BANS}
    await kube.patch(POD, key, {"metadata": {"labels": labels, "annotations": annotations}})


async def backfill(kube: Kube, stage: Stage, namespace: str, id_: int) -> None:
    """The one patch of a backfill. Each is for another server, so none has to wait or to try again."""
    game = stage.games.get(Key(namespace, f"{SET}-{id_}"))
    assert game
    about = {"resourceVersion": game.metadata.resource_version}
    await kube.patch(GAME_SERVER, game.key, {"metadata": about, "spec": {"counters": {"seats": {"count": 1}}}})


def _now() -> str:
    return f"{clock.now():%Y-%m-%dT%H:%M:%SZ}"


def _pod(name: str, id_: int, now: str) -> dict[str, object]:
    labels = {
        keys.OWNER: SET,
        keys.POD_NAME: name,
        keys.POD_INDEX: str(id_),
        keys.REVISION: f"{SET}-{'0' * 10}",
        keys.STATE: "Creating",
        keys.OPS_STATE: "None",
        keys.LIFECYCLE: "Normal",
        keys.UPDATE_PRIORITY: "0",
        keys.DELETE_PRIORITY: "0",
        keys.NETWORK_DISABLED: "false",
    }
    annotations = dict.fromkeys((keys.STATE_TIME, keys.OPS_STATE_TIME, keys.LIFECYCLE_TIME), now)
    spec = POD_SPEC | {"hostname": name, "subdomain": SET, "readinessGates": [{"conditionType": keys.UPDATE_GATE}]}
    return {"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec}
