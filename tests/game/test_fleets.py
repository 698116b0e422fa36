"""Ids, pods, claims and the life of a GameServer."""

import pytest

from tests.game.arena import scenario
from tests.game.manifests import HELD, HOLD, HOOK, game_server_set, network, quality
from tests.waiting import steady, throughout
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.kinds import CLAIM, POD
from trimtab.kube.client import ApiError

DATA = {
    "metadata": {"name": "data", "labels": {"tier": "fast"}},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


@scenario
async def test_a_set_runs_its_servers_and_then_writes_nothing(arena):
    await arena.start(3, reserveGameServerIds=[1], template={"metadata": {"labels": {"map": "dust"}}})
    assert arena.ids() == [0, 2, 3]
    await arena.becomes("Ready", arena.label, 2, keys.STATE)
    pod = await arena.read(POD.path(*arena.key(2)))
    assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == ("lobby-2", "lobby")
    assert pod["metadata"]["labels"] == {
        "map": "dust",
        "game.kruise.io/owner-gss": "lobby",
        "game.kruise.io/gs-state": "Ready",
        "game.kruise.io/gs-opsState": "None",
        "game.kruise.io/gs-update-priority": "0",
        "game.kruise.io/gs-delete-priority": "0",
        "game.kruise.io/network-disabled": "false",
        "statefulset.kubernetes.io/pod-name": "lobby-2",
        "apps.kubernetes.io/pod-index": "2",
        "controller-revision-hash": arena.owner().status.update_revision,
        "lifecycle.apps.kruise.io/state": "Normal",
        "trimtab.io/protected": "false",
    }
    game = await arena.read(GAME_SERVER.path(*arena.key(2)))
    assert game["metadata"]["labels"].items() >= {("map", "dust"), (keys.NODE_NAME, pod["spec"]["nodeName"])}
    assert game["status"]["podStatus"]["podIP"] == pod["status"]["podIP"]
    assert game["status"]["podStatus"]["containerStatuses"][0]["restartCount"] == 0
    assert [each["status"] for each in game["status"]["conditions"]] == ["True"] * 4
    status = (await arena.read(WHOLE_SET.path(*arena.set_key)))["status"]
    assert (status["availableReplicas"], status["maintainingReplicas"]) == (3, 0)
    assert await arena.event("Scale") == ["scale from 0 to 3"]
    await arena.event("CreateWorkload")

    def changes():
        return sum(each["objectRef"]["resource"] != "events" for each in arena.writes())

    await steady(changes, 3)


@scenario
async def test_a_huge_reserved_range_costs_nothing_and_can_be_released(arena):
    await arena.start(2, reserveGameServerIds=["1-2000000000"])
    assert arena.ids() == [0, 2000000001]
    await arena.edit(reserveGameServerIds=[], replicas=3)
    await arena.becomes([0, 1, 2000000001], arena.ids)
    await arena.becomes("2-2000000000", lambda: arena.owner().metadata.annotations[keys.IMPLICIT_IDS])


@scenario
async def test_one_edit_that_shrinks_reserves_and_releases_keeps_the_survivors(arena):
    uids = await arena.start(5, reserveGameServerIds=[0, 2], scaleStrategy={"scaleDownStrategyType": "ReserveIds"})
    started = arena.history(2, bool)
    await arena.edit(replicas=3, reserveGameServerIds=[0, 4])
    await arena.becomes({id_: uids[id_] for id_ in (1, 3, 5)}, arena.uids)
    await arena.becomes((0, 4, 6), lambda: arena.owner().spec.reserve_game_server_ids)
    assert started == []


@scenario
async def test_the_scale_subresource_removes_by_ops_state_and_priority(arena):
    await arena.start(4)
    await arena.edit_game(0, deletionPriority=10)
    await arena.edit_game(1, opsState="WaitToBeDeleted")
    await arena.edit_game(3, opsState="Allocated", deletionPriority=-1)
    await arena.becomes("Allocated", arena.label, 3, keys.OPS_STATE)
    assert arena.label(3, keys.DELETE_PRIORITY) == ""
    scale = WHOLE_SET.path(*arena.set_key, "scale")
    assert (await arena.read(scale))["status"] == {"replicas": 4, "selector": "game.kruise.io/owner-gss=lobby"}
    await arena.kube.request("PATCH", scale, {"spec": {"replicas": 2}}, content_type="application/merge-patch+json")
    await arena.becomes([2, 3], arena.ids)
    await arena.becomes([2, 3], lambda: list(arena.games()))


@scenario
async def test_kill_lowers_the_count_even_while_another_pod_is_held(arena):
    await arena.start(3, template={"metadata": HELD}, lifecycle={"preDelete": HOOK | {"markPodNotReady": True}})
    await arena.edit(replicas=2)
    await arena.becomes("PreDelete", lambda: arena.states()[2])
    await arena.until(lambda: arena.pod(2).ready_since is None and arena.owner().status.pre_delete_replicas == 1)
    await arena.edit_game(0, opsState="Kill", labels={HOLD: "false"})
    await arena.becomes([1, 2], arena.ids)
    await arena.becomes(1, lambda: arena.owner().spec.replicas)
    await arena.edit(replicas=3)
    await arena.becomes("0,1,3", arena.managed)
    await arena.edit_game(2, labels={HOLD: None})
    await arena.becomes([0, 1, 3], arena.ids)


@scenario
async def test_under_an_autoscaler_a_killed_server_is_replaced(arena):
    target = {"apiVersion": "game.kruise.io/v1alpha1", "kind": "GameServerSet", "name": "lobby"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 2}
    await arena.add("autoscaling/v2", "HorizontalPodAutoscaler", "keda", spec=spec)
    await arena.create(2, autoscaling={"minAvailable": 0})
    assert "HorizontalPodAutoscaler keda" in (await arena.condition("Autoscaling", "Conflict")).message
    await arena.settled()
    await arena.edit_game(0, opsState="Kill")
    await arena.becomes([1, 2], arena.ids)
    assert arena.owner().spec.replicas == 2


@scenario
async def test_a_failed_pod_returns_with_a_fresh_game_server(arena):
    uids = await arena.start(1)
    await arena.edit_game(0, opsState="Maintaining")
    await arena.fail_pod(0)
    await arena.until(lambda: arena.uids() not in ({}, uids) and arena.states() == {0: "Ready"})
    await arena.becomes("None", arena.ops_state, 0)
    await arena.until(lambda: arena.event("GsStateChanged"), lambda said: "State changed from Ready to Crash" in said)


@scenario
async def test_under_delete_a_game_server_outlives_its_pod_but_not_its_id(arena):
    uids = await arena.start(2, template={"reclaimPolicy": "Delete"})
    game = arena.game(0).metadata.uid
    await arena.edit_game(0, deletionPriority=7, containers=[{"name": "game", "image": "game:own"}])
    await arena.becomes("game:own", lambda: arena.images()[0])
    await arena.delete(POD, 0)
    await arena.until(lambda: arena.uids().get(0) not in (None, uids[0]) and arena.images().get(0) == "game:own")
    assert (arena.game(0).metadata.uid, arena.label(0, keys.DELETE_PRIORITY)) == (game, "7")
    await arena.edit(replicas=1)
    await arena.becomes([1], lambda: list(arena.games()))


@scenario
async def test_a_killed_id_that_returns_before_its_pod_is_gone_is_not_killed_again(arena):
    uids = await arena.start(1, template={"reclaimPolicy": "Delete"})
    await arena.edit_pod(0, finalizers=["example.com/slow"])
    await arena.edit_game(0, opsState="Kill")
    await arena.becomes({0: "Deleting"}, arena.states)
    await arena.edit(replicas=1)
    await arena.becomes("None", arena.ops_state, 0)
    await arena.edit_pod(0, finalizers=None)
    await arena.until(lambda: arena.uids() not in ({}, uids) and arena.states() == {0: "Ready"})
    assert arena.owner().spec.replicas == 1


@scenario
async def test_the_game_server_wins_and_sync_keys_come_and_go(arena):
    uids = await arena.start(1)
    await arena.edit_game(0, labels={"gs-sync/mode": "duel"}, annotations={"gs-sync/teams": "red, blue"})
    await arena.becomes("red, blue", arena.annotation, 0, "gs-sync/teams")
    seen = arena.history(0, lambda pod: pod.metadata.labels[keys.OPS_STATE])
    await arena.edit_pod(0, labels={keys.OPS_STATE: "Kill"})
    await arena.until(lambda: seen[-2:] == ["Kill", "None"])
    await arena.edit_game(0, annotations={"gs-sync/teams": None})
    await arena.becomes(None, arena.annotation, 0, "gs-sync/teams")
    assert arena.label(0, "gs-sync/mode") == "duel"
    await arena.delete(GAME_SERVER, 0)
    await arena.becomes(None, arena.label, 0, "gs-sync/mode")
    await arena.becomes({0: "Ready"}, arena.states)
    assert arena.uids() == uids


@scenario
async def test_claims_follow_the_retention_policy(arena):
    async def claims():
        return {each.key.name: each for each in await arena.kube.list(CLAIM, arena.name)}

    volumes = [{"name": "data", "emptyDir": {}}]
    await arena.create(2, template={"volumeClaimTemplates": [DATA]}, pod={"nodeName": "node-1", "volumes": volumes})
    await arena.settled()
    assert [each.persistent_volume_claim.claim_name for each in arena.pod(1).spec.volumes] == ["data-lobby-1"]
    assert (await claims())["data-lobby-1"].metadata.labels == {"tier": "fast", keys.OWNER: "lobby"}
    await arena.until(
        lambda: [each.reason for each in arena.game(0).status.conditions][2:3] == ["PersistentVolume Not Found"]
    )
    await arena.edit(replicas=1)
    await arena.becomes([0], arena.ids)
    await arena.settled()
    assert len(await claims()) == 2
    await arena.edit(persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete", "whenDeleted": "Delete"})
    await arena.until(claims, lambda found: [bool(each.metadata.controller) for each in found.values()] == [True])
    await arena.edit(persistentVolumeClaimRetentionPolicy={"whenDeleted": "Retain"})
    await arena.until(claims, lambda found: not found["data-lobby-0"].metadata.owner_references)


@scenario
async def test_creation_waits_for_unavailable_pods_and_for_the_first_hook(arena):
    await arena.create(2, scaleStrategy={"maxUnavailable": 1}, lifecycle={"preNormal": HOOK})
    await arena.becomes({0: "Ready"}, arena.states)
    await arena.becomes("PreparingNormal", arena.label, 0, keys.LIFECYCLE)
    await throughout(1, arena.ids, lambda ids: ids == [0])
    await arena.edit_game(0, **HELD)
    await arena.becomes([0, 1], arena.ids)


@scenario
async def test_a_bad_template_stalls_the_set_and_leaves_its_servers_alone(arena):
    uids = await arena.start(2)
    for container, words in (
        ({"resources": {"limits": {"cpu": "lots"}}}, "containers[0].resources: 'lots' is not a quantity"),
        ({"resources": {}, "ports": [{"containerPort": 99999}]}, "spec.containers[0].ports[0].containerPort"),
    ):
        await arena.set_template(**container)
        await arena.edit(replicas=1)
        assert words in (await arena.condition("Stalled", "InvalidSpec")).message
    await arena.edit_game(1, opsState="Allocated")
    await arena.becomes("Allocated", arena.label, 1, keys.OPS_STATE)
    assert arena.uids() == uids
    await arena.edit(gameServerTemplate={"spec": {"containers": [{"name": "game", "image": "game:1"}]}})
    await arena.becomes({1: uids[1]}, arena.uids)


@scenario
async def test_a_quota_is_reported_and_its_lifting_noticed(arena):
    await arena.add("v1", "ResourceQuota", "few", spec={"hard": {"pods": 1}})
    await arena.create(3)
    assert "quota" in (await arena.condition("Reconciling", "FailedCreate")).message
    await arena.kube.request("DELETE", f"/api/v1/namespaces/{arena.name}/resourcequotas/few")
    await arena.settled()


@scenario
async def test_anothers_pod_is_never_touched(arena):
    await arena.add("v1", "Pod", "lobby-0", spec={"containers": [{"name": "other", "image": "other"}]})
    await arena.create(2)
    assert "lobby-0" in (await arena.event("NameTaken"))[0]
    await arena.becomes({1: "Ready"}, arena.states)
    await arena.edit(replicas=0)
    await arena.becomes([0], arena.ids)
    assert (arena.pod(0).metadata.labels, arena.pod(0).metadata.owner_references) == ({}, ())


@scenario
async def test_pods_that_kruise_gives_up_are_adopted_as_they_run(arena):
    # The garbage collector leaves alone what an unknown kind owns.
    kruise = {
        "apiVersion": "apps.kruise.io/v1beta1",
        "kind": "StatefulSet",
        "name": "lobby",
        "uid": "1",
        "controller": True,
    }
    for id_ in (1, 4, 7):
        about = {"labels": {keys.OWNER: "lobby", keys.REVISION: "lobby-theirs"}, "ownerReferences": [kruise]}
        await arena.add(
            "v1", "Pod", f"lobby-{id_}", metadata=about, spec={"containers": [{"name": "game", "image": "game:1"}]}
        )
    await arena.until(lambda: len(arena.images()) == 3)
    about = {
        "ownerReferences": [kruise | {"apiVersion": "v1", "kind": "Pod", "name": "lobby-4", "uid": arena.uids()[4]}]
    }
    await arena.add("game.kruise.io/v1alpha1", "GameServer", "lobby-4", metadata=about, spec={"opsState": "Allocated"})
    uids = arena.uids()
    await arena.create(2)
    assert "--cascade=orphan" in (await arena.condition("Stalled", "OwnedByKruise")).message
    for id_ in uids:
        await arena.edit_pod(id_, ownerReferences=None)
    del uids[7]  # one more than the set asks for
    await arena.settled()
    await arena.becomes("Allocated", arena.label, 4, keys.OPS_STATE)
    await arena.becomes(
        (uids, "1,4", 2), lambda: (arena.uids(), arena.managed(), arena.owner().status.updated_replicas)
    )


@scenario
async def test_an_edit_of_the_stored_ids_removes_no_server(arena):
    uids = await arena.start(2, reserveGameServerIds=[0])
    for written in ("1", "0-2000000000", "junk", None):
        body = {"metadata": {"annotations": {keys.MANAGED_IDS: written}}}
        arena.watch.sets.advance(await arena.kube.patch(WHOLE_SET, arena.set_key, body))
        await arena.becomes("1,2", arena.managed)
    assert arena.uids() == uids


@scenario
async def test_finished_servers_go_while_idle_ones_start(arena):
    rule = {"minAvailable": 5, "maxReplicas": 12, "scaleDownDelaySeconds": 1}
    await arena.create(0, autoscaling=rule)
    await arena.until(lambda: list(arena.states().values()) == ["Ready"] * 5)
    for match in range(4):
        taken = [await arena.take(f"match-{match}-{half}") for half in "ab"]
        await arena.becomes(7, lambda: arena.owner().spec.replicas)
        for id_ in taken:
            await arena.edit_game(id_, opsState="WaitToBeDeleted")
        await arena.until(
            lambda: [(g.ops_state, g.status.current_state) for g in arena.games().values()] == [("None", "Ready")] * 5
        )
    await arena.edit_game(arena.ids()[-1], opsState="Lobby")
    await arena.becomes(6, lambda: len(arena.games()))
    await arena.edit(autoscaling={"minAvailable": 1, "maxAvailable": 1})
    await arena.becomes(["Lobby", "None"], lambda: sorted(each.ops_state for each in arena.games().values()))


REFUSED = {
    "negative replicas": ({"replicas": -1}, "spec.replicas"),
    "a word as a reserved id": ({"reserveGameServerIds": ["five"]}, "reserveGameServerIds[0]"),
    "a negative reserved id": ({"reserveGameServerIds": [-1]}, "reserveGameServerIds[0]"),
    "a budget of 0": ({"scaleStrategy": {"maxUnavailable": 0}}, "maxUnavailable"),
    "a budget in words": ({"updateStrategy": {"rollingUpdate": {"maxUnavailable": "half"}}}, "maxUnavailable"),
    "an unknown policy": ({"updateStrategy": {"rollingUpdate": {"podUpdatePolicy": "Magic"}}}, "podUpdatePolicy"),
    "a long minReadySeconds": ({"updateStrategy": {"rollingUpdate": {"minReadySeconds": 301}}}, "minReadySeconds"),
    "a network without a type": ({"network": {"networkConf": []}}, "networkType"),
    "a long name": ({"name": "x" * 53}, "52 characters"),
    "a Service name with a digit first": ({"name": "2v2", "network": network("NodePort")}, "start with a letter"),
    "two qualities of one name": ({"serviceQualities": [quality("a"), quality("a")]}, "Duplicate"),
    "a quality name with a space": ({"serviceQualities": [quality("a b")]}, "serviceQualities[0].name"),
    "two handlers": ({"serviceQualities": [quality("a", grpc={"port": 1}, tcpSocket={"port": 1})]}, "exactly one"),
    "no handler": ({"serviceQualities": [{"name": "a", "permanent": False}]}, "exactly one"),
    "a host": ({"serviceQualities": [quality("a", httpGet={"port": 80, "host": "example.com"})]}, "remove host"),
    "crossed bounds": ({"autoscaling": {"minReplicas": 3, "maxReplicas": 2}}, "minReplicas is above"),
}


@scenario
async def test_the_crd_refuses(arena):
    async def refusal(write):
        with pytest.raises(ApiError) as raised:
            await write
        assert raised.value.code == 422, raised.value
        return raised.value.message

    for name, (options, words) in REFUSED.items():
        manifest = game_server_set(arena.name, **{"replicas": 0} | options)
        assert words in await refusal(arena.kube.create(WHOLE_SET, arena.name, manifest)), name
    await arena.start(1, network=network("NodePort", PortProtocols="80"))
    assert "cannot change" in await refusal(arena.edit(serviceName="other"))
    assert "cannot change" in await refusal(arena.edit(network=network("Ingress")))
    assert "spec.opsState" in await refusal(arena.edit_game(0, opsState="in use"))


@scenario
async def test_a_deletion_that_was_on_its_way_fails_once_the_server_can_be_allocated_again(arena):
    uids = await arena.start(1)
    planned_from = await steady(lambda: arena.pod(0), 1)
    await arena.edit_game(0, labels={keys.DELETING: "true"})
    await arena.until(lambda: arena.game(0).metadata.labels[keys.DELETING] == "false")
    with pytest.raises(ApiError) as refusal:
        await arena.kube.delete(POD, planned_from)
    assert refusal.value.code == 409
    await arena.take("match")
    assert arena.uids() == uids
