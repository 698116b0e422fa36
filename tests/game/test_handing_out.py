"""A server that is handed out can carry its match: its pod is protected and staying, and its node is sound."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from tests.game.arena import scenario
from tests.game.manifests import game_server_set
from trimtab.api.game import keys
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key
from trimtab.kube.client import ApiError
from trimtab_sandbox import manifests


async def evict(arena, id_):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": f"lobby-{id_}"}}
    await arena.kube.request("POST", POD.path(*arena.key(id_), "eviction"), body)


@scenario
async def test_no_eviction_is_accepted_after_the_reply(arena):
    async def play(match):
        id_ = await arena.take(match, metadata={"labels": {"gs-sync/map": "dust"}})
        pod = await arena.kube.get(POD, arena.key(id_))
        assert (pod.metadata.labels[keys.PROTECTED], pod.metadata.labels["gs-sync/map"]) == ("true", "dust")
        with pytest.raises(ApiError, match="429"):
            await evict(arena, id_)

    uids = await arena.start(4)
    await asyncio.gather(*map(play, "aabbccdd"))
    assert arena.uids() == uids


@scenario
async def test_a_retry_puts_back_a_protection_that_is_missing(arena):
    await arena.start(1)
    await arena.take("match")
    await arena.edit_pod(0, labels={keys.PROTECTED: None})
    await arena.take("match")
    with pytest.raises(ApiError, match="429"):
        await evict(arena, 0)


@scenario
async def test_a_pod_that_is_being_evicted_is_not_handed_out(arena):
    await arena.start(3)
    for id_ in range(3):
        await arena.edit_pod(id_, finalizers=["example.com/slow-to-stop"])
    await evict(arena, 0)
    first = await arena.take("match")
    await arena.delete(POD, first)
    assert {first, await arena.take("match")} == {1, 2}
    assert await arena.allocate("other") == {"state": "UnAllocated"}
    for id_ in range(3):
        await arena.edit_pod(id_, finalizers=None)


@asynccontextmanager
async def set_on_its_own_node(arena, name, *taints, unschedulable=False):
    """One Ready server. A taint keeps the pods of other tests away."""
    node, own = f"{arena.name}-{name}", {"key": "example.com/own", "effect": "NoSchedule"}
    await arena.apply(manifests.node(node) | {"spec": {"taints": [own, *taints], "unschedulable": unschedulable}})
    tolerations = [
        own | {"operator": "Exists"},
        {"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600},
    ]
    try:
        await arena.until(lambda: arena.kube.get(NODE, Key("", node)), lambda found: found.status.conditions)
        await arena.apply(game_server_set(arena.name, 1, name=name, pod={"nodeName": node, "tolerations": tolerations}))
        await arena.until(
            lambda: (
                (game := arena.watch.games.get(Key(arena.name, f"{name}-0"))) and game.status.current_state == "Ready"
            )
        )
        yield Key("", node)
    finally:
        with suppress(ApiError):
            await arena.kube.request("DELETE", WHOLE_SET.path(arena.name, name))
        await arena.kube.request("DELETE", NODE.path("", node))


@scenario
async def test_a_cordoned_node_comes_last_and_one_that_will_evict_never(arena):
    async def server_for(match):
        await arena.take(match)
        return (await arena.allocate(match))["gameServerName"]

    async with (
        set_on_its_own_node(arena, "sound"),
        set_on_its_own_node(arena, "doomed", {"key": "repair", "effect": "NoExecute"}) as doomed,
        set_on_its_own_node(arena, "cordoned", unschedulable=True),
    ):
        assert [await server_for(match) for match in "ab"] == ["sound-0", "cordoned-0"]
        assert await arena.allocate("c") == {"state": "UnAllocated"}
        await arena.kube.patch(NODE, doomed, {"spec": {"taints": [{"key": "example.com/own", "effect": "NoSchedule"}]}})
        assert await server_for("c") == "doomed-0"
