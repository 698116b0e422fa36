"""What begins a match, what it outlasts, and what ends it."""

from datetime import timedelta

import msgspec
import pytest

from tests.game.manifests import quality, sized
from tests.unit.game.servers import EARLIER, NOW, fleet_of, game_of, pod_of
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import Match, Run, in_match
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.kinds import POD
from trimtab.api.placement import DO_NOT_DISRUPT, SAFE_TO_EVICT
from trimtab_gameserver.actions import Confirm, Patch, WakeAt
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.qualities.firing import fire
from trimtab_gameserver.server import matches, overrides
from trimtab_gameserver.server.lifetime import create_game
from trimtab_gameserver.server.mirror import mirror
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import stamp

BOOT, AROUND = EARLIER - timedelta(hours=1), Surroundings(NOW)
RECORD = {keys.MATCH: str(Match(EARLIER, "m", {"game": Run(0, BOOT), "logs": Run(0, BOOT)}))}


def played(ops_state="Allocated", annotations=None, **fields):
    annotations = {keys.ALLOCATED_AT: stamp(EARLIER), **(annotations or {})}
    return game_of(opsState=ops_state, labels={keys.ALLOCATION_ID: "m"}, annotations=annotations, **fields)


def bare(ops_state):
    game = game_of(opsState=ops_state)
    return msgspec.structs.replace(game, metadata=msgspec.structs.replace(game.metadata, annotations={}))


IN_MATCH = {
    "just allocated by hand": (game_of(opsState="Allocated"), {}, True),
    "maintained": (played("Maintaining"), RECORD, True),
    "in a state of the studio's own": (played("Overtime"), RECORD, True),
    "with its opsState removed": (played(""), RECORD, True),
    "with its GameServer deleted": (None, RECORD, True),
    "with its GameServer replaced": (bare("None"), RECORD, True),
    "with its pod's annotations stripped": (played("Maintaining"), {}, True),
    "back from an operator's maintenance": (played("None", {keys.MAINTAINED_BY: "hand"}), RECORD, True),
    "released during a probe's": (played("None", {keys.MAINTAINED_BY: "quality"}), RECORD, False),
    "released": (played("None"), RECORD, False),
    "finished": (played("WaitToBeDeleted"), RECORD, False),
    "killed": (played("Kill"), RECORD, False),
    "over, and still maintained": (played("Maintaining", {keys.MATCH_OVER: "true"}), RECORD, False),
    "with a record that came after the release": (game_of(opsState="None"), RECORD, False),
    "maintained while idle": (game_of(opsState="Maintaining"), {}, False),
}


@pytest.mark.parametrize(("game", "on_pod", "expected"), IN_MATCH.values(), ids=list(IN_MATCH))
def test_who_is_in_a_match(game, on_pod, expected):
    assert in_match(game, pod_of(annotations=on_pod)) is expected


@pytest.mark.parametrize(("states", "protected"), [(None, True), (["Reserved"], True), ([], False)])
def test_only_an_empty_list_opts_out_and_it_survives_a_round_trip(states, protected):
    fleet = fleet_of(**{} if states is None else {"protectedOpsStates": states})
    assert Server(fleet, 0, pod_of(), played("Maintaining")).protected is protected
    assert msgspec.json.decode(msgspec.json.encode(fleet.owner), type=GameServerSet) == fleet.owner


def running(restarts, since, name="game"):
    return {"name": name, "restartCount": restarts, "state": {"running": {"startedAt": since}}}


KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
TWO = {"containers": [{"name": "game"}, {"name": "logs"}]}
SECOND_IS_THE_GAME = {"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": "logs"}}}
LOSSES = {
    "the same process": (running(0, BOOT), RECORD, None, False),
    "restarted": (running(1, NOW), RECORD, None, True),
    "restarted in the second of the allocation": (running(1, EARLIER), RECORD, None, True),
    "ended, and not yet restarted": ({"name": "game", "state": KILLED}, RECORD, None, True),
    "late news of an earlier restart": (running(1, EARLIER - timedelta(seconds=2)), RECORD, None, False),
    "a sidecar restarted": (running(1, NOW, "logs"), RECORD, None, False),
    "the container that the template names": (running(1, NOW, "logs"), RECORD, SECOND_IS_THE_GAME, True),
    "restarted before there were records": (running(1, NOW), {}, None, True),
    "restarted before an unrecorded match": (running(1, BOOT), {}, None, False),
}


@pytest.mark.parametrize(("status", "on_pod", "template", "lost"), LOSSES.values(), ids=list(LOSSES))
def test_a_match_goes_with_its_process(status, on_pod, template, lost):
    fleet, labels = fleet_of(pod=TWO, template=template), {keys.OPS_STATE: "Allocated"}
    pod = pod_of(revision=fleet.update, labels=labels, annotations=on_pod, containerStatuses=[status])
    assert bool(matches.notice_loss(Server(fleet, 0, pod, played()), AROUND)) is lost


def test_a_record_leaves_the_pod_only_on_a_fresh_read_and_before_it_leaves_the_game_server():
    confirm, *patches = matches.clear_match(Server(fleet_of(), 0, pod_of(annotations=RECORD), played("None")), AROUND)
    assert (type(confirm), confirm.unchanged) == (Confirm, True)
    assert [(each.kind, each.fenced) for each in patches] == [(POD, True), (GAME_SERVER, True)]


def test_protection_is_taken_only_from_the_version_that_was_seen():
    pod = pod_of(labels={keys.PROTECTED: "true"}, annotations={SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "true"})
    patch = mirror(Server(fleet_of(), 0, pod, game_of()), AROUND)[0]
    written = patch.body["metadata"]["annotations"]
    assert (patch.fenced, written[SAFE_TO_EVICT], written[DO_NOT_DISRUPT]) == (True, "true", None)


def test_a_pod_that_is_newer_than_the_cached_game_server_keeps_its_protection():
    pod = pod_of(labels={keys.PROTECTED: "true"}, annotations=RECORD)
    assert mirror(Server(fleet_of(), 0, pod, game_of(opsState="None")), AROUND) == []


def test_a_template_can_keep_its_idle_pods_in_place():
    fleet = fleet_of(template={"metadata": {"annotations": {SAFE_TO_EVICT: "false"}}})
    patch = mirror(Server(fleet, 0, pod_of(revision=fleet.update), game_of()), AROUND)[0]
    assert patch.body["metadata"]["annotations"][SAFE_TO_EVICT] == "false"


def test_the_pod_of_a_new_allocation_is_left_to_the_allocator_for_a_moment():
    server = Server(fleet_of(), 0, pod_of(), played())
    assert isinstance(*mirror(server, Surroundings(EARLIER)), WakeAt)
    assert keys.MATCH in mirror(server, AROUND)[0].body["metadata"]["annotations"]


def test_a_game_server_that_only_the_pod_remembers_comes_back_allocated_and_full():
    fleet = fleet_of(counters={"rooms": {"capacity": 4}}, lists={"players": {}})
    pod = pod_of(annotations=RECORD | {"gs-sync/map": "dust"})
    (create,) = create_game(Server(fleet, 0, pod), AROUND)
    about, spec = create.body["metadata"], create.body["spec"]
    assert (about["labels"][keys.ALLOCATION_ID], about["annotations"]["gs-sync/map"]) == ("m", "dust")
    assert spec["opsState"] == "Allocated"
    assert (spec["counters"], spec["lists"]) == (
        {"rooms": {"count": 4, "capacity": 4}},
        {"players": {"values": (), "capacity": 0}},
    )


@pytest.mark.parametrize(("policy", "written"), [("NotRequired", True), ("RestartContainer", False)])
def test_a_resize_that_would_restart_the_game_waits_for_the_match(policy, written):
    container = {"resources": sized("1"), "resizePolicy": [{"resourceName": "cpu", "restartPolicy": policy}]}
    fleet, game = fleet_of(container=container), played(containers=[{"name": "game", "resources": sized("2")}])
    actions = overrides.apply_sizes(Server(fleet, 0, pod_of(revision=fleet.update), game), AROUND)
    assert any(isinstance(each, Patch) for each in actions) is written


def sets(name, when_true="", when_false=""):
    return quality(name, {"state": True, "opsState": when_true}, {"state": False, "opsState": when_false})


HEALTH, IDLE = sets("health", "None", "Maintaining"), sets("idle", "None")
BUSY, DONE = sets("busy", "Allocated", "None"), sets("done", "WaitToBeDeleted")
# The opsState; each quality with its last verdict and its new one. Then the opsState, and whether the match goes on.
VERDICTS = {
    "health fails": ("Allocated", [(HEALTH, True, False)], "Maintaining", True),
    "health recovers": ("Maintaining", [(HEALTH, False, True)], "Allocated", True),
    "health is first heard of": ("Allocated", [(HEALTH, None, True)], "Allocated", True),
    "a failure that was never acted on passes": ("Allocated", [(HEALTH, False, True)], "Allocated", True),
    "the players have not come yet": ("Allocated", [(IDLE, None, True)], "Allocated", True),
    "the players have left": ("Allocated", [(IDLE, False, True)], "None", False),
    "no longer busy": ("Allocated", [(BUSY, True, False)], "None", False),
    "they leave a sick server": ("Maintaining", [(HEALTH, False, False), (IDLE, False, True)], "Maintaining", False),
    "another says it is busy": ("Allocated", [(BUSY, True, True), (IDLE, False, True)], "Allocated", True),
    "finished": ("Allocated", [(DONE, False, True)], "WaitToBeDeleted", False),
    "an old verdict is not revived": ("Maintaining", [(DONE, True, True), (HEALTH, False, True)], "Allocated", True),
}


@pytest.mark.parametrize(("before", "verdicts", "after", "goes_on"), VERDICTS.values(), ids=list(VERDICTS))
def test_what_a_verdict_does_to_a_match(before, verdicts, after, goes_on):
    stored = [{"name": each["name"], "status": str(old)} for each, old, _ in verdicts if old is not None]
    new = [{"type": keys.GAME + each["name"], "status": str(now), "lastProbeTime": NOW} for each, _, now in verdicts]
    fleet, pod = fleet_of(serviceQualities=[each[0] for each in verdicts]), pod_of(annotations=RECORD, conditions=new)
    actions = fire(Server(fleet, 0, pod, played(before, status={"serviceQualitiesConditions": stored})), AROUND)
    body = next((each.body for each in actions if isinstance(each, Patch)), {})
    game = played(body.get("spec", {}).get("opsState", before), body.get("metadata", {}).get("annotations"))
    assert (game.ops_state, in_match(game, pod)) == (after, goes_on)


RESERVATIONS = {
    "health is first heard of": ("Reserved", HEALTH, None, True, None),
    "health fails": ("Reserved", HEALTH, True, False, None),
    "it still fails at the end": ("None", HEALTH, True, False, "Maintaining"),
    "players have come": ("Reserved", BUSY, False, True, "Allocated"),
    "finished": ("Reserved", DONE, False, True, "WaitToBeDeleted"),
    "a quality lifts its own": ("Reserved", sets("held", "Reserved", "None"), True, False, "None"),
}


@pytest.mark.parametrize(("before", "probe", "old", "new", "written"), RESERVATIONS.values(), ids=list(RESERVATIONS))
def test_what_a_verdict_does_to_a_reservation(before, probe, old, new, written):
    stored = [] if old is None else [{"name": probe["name"], "status": str(old)}]
    pod = pod_of(conditions=[{"type": keys.GAME + probe["name"], "status": str(new)}])
    game = game_of(opsState=before, status={"serviceQualitiesConditions": stored})
    actions = fire(Server(fleet_of(serviceQualities=[probe]), 0, pod, game), AROUND)
    assert (actions[0].body["spec"]["opsState"] if actions else None) == written


def test_a_failure_from_before_the_match_is_not_forgotten():
    failed = {"type": keys.GAME + "health", "status": "False", "lastProbeTime": BOOT}
    server = Server(fleet_of(serviceQualities=[HEALTH]), 0, pod_of(annotations=RECORD, conditions=[failed]), played())
    assert fire(server, AROUND)[0].body["spec"] == {"opsState": "Maintaining"}


def test_a_failed_probe_does_not_revive_a_match_that_was_just_released():
    pod = pod_of(annotations=RECORD, conditions=[{"type": keys.GAME + "health", "status": "False"}])
    assert fire(Server(fleet_of(serviceQualities=[HEALTH]), 0, pod, played("None")), AROUND) == []
