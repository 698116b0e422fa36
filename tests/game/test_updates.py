"""Revisions, hooks, protection and overrides."""

import json
from datetime import UTC, datetime

from tests.game.arena import scenario
from tests.game.manifests import HELD, HOLD, HOOK, rolling, sized
from tests.waiting import throughout
from trimtab.api import size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import CONTROLLER_REVISION
from trimtab.api.kinds import POD


def cpu(arena, id_):
    size = arena.pod(id_).applied_size("game")
    return size.cpu.request, size.cpu.limit


def restarts(arena, id_):
    return [each.restart_count for each in arena.pod(id_).status.container_statuses]


@scenario
async def test_recreating_goes_by_priority_within_the_budget(arena):
    uids = await arena.start(3)
    await arena.edit_game(1, updatePriority=10)
    await arena.becomes("10", arena.label, 1, keys.UPDATE_PRIORITY)
    order, fewest = [], []

    def note(pod):
        if pod.key.namespace == arena.name and arena.owner():
            fewest.append(sum(each.running and bool(each.ready_since) for each in arena.pods().values()))
            order.extend(id_ for id_, uid in arena.uids().items() if uid != uids[id_] and id_ not in order)

    arena.watch.pods.on_change(note)
    await arena.set_template(image="game:2")
    await arena.becomes(dict.fromkeys(uids, "game:2"), arena.images)
    await arena.settled()
    assert (order, min(fewest)) == ([1, 2, 0], 2)
    assert arena.owner().status.current_revision == arena.owner().status.update_revision
    await arena.event("UpdateWorkload")


@scenario
async def test_an_image_changes_in_place_after_the_grace_period(arena):
    sidecar = {"containers": [{"name": "game", "image": "game:1"}, {"name": "logs", "image": "logs:1"}]}
    uids = await arena.start(1, pod=sidecar, updateStrategy=rolling(inPlaceUpdateStrategy={"gracePeriodSeconds": 2}))
    address, seen = (
        arena.pod(0).status.pod_ip,
        arena.history(0, lambda pod: (pod.spec.containers[0].image, bool(pod.ready_since))),
    )
    announced = arena.history(0, lambda pod: pod.metadata.annotations.get(keys.UPDATING_CONTAINERS))
    await arena.set_template(image="game:2", metadata={"labels": {"build": "2"}})
    await arena.until(lambda: "game" in announced)
    await arena.becomes({0: "game:2"}, arena.images)
    began = json.loads(arena.annotation(0, keys.UPDATE_STATE))["unreadyTimestamp"]
    assert (datetime.now(UTC) - datetime.fromisoformat(began)).total_seconds() >= 2
    await arena.settled()
    assert seen[-3:] == [("game:1", False), ("game:2", False), ("game:2", True)]
    assert (arena.uids(), arena.pod(0).status.pod_ip, restarts(arena, 0)) == (uids, address, [1, 0])
    await arena.becomes(("2", "2"), lambda: (arena.label(0, "build"), arena.game(0).metadata.labels["build"]))
    assert arena.annotation(0, keys.UPDATING_CONTAINERS) is None


@scenario
async def test_metadata_and_size_change_without_an_unready_moment(arena):
    uids = await arena.start(
        1, container={"resources": {"limits": {"cpu": 0.1, "memory": "64Mi"}}}, updateStrategy=rolling()
    )
    await arena.becomes("Ready", arena.label, 0, keys.STATE)
    ready = arena.history(0, lambda pod: bool(pod.ready_since))
    await arena.set_template(
        resources={"limits": {"cpu": "200m", "memory": "64Mi"}}, metadata={"annotations": {"a": "b"}}
    )
    await arena.becomes((200, 200), cpu, arena, 0)
    await arena.becomes(None, arena.annotation, 0, size_requests.OVERRIDE)
    assert (arena.uids(), restarts(arena, 0), ready, arena.annotation(0, "a")) == (uids, [0], [True], "b")


@scenario
async def test_in_place_only_stalls_where_in_place_if_possible_recreates(arena):
    uids = await arena.start(1, updateStrategy=rolling("InPlaceOnly"))
    await arena.set_template(env=[{"name": "MODE", "value": "duel"}])
    await arena.condition("Stalled", "NotInPlace")
    assert arena.uids() == uids
    await arena.edit(updateStrategy=rolling())
    await arena.settled()
    assert arena.uids() != uids


@scenario
async def test_partition_and_pause_hold_servers_back(arena):
    await arena.start(3, updateStrategy=rolling(partition=2, paused=True))
    await arena.set_template(image="game:2")
    await arena.condition("Ready", "Paused")
    assert set(arena.images().values()) == {"game:1"}
    await arena.edit(updateStrategy=rolling(paused=False))
    await arena.becomes({0: "game:1", 1: "game:1", 2: "game:2"}, arena.images)
    uid = arena.uids()[0]
    await arena.delete(POD, 0)
    await arena.edit(replicas=4)
    await arena.until(lambda: arena.uids().get(0) not in (None, uid) and len(arena.images()) == 4)
    await arena.settled()
    assert sorted(arena.images().values()) == ["game:1", "game:1", "game:2", "game:2"]


@scenario
async def test_on_delete_wins_over_a_rolling_block_and_old_revisions_are_pruned(arena):
    await arena.start(2, updateStrategy={"type": "OnDelete", **rolling()})
    for build in range(2, 15):
        await arena.set_template(image=f"game:{build}")
        await arena.settled()
    await arena.delete(POD, 1)
    await arena.becomes({0: "game:1", 1: "game:14"}, arena.images)
    await arena.until(lambda: arena.kube.list(CONTROLLER_REVISION, arena.name), lambda found: len(found) == 12)


@scenario
async def test_the_update_hook_holds_until_released_and_a_rollback_calls_it_off(arena):
    await arena.start(1, template={"metadata": HELD}, lifecycle={"inPlaceUpdate": HOOK}, updateStrategy=rolling())
    states = arena.history(0, lambda pod: pod.metadata.labels[keys.LIFECYCLE])
    await arena.set_template(image="game:2")
    await arena.becomes({0: "PreUpdate"}, arena.states)
    await arena.set_template(image="game:1")
    await arena.settled()
    await arena.set_template(image="game:3")
    await arena.becomes("PreparingUpdate", arena.label, 0, keys.LIFECYCLE)
    await arena.edit_game(0, labels={HOLD: "false"})
    await arena.becomes("Updated", arena.label, 0, keys.LIFECYCLE)
    await arena.edit_game(0, **HELD)
    await arena.settled()
    assert states[-6:] == ["PreparingUpdate", "Normal", "PreparingUpdate", "Updating", "Updated", "Normal"]
    assert (arena.images(), restarts(arena, 0)) == ({0: "game:3"}, [1])


@scenario
async def test_allocated_servers_are_told_of_their_overflow_and_update_after_release(arena):
    uids = await arena.start(3)
    taken = await arena.take("long-match")
    await arena.set_template(image="game:2")
    await arena.becomes(dict.fromkeys(uids, "game:2") | {taken: "game:1"}, arena.images)
    await arena.becomes("true", arena.annotation, taken, keys.OVERFLOW)
    await arena.condition("Ready", "Overflow")
    assert arena.uids()[taken] == uids[taken]
    await arena.edit_game(taken, opsState="None")
    await arena.becomes(dict.fromkeys(uids, "game:2"), arena.images)
    await arena.becomes(None, arena.annotation, taken, keys.OVERFLOW)


@scenario
async def test_scale_down_waits_for_a_protected_server(arena):
    uids = await arena.start(2)
    await arena.edit_game(1, opsState="Allocated")
    await arena.edit(replicas=0)
    await arena.becomes("true", arena.annotation, 1, keys.OVERFLOW)
    await arena.becomes({1: uids[1]}, arena.uids)
    await arena.edit_game(1, opsState="None")
    await arena.becomes([], arena.ids)


@scenario
async def test_a_running_server_is_resized_and_restored(arena):
    uids = await arena.start(1, container={"resources": sized("100m")})
    await arena.edit_game(
        0, containers=[{"name": "game", "resources": {"requests": {"cpu": "300m"}, "limits": {"cpu": "300m"}}}]
    )
    await arena.until(lambda: arena.game(0).status.pod_status.container_statuses[0].resources.size.cpu.request == 300)
    await arena.edit_game(0, containers=[{"name": "game", "resources": {"requests": {"cpu": "50m"}}}, {"name": "typo"}])
    assert "QoS class" in (await arena.event("ResizeRefused"))[0]
    assert "'typo'" in (await arena.event("InvalidOverride"))[0]
    await arena.edit_game(0, containers=None)
    await arena.becomes((100, 100), cpu, arena, 0)
    await arena.becomes(None, arena.annotation, 0, size_requests.OVERRIDE)
    assert (arena.uids(), restarts(arena, 0)) == (uids, [0])


@scenario
async def test_an_image_override_survives_an_update_and_can_be_cleared(arena):
    uids = await arena.start(1, updateStrategy=rolling())
    await arena.edit_game(0, containers=[{"name": "game", "image": "game:debug"}])
    await arena.becomes({0: "game:debug"}, arena.images)
    await arena.set_template(image="game:2")
    await arena.settled()
    await throughout(0.5, arena.images, lambda images: images == {0: "game:debug"})
    await arena.edit_game(0, containers=None)
    await arena.becomes({0: "game:2"}, arena.images)
    assert arena.uids() == uids
