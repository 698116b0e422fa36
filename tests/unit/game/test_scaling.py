"""The id computation and the deletion order. The first 14 cases and 3 orders have OpenKruise Game's own results."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.game.servers import OPS_STATES, fleet_of, ids_in, servers_of
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids, split_name
from trimtab_gameserver.actions import Confirm, Patch
from trimtab_gameserver.fleet import scaling
from trimtab_gameserver.fleet.fleet import Server

RESERVE = {"scaleStrategy": {"scaleDownStrategyType": "ReserveIds"}}
UNPROTECTED = {"protectedOpsStates": []}

# The servers; reserved before, reserved now, implicit; replicas. Then managed, implicit, and whatever else applies.
CASES = {
    "a new set": ("", "", "", "", 3, "0-2", "", {}),
    "reservations hold from creation": ("", "", "1,2", "", 3, "0,3,4", "", {}),
    "the reservation is the whole scale-down": ("0:10 1M 4W 6", "2,3", "2-4", "5", 3, "0,1,6", "5", {}),
    "released ids become implicit": ("1 2 3 6 7", "0,4,5", "0,2,3", "", 3, "1,6,7", "4,5", {}),
    "the lowest free id fills the gap": ("1 2 3 6 7", "0,4,5", "0,2,3", "", 4, "1,4,6,7", "5", {}),
    "a release and a scale-down": ("1 2 3 6 7", "0,4,5", "0", "", 1, "1", "2-7", {}),
    "a scale-down among reservations": ("1 2 4 6", "0,3,5", "0,3,5", "", 1, "1", "2,4,6", {}),
    "implicit turns explicit": ("0 3", "", "1,2", "1,2", 2, "0,3", "", {}),
    "a release alone creates nothing": ("0 2", "1", "", "", 2, "0,2", "1", {}),
    "implicit ids are reused": ("1", "", "0", "2-4", 4, "1-4", "", {}),
    "a held id is passed over": ("0 1", "", "", "2-4", 4, "0-2,4", "3", {"draining": "2(term) 3(hook)"}),
    "opsState outranks priority": ("0:10 2W 3 4M", "1", "1", "", 3, "0,3,4", "2", {}),
    "a reservation outranks opsState": ("0:10 2W 3 4M", "1", "0,1", "", 3, "2-4", "", {}),
    "growth fills every gap": ("0:10 2W 4M", "1", "", "3", 5, "0-4", "", {}),
    "reserving at the same count replaces": ("0 1 2", "", "1", "", 3, "0,2,3", "", {}),
    "priorities are numbers": ("0:9 1:10 2:-1 3", "", "", "", 2, "2,3", "0,1", {}),
    "ReserveIds reserves the victims": ("0 1W 2 3", "", "", "", 2, "0,2", "", {"spec": RESERVE, "reserved": "1,3"}),
    "and no id just released": ("1 3 4 5 6", "0,2", "0,4", "", 3, "1,3,5", "2", {"spec": RESERVE, "reserved": "0,4,6"}),
    "each kill lowers the count": ("0 1K 2 3K", "", "", "", 4, "0,2", "1,3", {"replicas": 2}),
    "a scale-down pays for the kill": ("0 1K 2 3W 4", "", "", "", 4, "0,2-4", "1", {}),
    "a kill during growth": ("0 1K 2", "", "", "", 5, "0,2-4", "1", {"replicas": 4}),
    "a pod in flux goes first": ("0 1(term) 2 3A", "", "", "", 3, "0,2,3", "1", {}),
    "an id without a pod keeps its place": ("0 3 5(gone)", "", "", "1,2,4", 4, "0,1,3,5", "2,4", {}),
    "without protection": ("0A 1 2A 3A", "", "", "", 1, "0", "1-3", {"spec": UNPROTECTED}),
    "with protection": ("0A 1 2A 3A", "", "", "", 1, "0,2,3", "1", {"overflow": {2, 3}}),
    "a reserved id leaves, and its match goes on": ("0A", "", "0", "", 1, "1", "", {"overflow": {0}}),
    "a server that was never fenced is a member": ("0", "", "", "", 2, "0,7", "", {"draining": "7A(stray)"}),
}


def planned(written, before="", reserved="", implicit="", replicas=0, draining="", **spec):
    annotations = {keys.RESERVED_IDS: before, keys.IMPLICIT_IDS: implicit}
    fleet = fleet_of(replicas, ids_in(written), annotations, reserveGameServerIds=Ids.parse(reserved).entries(), **spec)
    servers = servers_of(fleet, f"{written} {draining}")
    return (
        fleet,
        servers,
        scaling.scale(fleet, servers, scaling.after_kills(replicas, scaling.members_of(fleet, servers))),
    )


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_the_ids(case):
    *given_, managed, implicit, more = case
    _, _, result = planned(*given_, more.get("draining", ""), **more.get("spec", {}))
    assert (str(result.managed), str(result.implicit)) == (managed, implicit)
    assert (str(result.reserved), result.replicas) == (more.get("reserved", given_[2]), more.get("replicas", given_[4]))
    assert result.overflow == more.get("overflow", set())


@pytest.mark.parametrize(
    ("written", "order"),
    [
        ("0:10 1M 2W 3", [2, 0, 3, 1]),
        ("0A 1M 2W 3", [2, 3, 0, 1]),
        ("0A 1M 2W 3 4K 5X", [4, 2, 5, 3, 0, 1]),
        ("0:high 1 2", [2, 1, 0]),
        ("0(down) 1(term) 2 3:1 4M(down)", [3, 1, 0, 2, 4]),
    ],
)
def test_the_deletion_order(written, order):
    servers = servers_of(fleet_of(managed=ids_in(written)), written)
    assert [each.id for each in scaling.deletion_order(servers.values())] == order


def test_victims_are_fenced_and_then_one_patch_holds_the_count_and_the_ids():
    fleet, servers, result = planned("0 1K 2 3 4 5", replicas=2, **RESERVE)
    fences = scaling.fences(servers, result)
    assert [(each.seen.key.name[-1], each.fenced) for each in fences] == [(id_, True) for id_ in "1345"]
    patch, event = scaling.record(fleet, result)
    assert patch.body == {
        "metadata": {"annotations": {keys.MANAGED_IDS: "0,2", keys.RESERVED_IDS: "1,3-5"}},
        "spec": {"reserveGameServerIds": [1, "3-5"]},
    }
    assert event.message == "scale from 6 to 2"


def test_a_returning_id_loses_its_kill_and_stays_fenced_until_the_ids_are_stored():
    _, servers, result = planned("0", replicas=2, draining="1K(term)")
    (patch,) = scaling.fences(servers, result)
    assert patch.body == {"spec": {"opsState": "None"}}


def test_a_server_stays_fenced_while_its_pod_is_going():
    fleet = fleet_of(managed="0")
    returned = [each for each in servers_of(fleet, "0 1 2(term)").values() if each.fenced]
    assert [each.seen for each in scaling.reprieves(fleet, returned)] == [returned[0].pod]
    assert [each.seen for each in scaling.unfences(returned)] == [returned[0].game]


def test_a_victim_whose_game_server_is_not_in_the_cache_is_looked_up_first():
    fleet, servers, result = planned("0", replicas=0)
    assert isinstance(*scaling.fences(servers, result), Patch)
    assert isinstance(*scaling.fences({0: Server(fleet, 0, servers[0].pod)}, result), Confirm)


SMALL_SETS = st.sets(st.integers(0, 24))


@given(
    st.dictionaries(st.integers(0, 24), st.sampled_from(list(OPS_STATES))),
    SMALL_SETS,
    st.integers(0, 24),
    st.booleans(),
)
def test_any_pass_keeps_its_promises_and_the_next_changes_nothing(letters, reserved, replicas, reserve_victims):
    spec = RESERVE if reserve_victims else {}
    written = " ".join(f"{id_}{letter}" for id_, letter in letters.items())
    _, _, result = planned(written, reserved=str(Ids.of(reserved)), replicas=replicas, **spec)
    managed = set(result.managed)
    protected = {id_ for id_, letter in letters.items() if letter == "A"} - reserved
    assert not managed & (set(result.reserved) | set(result.implicit) | {id_ for id_ in letters if letters[id_] == "K"})
    assert protected <= managed
    assert len(managed) == max(result.replicas, len(protected))
    assert managed <= letters.keys() or {id_ for id_ in letters if letters[id_] != "K"} - reserved <= managed

    written = " ".join(f"{id_}{letters.get(id_, '')}" for id_ in managed)
    stored = str(result.reserved), str(result.reserved), str(result.implicit)
    assert planned(written, *stored, result.replicas, **spec)[2] == replace(result, overflow=result.overflow - reserved)


@given(SMALL_SETS, SMALL_SETS)
def test_intervals_behave_as_sets(one, other):
    assert list(Ids.of(one) | Ids.of(other)) == sorted(one | other)
    assert list(Ids.of(one) - Ids.of(other)) == sorted(one - other)
    assert [number for number in range(-1, 26) if number in Ids.parse(str(Ids.of(one)))] == sorted(one)


def test_an_id_list():
    assert Ids.from_entries([10, "6-7", "5", 1, 2, "5 - 6"]).entries() == [1, 2, "5-7", 10]
    assert (Ids.parse("0-2000000000") - Ids.of([5])).size == 2_000_000_000


@pytest.mark.parametrize("entry", [-1, "9-5", "", "1-2-3", "1e3", "٣", "1" * 19])
def test_what_is_no_id(entry):
    with pytest.raises(ValueError, match=r"range"):
        Ids.from_entries([entry])


def test_a_servers_name():
    names = "eu-1-12", "a-0", "a-01", "a-", "-1", "a-٣"
    assert [split_name(name) for name in names] == [("eu-1", 12), ("a", 0), None, None, None, None]
