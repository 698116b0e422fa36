"""Under default settings, a match lasts until it is ended on purpose or its process is gone."""

from datetime import UTC, datetime
from functools import partial

import pytest

from tests.game.arena import scenario
from tests.game.manifests import quality, rolling
from tests.waiting import throughout
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import BUDGET, POD
from trimtab.api.meta import Key
from trimtab.api.placement import DO_NOT_DISRUPT, SAFE_TO_EVICT
from trimtab.kube.client import ApiError

PATIENT = {"timeoutSeconds": 40}
HEALTH = quality("healthy", {"state": False, "opsState": "Maintaining"}, {"state": True, "opsState": "None"}) | PATIENT
GATED = {"readinessGates": [{"conditionType": "example.com/loaded"}]}


async def is_evictable(arena, id_):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": f"lobby-{id_}"}}
    try:
        await arena.kube.request("POST", POD.path(*arena.key(id_), "eviction"), body, query={"dryRun": "All"})
    except ApiError as error:
        if error.code != 429:
            raise
        return False
    return True


async def begin(arena, **options):
    """Start a set of one server, and a match on it. Returns the UID of that pod."""
    await arena.start(1, **options)
    await arena.take("first", metadata={"annotations": {"gs-sync/map": "dust"}})
    await arena.until(partial(arena.annotation, 0, keys.MATCH))
    return arena.uids()[0]


async def lasts(arena, uid):
    """The first match has the server, nobody else gets it, and its pod is safe."""
    await arena.becomes("Allocated", arena.ops_state, 0)
    await arena.becomes("first", lambda: arena.game(0).metadata.labels.get(keys.ALLOCATION_ID))
    await arena.becomes(False, is_evictable, arena, 0)
    assert await arena.take("first") == 0
    assert (await arena.allocate("second"))["state"] == "UnAllocated"
    assert (arena.uids()[0], arena.pod(0).metadata.deletion_timestamp, arena.images()[0]) == (uid, None, "game:1")


async def load(arena, id_):
    """Make a pod with the readiness gate of GATED ready."""
    loaded = {"type": "example.com/loaded", "status": "True"}
    await arena.kube.patch(POD, arena.key(id_), {"status": {"conditions": [loaded]}}, "status")


async def run_out_of_memory(arena):
    """The game of server 0 does, and is restarted."""
    (status,) = (await arena.read(POD.path(*arena.key(0))))["status"]["containerStatuses"]
    status |= {
        "restartCount": 1,
        "state": {"running": {"startedAt": datetime.now(UTC).replace(microsecond=0)}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    }
    await arena.kube.patch(POD, arena.key(0), {"status": {"containerStatuses": [status]}}, "status")


def ready_and_idle(arena):
    ready = {id_ for id_, pod in arena.pods().items() if pod.running and pod.ready_since}
    return [id_ for id_ in sorted(ready) if arena.ops_state(id_) == "None"]


@scenario
async def test_a_match_outlasts_a_health_probe_that_flaps_while_an_update_waits(arena):
    uid = await begin(arena, serviceQualities=[HEALTH])
    await arena.set_template(metadata={"labels": {"build": "2"}})
    await arena.becomes("true", arena.annotation, 0, keys.OVERFLOW)
    for _ in range(2):
        await arena.script(0, healthy={"exit": 1})
        await arena.becomes("Maintaining", arena.label, 0, keys.OPS_STATE)
        assert not await is_evictable(arena, 0)
        assert await arena.take("first") == 0
        await arena.script(0)
        await lasts(arena, uid)
    assert arena.annotation(0, "gs-sync/map") == "dust"

    await arena.script(0, healthy={"exit": 1})
    await arena.becomes("Maintaining", arena.ops_state, 0)
    await arena.edit_game(0, opsState="None")
    await arena.until(lambda: arena.uids().get(0) not in (None, uid))


@scenario
async def test_a_match_outlasts_maintenance_by_hand_and_any_state_of_the_studios_own(arena):
    uid = await begin(arena)
    await arena.edit(replicas=0)
    for state, then in (("Maintaining", "None"), ("Overtime", None)):
        await arena.edit_game(0, opsState=state)
        await arena.becomes(state, arena.label, 0, keys.OPS_STATE)
        await arena.edit_game(0, opsState=then)
        await lasts(arena, uid)
    await arena.event("MatchResumed")
    await arena.edit_game(0, opsState="None")
    await arena.becomes([], arena.ids)


@scenario
async def test_a_match_outlasts_its_game_server(arena):
    uid = await begin(arena)
    await arena.edit_game(0, deletionPriority=7)
    await arena.set_template(image="game:2")
    await arena.becomes("7", arena.label, 0, keys.DELETE_PRIORITY)
    before = arena.game(0).metadata.uid
    await arena.delete(GAME_SERVER, 0)
    await arena.until(lambda: arena.game(0) and arena.game(0).metadata.uid != before)
    await lasts(arena, uid)
    assert (arena.game(0).spec.deletion_priority, arena.annotation(0, "gs-sync/map")) == (7, "dust")

    wipe = {"metadata": {"labels": None, "annotations": None, "ownerReferences": None}, "spec": {"opsState": "None"}}
    arena.watch.games.advance(await arena.kube.patch(GAME_SERVER, arena.key(0), wipe))
    await lasts(arena, uid)


@scenario
async def test_a_match_outlasts_its_pods_metadata_and_its_budget(arena):
    uid, key = await begin(arena), Key(arena.name, "lobby-protected")
    stripped = await arena.kube.patch(POD, arena.key(0), {"metadata": {"labels": None, "annotations": None}})
    arena.watch.pods.advance(stripped)
    await arena.until(partial(arena.annotation, 0, keys.MATCH))
    await lasts(arena, uid)

    wanted = (await arena.kube.get(BUDGET, key)).spec
    await arena.edit(reserveGameServerIds=["9-5"])
    await arena.condition("Stalled", "InvalidSpec")
    loosened = {"minAvailable": None, "maxUnavailable": 5, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    for meddle in (
        partial(arena.kube.patch, BUDGET, key, {"spec": loosened}),
        partial(arena.kube.request, "DELETE", BUDGET.path(*key)),
    ):
        await meddle()
        await arena.until(partial(arena.kube.get, BUDGET, key), lambda found: found and found.spec == wanted)
        await lasts(arena, uid)


@scenario
async def test_a_reserved_id_is_replaced_at_once_and_removed_after_its_match(arena):
    uid = await begin(arena)
    await arena.edit(reserveGameServerIds=[0])
    await arena.becomes("true", arena.annotation, 0, keys.OVERFLOW)
    await arena.condition("Ready", "Overflow")
    await arena.becomes([0, 1], arena.ids)
    assert (arena.uids()[0], await is_evictable(arena, 0)) == (uid, False)
    await arena.edit_game(0, opsState="None")
    await arena.becomes([1], arena.ids)


@scenario
async def test_matches_beyond_the_count_cannot_be_evicted(arena):
    async def budget():
        found = await arena.read(BUDGET.path(arena.name, "lobby-protected"))
        return found["status"].get("currentHealthy")

    await arena.start(3)
    for id_ in range(3):
        await arena.edit_game(id_, opsState="Allocated")
    await arena.edit(replicas=1)
    await arena.condition("Ready", "Overflow")
    await arena.becomes(3, budget)
    assert [await is_evictable(arena, id_) for id_ in range(3)] == [False] * 3


@scenario
async def test_only_protected_pods_keep_their_nodes(arena):
    def words(id_):
        return arena.annotation(id_, SAFE_TO_EVICT), arena.annotation(id_, DO_NOT_DISRUPT)

    await begin(arena)
    await arena.edit(replicas=2)
    await arena.becomes({0: "Ready", 1: "Ready"}, arena.states)
    await arena.settled()
    assert (words(0), words(1)) == (("false", "true"), ("true", None))
    assert (await is_evictable(arena, 0), await is_evictable(arena, 1)) == (False, True)
    await arena.edit_game(0, opsState="None")
    await arena.becomes(("true", None), words, 0)
    assert await is_evictable(arena, 0)


@scenario
async def test_an_empty_list_opts_out(arena):
    uid = await begin(arena, protectedOpsStates=[])
    assert await is_evictable(arena, 0)
    await arena.set_template(image="game:2")
    await arena.until(lambda: arena.uids().get(0) not in (None, uid))


@scenario
async def test_an_image_override_waits_for_the_match(arena):
    uid = await begin(arena)
    await arena.edit_game(0, containers=[{"name": "game", "image": "game:debug"}])
    await arena.event("OverrideDeferred")
    await lasts(arena, uid)
    await arena.edit_game(0, opsState="None")
    await arena.becomes({0: "game:debug"}, arena.images)


@scenario
async def test_a_restarted_game_has_lost_its_match_and_takes_another(arena):
    await begin(arena)
    await run_out_of_memory(arena)
    assert "OOMKilled" in (await arena.event("MatchLost"))[0]
    await arena.becomes(True, is_evictable, arena, 0)
    await arena.becomes(None, arena.annotation, 0, "gs-sync/map")
    assert await arena.take("second") == 0
    await arena.becomes("Allocated", arena.ops_state, 0)
    await throughout(1, partial(arena.ops_state, 0), lambda state: state == "Allocated")


@scenario
async def test_a_match_that_was_set_by_hand_goes_with_its_pod(arena):
    await arena.start(1, template={"reclaimPolicy": "Delete"}, serviceQualities=[HEALTH])
    await arena.until(lambda: any(each.status for each in arena.game(0).status.service_qualities_conditions))
    await arena.edit_game(0, opsState="Allocated")
    await arena.until(partial(arena.annotation, 0, keys.MATCH))
    await arena.delete(POD, 0)
    assert await arena.take("next") == 0


@scenario
async def test_a_probe_that_gets_no_answer_ends_no_match(arena):
    busy = quality("busy", {"state": True, "opsState": "Allocated"}, {"state": False, "opsState": "None"})
    await arena.start(1, serviceQualities=[busy | {"timeoutSeconds": 1}])
    await arena.until(partial(arena.annotation, 0, keys.MATCH))
    await arena.script(0, busy={"seconds": 600})
    await throughout(4, partial(arena.ops_state, 0), lambda state: state == "Allocated")
    await arena.script(0, busy={"exit": 1})
    await arena.becomes("None", arena.ops_state, 0)


@scenario
async def test_players_who_come_back_to_a_restarted_game_begin_a_new_match(arena):
    await arena.start(1, serviceQualities=[quality("busy", {"state": True, "opsState": "Allocated"}) | PATIENT])
    first = await arena.until(partial(arena.annotation, 0, keys.MATCH))
    probed_at = arena.pod(0).condition(keys.GAME + "busy").last_probe_time
    await arena.until(lambda: datetime.now(UTC).replace(microsecond=0) > probed_at)
    await run_out_of_memory(arena)
    await arena.until(lambda: arena.annotation(0, keys.MATCH) not in (None, first))
    await arena.becomes("Allocated", arena.ops_state, 0)


@scenario
async def test_an_update_of_a_busy_fleet_keeps_its_buffer(arena):
    await arena.start(2, autoscaling={"minAvailable": 2}, updateStrategy=rolling("ReCreate", maxUnavailable=4))
    for id_ in (0, 1):
        await arena.edit_game(id_, opsState="Allocated")
    await arena.becomes([2, 3], ready_and_idle, arena)
    await arena.settled()
    await arena.edit(gameServerTemplate={"spec": GATED})
    await arena.becomes([0, 1, 2, 3, 4], arena.ids)
    await throughout(1, partial(ready_and_idle, arena), lambda ids: ids == [2, 3])

    fewest = []
    arena.watch.pods.on_change(lambda _: fewest.append(sum(is_up(pod) for id_, pod in arena.pods().items() if id_ > 1)))
    for id_ in (4, 3, 2):
        await arena.until(lambda id_=id_: arena.pod(id_) and len(arena.pod(id_).spec.readiness_gates) == 2)
        await load(arena, id_)
    await arena.becomes([0, 1, 2, 3], arena.ids)
    await arena.condition("Ready", "Overflow")
    assert (min(fewest), arena.owner().spec.replicas) == (2, 4)


def is_up(pod):
    return pod.running and pod.ready_since is not None


@scenario
async def test_an_update_with_no_surge_and_no_server_to_spare_says_so(arena):
    uids = await arena.start(1, autoscaling={"minAvailable": 1}, updateStrategy=rolling(maxSurge=0))
    await arena.set_template(image="game:2")
    assert "maxSurge" in (await arena.condition("Reconciling", "WaitingForBuffer")).message
    assert (arena.uids(), arena.images()) == (uids, {0: "game:1"})
    await arena.edit(updateStrategy=rolling(maxSurge=None))
    await arena.becomes({0: "game:2"}, arena.images)


@scenario
async def test_a_surge_alone_can_carry_an_update(arena):
    for strategy in (rolling(maxUnavailable=0), rolling(maxUnavailable=0, maxSurge="0%"), rolling(maxSurge=-1)):
        with pytest.raises(ApiError, match="maxSurge"):
            await arena.create(2, updateStrategy=strategy)
    await arena.start(2, updateStrategy=rolling("ReCreate", maxUnavailable=0, maxSurge="50%"))
    up = []
    arena.watch.pods.on_change(lambda _: up.append(sum(map(is_up, arena.pods().values()))))
    await arena.set_template(image="game:2")
    await arena.becomes({0: "game:2", 1: "game:2"}, arena.images)
    assert (min(up), max(up)) == (2, 3)


@scenario
async def test_a_scale_down_takes_the_unready_first(arena):
    await arena.create(2, pod=GATED)
    await arena.becomes([0, 1], arena.ids)
    await load(arena, 1)
    await arena.becomes("Ready", lambda: arena.states().get(1))
    await arena.edit(replicas=1)
    await arena.becomes([1], arena.ids)
