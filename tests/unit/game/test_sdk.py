"""The decisions behind the Agones SDK's calls."""

from datetime import timedelta

import msgspec
import pytest

from tests.game.manifests import sized
from tests.unit.game.servers import EARLIER, NOW, fleet_of, game_of, owner_of, pod_of, revision_of
from trimtab.api.game import keys
from trimtab.api.game.sdk import Health
from trimtab.api.game.server import GameServer
from trimtab.api.merge import patched
from trimtab.errors import InputError
from trimtab.messages.sdk import (
    AddValue,
    Batch,
    Code,
    Entry,
    NamedPort,
    SdkState,
    SetLabel,
    SetState,
    UpdateCounter,
    UpdateList,
)
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.validation import wanted_revision
from trimtab_gameserver.sdk.plan import plan
from trimtab_gameserver.sdk.record import Record
from trimtab_gameserver.sdk.sidecar import Sidecars
from trimtab_gameserver.sdk.snapshot import snapshot_of
from trimtab_gameserver.sdk.steps import notice_exit
from trimtab_gameserver.server.birth import pod_manifest
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import canonical, stamp
from trimtab_sdk.health import Silence

PLACES = {"counters": {"rooms": {"count": 1, "capacity": 3}}, "lists": {"players": {"values": ["a"], "capacity": 2}}}
IN_MATCH = {"opsState": "Allocated", "annotations": {keys.ALLOCATED_AT: stamp(NOW - timedelta(seconds=10))}}


def sdk_pod(**options):
    return pod_of(
        annotations={keys.SDK_CONTAINER: "game"}, about={"resourceVersion": "1"} | options.pop("about", {}), **options
    )


def sdk_game(annotations=None, **options):
    record = {keys.SDK_RECORD: canonical(Record("pod-0", ready_at=EARLIER, image="game:1"))}
    game = game_of(annotations=record | (annotations or {}), **PLACES, **options)
    return edited(game, {"metadata": {"resourceVersion": "1", "creationTimestamp": stamp(EARLIER)}})


def edited(game, patch):
    return msgspec.json.decode(canonical(patched(msgspec.to_builtins(game), patch)), type=GameServer)


def after(game, *changes, first=1, **entry):
    batch = Batch("one", tuple(Entry(number, each, **entry) for number, each in enumerate(changes, first)))
    patch, refusals = plan(batch, game, sdk_pod(), NOW)
    return edited(game, patch), {number: each.code for number, each in refusals.items()}


def state_of(game, pod=None):
    return snapshot_of(game, pod or sdk_pod(), None).view.state


STATES = {
    "Ready ends a match": (IN_MATCH, "Ready", 0, "None", "Ready"),
    "a late Ready spares a newer match": (IN_MATCH, "Ready", 11, "Allocated", "Allocated"),
    "so does a late Reserve": (IN_MATCH, "Reserved", 11, "Allocated", "Allocated"),
    "a late Shutdown does not": (IN_MATCH, "Shutdown", 11, "WaitToBeDeleted", "Shutdown"),
    "Reserve follows a match": (IN_MATCH, "Reserved", 0, "Reserved", "Reserved"),
    "Ready leaves Maintaining": (IN_MATCH | {"opsState": "Maintaining"}, "Ready", 0, "Maintaining", "Ready"),
    "Ready does not undo Kill": ({"opsState": "Kill"}, "Ready", 0, "Kill", "Shutdown"),
    "Shutdown does not either": ({"opsState": "Kill"}, "Shutdown", 0, "Kill", "Shutdown"),
    "a server chosen for removal is not reserved": (
        {"labels": {keys.DELETING: "true"}},
        "Reserved",
        0,
        "None",
        "Ready",
    ),
}


@pytest.mark.parametrize(("given", "asked", "age", "ops_state", "state"), STATES.values(), ids=list(STATES))
def test_a_change_of_state(given, asked, age, ops_state, state):
    game, _ = after(sdk_game(**given), SetState(SdkState(asked), NOW), age=age)
    assert (game.ops_state, state_of(game)) == (ops_state, state)


def test_the_end_of_a_reservation_is_void_once_it_is_renewed():
    game, _ = after(sdk_game(), SetState(SdkState.RESERVED, NOW, 5), SetState(SdkState.RESERVED, NOW, 60))
    for seconds, state in ((5, "Reserved"), (60, "Ready")):
        end = SetState(SdkState.READY, NOW, ends=NOW + timedelta(seconds=seconds))
        assert state_of(after(game, end, first=3)[0]) == state


def test_a_match_is_not_shown_shutdown_while_its_pod_is_deleted():
    leaving = sdk_pod(about={"deletionTimestamp": NOW})
    assert [state_of(game, leaving) for game in (sdk_game(**IN_MATCH), sdk_game())] == ["Allocated", "Shutdown"]


def test_a_batch_is_applied_once_and_a_refusal_spoils_no_other_change():
    changes = UpdateCounter("rooms", difference=1), AddValue("players", "a"), SetLabel("mode", "duel")
    game, refusals = after(sdk_game(), *changes)
    assert refusals == {2: Code.ALREADY_EXISTS}
    assert (game.spec.counters["rooms"].count, game.metadata.labels) == (2, {"agones.dev/sdk-mode": "duel"})
    assert after(game, *changes) == (game, {})
    assert after(game, SetLabel("mode", "duel"), first=4) == (game, {})


def test_a_promised_count_stops_at_its_capacity():
    assert after(sdk_game(), UpdateCounter("rooms", difference=5))[1] == {1: Code.OUT_OF_RANGE}
    assert after(sdk_game(), UpdateCounter("rooms", difference=5), promised=True)[0].spec.counters["rooms"].count == 3


def test_new_values_follow_those_that_stay_up_to_the_capacity():
    game, _ = after(sdk_game(), UpdateList("players", capacity=3, values=("d", "c", "c", "b", "a")))
    assert game.spec.lists["players"].values == ("a", "d", "c")


def test_with_no_network_a_game_sees_its_own_ports():
    ports = [{"name": "default", "containerPort": 7777}]
    pod = sdk_pod(spec={"containers": [{"name": "game", "ports": ports}]}, podIP="192.0.2.1")
    view = snapshot_of(sdk_game(), pod, None).view
    assert (view.address, view.ports) == ("192.0.2.1", (NamedPort("default", 7777),))


BEFORE, AFTER = EARLIER - timedelta(seconds=3), NOW
EXITS = {
    "it runs": ({"state": {"running": {"startedAt": BEFORE}}}, False),
    "it crashed before Ready": ({"restartCount": 1, "state": {"running": {"startedAt": EARLIER}}}, False),
    "the kubelet still tells of that": ({"state": {"terminated": {"exitCode": 1, "finishedAt": BEFORE}}}, False),
    "it has exited": ({"state": {"terminated": {"exitCode": 0, "finishedAt": AFTER}}}, True),
    "it is backing off": ({"lastState": {"terminated": {"exitCode": 1, "finishedAt": AFTER}}}, True),
    "it is back": ({"restartCount": 1, "state": {"running": {"startedAt": AFTER}}}, True),
}


@pytest.mark.parametrize(("status", "unhealthy"), EXITS.values(), ids=list(EXITS))
def test_an_exit_after_ready(status, unhealthy):
    game, pod = sdk_game(), sdk_pod(containerStatuses=[{"name": "game", **status}])
    for action in notice_exit(Server(fleet_of(), 0, pod, game), Surroundings(NOW)):
        game = edited(game, action.body)
    assert (state_of(game, pod) == "Unhealthy") == unhealthy


# A period each: h is heard, . is silent, - has no running container, and r is silent after a restart.
SILENCES = {
    "three silent periods": ("hhh...", {}, 5),
    "Health starts the count again": ("hh..h..h..h", {}, None),
    "a game that never speaks": ("....", {}, 3),
    "a long initial delay": (".......", {"initial_delay_seconds": 20}, 6),
    "a slow image pull": ("------...", {}, None),
    "a restart has its delay again": ("hh..r..h", {}, None),
    "a threshold of one": ("hh.", {"failure_threshold": 1}, 2),
}


@pytest.mark.parametrize(("periods", "health", "verdict_at"), SILENCES.values(), ids=list(SILENCES))
def test_silence(periods, health, verdict_at):
    silence, started_at, verdicts = Silence(Health(**health)), EARLIER, []
    for period in periods:
        started_at = NOW if period == "r" else started_at
        verdicts.append(silence.is_too_long(heard=period == "h", started_at=None if period == "-" else started_at))
    assert verdicts == [index == verdict_at for index in range(len(periods))]


@pytest.mark.parametrize(
    "periods", ["mmmmmmHmmm", "..mmmmmmHmmm", "mmmmmm..."], ids=["in a match", "just before one", "and after it"]
)
def test_a_restarted_sidecar_ends_no_match_that_it_has_not_heard(periods):
    silence = Silence(Health(), excused=True)
    verdicts = [silence.is_too_long(heard=each == "H", started_at=EARLIER, is_taken=each != ".") for each in periods]
    assert verdicts == [False] * (len(periods) - 1) + [True]


def pod_spec(sidecars=Sidecars("trimtab:1", "http://trimtab:8082"), **options):  # noqa: B008
    fleet = fleet_of(**options)
    return pod_manifest(Server(fleet, 0), fleet.update, Surroundings(NOW, sidecars=sidecars))["spec"]


def test_only_the_sidecar_has_the_token_and_every_container_has_the_ports():
    own = {"env": [{"name": "AGONES_SDK_GRPC_PORT", "value": "1"}, {"name": "MAP", "value": "harbour"}]}
    spec = pod_spec(sdkServer={"grpcPort": 7000}, container=own, pod={"initContainers": [{"name": "maps"}]})
    (sidecar, maps), (game,) = spec["initContainers"], spec["containers"]
    assert [(each["name"], each["value"]) for each in game["env"]] == [
        ("AGONES_SDK_GRPC_PORT", "7000"),
        ("AGONES_SDK_HTTP_PORT", "9358"),
        ("MAP", "harbour"),
    ]
    assert sidecar["env"] == maps["env"] == game["env"][:2]
    assert ["volumeMounts" in each for each in (sidecar, maps, game)] == [True, False, False]


@pytest.mark.parametrize("resources", [sized("1"), {"limits": sized("1")["limits"]}], ids=["written", "implied"])
def test_a_guaranteed_pod_stays_so(resources):
    own = pod_spec(sdkServer={}, container={"resources": resources})["initContainers"][0]["resources"]
    assert own["requests"] == own["limits"] == {"cpu": "100m", "memory": "96Mi"}


@pytest.mark.parametrize(("of_pod", "own"), [({}, None), ({"runAsUser": 1000680000}, None), ({"runAsUser": 0}, 65532)])
def test_the_sidecar_names_a_user_only_to_keep_from_being_root(of_pod, own):
    context = pod_spec(sdkServer={}, pod={"securityContext": of_pod})["initContainers"][0]["securityContext"]
    assert (context["runAsNonRoot"], context.get("runAsUser")) == (True, own)


def test_a_service_that_serves_no_sidecars_says_so():
    with pytest.raises(InputError, match="--sdk-listen"):
        pod_spec(None, sdkServer={})


def test_a_change_to_the_field_needs_new_pods():
    assert not revision_of().reaches_in_place(revision_of(sdkServer={}))
    assert not revision_of(sdkServer={}).reaches_in_place(revision_of(sdkServer={"httpPort": 7000}))


MISTAKES = {
    "container": ({"sdkServer": {"container": "other"}}, "has no container 'other'"),
    "one port": ({"sdkServer": {"httpPort": 9357}}, "also the grpcPort"),
    "the game's port": ({"sdkServer": {}, "container": {"ports": [{"containerPort": 9358}]}}, "also uses port 9358"),
    "the host's network": ({"sdkServer": {}, "pod": {"hostNetwork": True}}, "remove hostNetwork"),
    "resources": ({"sdkServer": {"resources": {"limits": {"cpu": "much"}}}}, "much"),
}


@pytest.mark.parametrize(("options", "cause"), MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistaken_field_stalls_the_set(options, cause):
    message = wanted_revision(owner_of(**options)).message
    assert message.startswith("spec.sdkServer")
    assert cause in message
