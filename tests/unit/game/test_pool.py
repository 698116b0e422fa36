"""Which servers are offered to a request, in what order, and what it makes of them."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.game.servers import NEW, NOW, OLD, game_of, owner_of, pod_of
from trimtab.api.core import Node
from trimtab.api.game import keys
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.game.server_set import SetStatus, SetSummary
from trimtab.messages.allocation import AllocationRequest
from trimtab_gameserver.allocation.candidates import grant_each, offered_as
from trimtab_gameserver.allocation.grant import BACKFILLS_KEPT, digest, granted, holds, patch_between, revocation
from trimtab_gameserver.allocation.holders import Holders
from trimtab_gameserver.allocation.nodes import Fitness, fitness
from trimtab_gameserver.allocation.pool import Pool

READY = {"currentState": "Ready"}
JOIN, JOIN_OR_BEGIN = [{"gameServerState": "Allocated"}], [{"gameServerState": "Allocated"}, {}]


def node_of(*taints, about=None, unschedulable=False, **conditions):
    manifest = {
        "metadata": {"name": "node", **(about or {})},
        "spec": {
            "unschedulable": unschedulable,
            "taints": [dict(zip(("key", "effect"), taint.split(":"), strict=True)) for taint in taints],
        },
        "status": {"conditions": [{"type": k, "status": v} for k, v in ({"Ready": "True"} | conditions).items() if v]},
    }
    return msgspec.convert(manifest, Node)


def request_of(request_id="r", **fields):
    return msgspec.convert({"namespace": "play", "requestId": request_id, **fields}, AllocationRequest)


def seats(amount=1, action="Increment", **fields):
    return {"seats": {"action": action, "amount": amount, **fields}}


def playing(id_=0, count=0, capacity=4, **fields):
    counters = {"seats": {"count": count, "capacity": capacity}}
    return game_of(id_, status=READY, counters=counters, **{"opsState": "Allocated"} | fields)


def pool_of(*games, managed="0-99"):
    owner = SetSummary(
        owner_of(annotations={keys.MANAGED_IDS: managed}).metadata, status=SetStatus(update_revision=NEW.name)
    )
    pool = Pool(lambda _: owner)
    for id_, game in enumerate(games):
        pool.note(game.key, game, pod_of(id_), node_of())
    return pool


def ids_picked(pool, **fields):
    """Until there is no candidate, with every pick left in flight."""
    ids = []
    while pick := pool.pick(request_of(f"r{len(ids)}", **fields)):
        ids.append(int(pick.key.name.removeprefix("lobby-")))
    return ids


NOT_OFFERED = {
    "in use": (game_of(status=READY, opsState="Custom"), pod_of()),
    "whose pod has just failed": (game_of(status=READY), pod_of(phase="Failed")),
    "whose pod is another": (game_of(status=READY, annotations={keys.POD_UID: "old"}), pod_of()),
    "being evicted": (game_of(status=READY), pod_of(conditions=[{"type": "DisruptionTarget", "status": "True"}])),
    "chosen for removal": (game_of(status=READY, labels={keys.DELETING: "true"}), pod_of()),
    "chosen for an update": (game_of(status=READY, annotations={keys.UPDATING: "x"}), pod_of()),
    "cut off": (game_of(status=READY, networkDisabled=True), pod_of()),
    "without its network": (game_of(status=READY), pod_of(annotations={keys.NETWORK_TYPE: "x"})),
    "whose pod still records a match": (game_of(status=READY), pod_of(annotations={keys.MATCH: "{}"})),
    "in a match that is unconfirmed": (playing(annotations={keys.CONFIRM_BY: "x"}), pod_of()),
    "in a match and unhealthy": (playing(opsState="Maintaining", labels={keys.ALLOCATION_ID: "r"}), pod_of()),
}


@pytest.mark.parametrize(("game", "pod"), NOT_OFFERED.values(), ids=list(NOT_OFFERED))
def test_no_request_gets_a_server(game, pod):
    assert offered_as(game, pod) is None


ANYTHING, A_WHILE = [{"operator": "Exists"}], [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]
NODES = {
    "sound": (node_of("spot:PreferNoSchedule", DiskPressure="False"), [], Fitness.SOUND),
    "dedicated to games": (node_of("games:NoExecute", "games:NoSchedule"), ANYTHING, Fitness.SOUND),
    "unneeded": (node_of("DeletionCandidateOfClusterAutoscaler:PreferNoSchedule"), [], Fitness.UNWANTED),
    "cordoned": (node_of(unschedulable=True), ANYTHING, Fitness.EMPTYING),
    "scaled down": (node_of("ToBeDeletedByClusterAutoscaler:NoSchedule"), ANYTHING, Fitness.EMPTYING),
    "disrupted by Karpenter": (node_of("karpenter.sh/disrupted:NoSchedule"), ANYTHING, Fitness.EMPTYING),
    "tainted since": (node_of("retiring:NoSchedule"), [], Fitness.EMPTYING),
    "short of memory": (node_of(MemoryPressure="True"), [], Fitness.EMPTYING),
    "gone": (None, [], Fitness.UNFIT),
    "being deleted": (node_of(about={"deletionTimestamp": NOW}), [], Fitness.UNFIT),
    "not ready": (node_of(Ready="False"), [], Fitness.UNFIT),
    "unreachable": (node_of(Ready="Unknown"), [], Fitness.UNFIT),
    "never heard of": (node_of(Ready=""), [], Fitness.UNFIT),
    "without a network": (node_of(NetworkUnavailable="True"), [], Fitness.UNFIT),
    "shutting down": (node_of("node.cloudprovider.kubernetes.io/shutdown:NoSchedule"), ANYTHING, Fitness.UNFIT),
    "evicting": (node_of("repair:NoExecute"), [], Fitness.UNFIT),
    "evicting in a while": (node_of("repair:NoExecute"), A_WHILE, Fitness.UNFIT),
}


@pytest.mark.parametrize(("node", "tolerations", "expected"), NODES.values(), ids=list(NODES))
def test_the_fitness_of_a_node(node, tolerations, expected):
    assert fitness(node, pod_of(spec={"tolerations": tolerations})) is expected


@pytest.mark.parametrize(("scheduling", "order"), [("Packed", [3, 4, 1, 2, 0]), ("Distributed", [1, 2, 3, 4, 0])])
def test_the_order_of_picks(scheduling, order):
    pool = pool_of(managed="0-5")
    for id_, node in enumerate("baabbba"):
        game = game_of(id_, status=READY, opsState="Allocated" if id_ == 5 else "None")
        pool.note(game.key, game, pod_of(id_, revision=NEW if id_ else OLD, spec={"nodeName": node}), node_of())
    assert ids_picked(pool, scheduling=scheduling) == order
    assert pool.may_serve(request_of())
    assert not pool.may_serve(AllocationRequest("elsewhere", "r"))


def test_a_node_that_is_being_emptied_comes_after_an_old_revision_and_an_unfit_one_never():
    pool = pool_of()
    for id_, node in enumerate([node_of(Ready="False"), node_of(unschedulable=True), node_of(), node_of()]):
        game = game_of(id_, status=READY)
        pool.note(game.key, game, pod_of(id_, revision=OLD if id_ == 2 else NEW, spec={"nodeName": f"n{id_}"}), node)
    assert ids_picked(pool) == [3, 2, 1]


def test_a_match_on_a_node_that_is_being_emptied_is_filled_last_unless_a_friend_is_there():
    pool, match = (
        pool_of(playing(0, opsState="None", capacity=2)),
        playing(1, 2, lists={"players": {"values": ["ann"]}}),
    )
    pool.note(match.key, match, pod_of(1, spec={"nodeName": "old"}), node_of(unschedulable=True))
    with_ann = [JOIN[0] | {"lists": {"players": {"containsValue": "ann"}}}, {}]
    assert pool.pick(request_of(selectors=with_ann, counters=seats())).key == match.key
    assert ids_picked(pool, selectors=JOIN_OR_BEGIN, counters=seats()) == [0, 0, 1]


def test_requests_in_flight_fill_one_server_before_they_begin_another():
    pool = pool_of(playing(0, opsState="None", capacity=3), playing(1, 3), playing(2, opsState="None", capacity=2))
    assert ids_picked(pool, selectors=JOIN_OR_BEGIN, counters=seats()) == [1, 0, 0, 0, 2, 2]


@pytest.mark.parametrize(("order", "ids"), [("Ascending", [1, 2, 2, 0, 0, 0]), ("Descending", [0, 0, 2, 0, 1, 2])])
def test_priorities_go_by_free_places(order, ids):
    pool, priority = pool_of(playing(0, 1), playing(1, 3), playing(2, 2)), {"type": "Counter", "key": "seats"}
    assert ids_picked(pool, selectors=JOIN, counters=seats(), priorities=[priority | {"order": order}]) == ids


SELECTORS = {
    "free places": ({"counters": {"seats": {"minAvailable": 3}}}, True),
    "too few": ({"counters": {"seats": {"minAvailable": 4}}}, False),
    "too many": ({"counters": {"seats": {"maxAvailable": 2}}}, False),
    "a count": ({"counters": {"seats": {"minCount": 2, "maxCount": 2}}}, True),
    "too low": ({"counters": {"seats": {"minCount": 3}}}, False),
    "too high": ({"counters": {"seats": {"maxCount": 1}}}, False),
    "no such counter": ({"counters": {"rooms": {}}}, False),
    "a friend": ({"lists": {"players": {"containsValue": "ann", "minAvailable": 1}}}, True),
    "a stranger": ({"lists": {"players": {"containsValue": "bo"}}}, False),
    "a party": ({"lists": {"players": {"minAvailable": 2}}}, False),
}


@pytest.mark.parametrize(("selector", "matches"), SELECTORS.values(), ids=list(SELECTORS))
def test_a_selector_asks_for(selector, matches):
    pool = pool_of(playing(count=2, capacity=5, lists={"players": {"values": ["ann"], "capacity": 2}}))
    assert (pool.pick(request_of(selectors=[JOIN[0] | selector])) is not None) == matches


ACTIONS = {
    "to the brim": ({"counters": seats(2)}, {"counters": {"seats": Counter(4, 4)}}),
    "to nothing": ({"counters": seats(2, "Decrement")}, {"counters": {"seats": Counter(0, 4)}}),
    "with more room": ({"counters": seats(6, capacity=8)}, {"counters": {"seats": Counter(8, 8)}}),
    "a swap": (
        {"lists": {"players": {"addValues": ["bo", "cy", "cy"], "deleteValues": ["ann", "di"]}}},
        {"lists": {"players": ValueList(("bo", "cy"), 2)}},
    ),
    "over the brim": ({"counters": seats(3)}, None),
    "below nothing": ({"counters": seats(3, "Decrement")}, None),
    "under those who are there": ({"lists": {"players": {"capacity": 1}}}, None),
    "that fits only in part": ({"counters": seats(), "lists": {"players": {"addValues": ["cy"]}}}, None),
    "of a counter that is not there": ({"counters": {"rooms": {"capacity": 1}}}, None),
}


@pytest.mark.parametrize(("fields", "changes"), ACTIONS.values(), ids=list(ACTIONS))
def test_a_change(fields, changes):
    game = playing(count=2, lists={"players": {"values": ["ann", "bo"], "capacity": 2}})
    after = granted(request_of(**fields), game, NOW)
    expected = changes and {"opsState": "Allocated"} | msgspec.to_builtins(changes)
    assert (after and patch_between(game, after)["spec"]) == expected


@given(st.integers(0, 12), st.lists(st.tuples(st.integers(0, 5), st.integers(1, 4)), max_size=12))
def test_a_batch_stays_within_the_capacity_and_serves_a_request_once(capacity, asked):
    game = playing(opsState="None", capacity=capacity)
    pool = pool_of(game)
    picks = [pool.pick(request_of(f"r{id_}", selectors=JOIN_OR_BEGIN, counters=seats(n))) for id_, n in asked]
    after, served = grant_each(filter(None, picks), game, pod_of(), NOW)
    assert (
        after.spec.counters["seats"].count == sum(each.request.counters["seats"].amount for each in served) <= capacity
    )
    assert len({each.request.request_id for each in served}) == len(served)
    assert all(holds(each.request.request_id, after) for each in served)


def test_a_release_takes_back_what_every_request_added():
    game = game_of(labels={"mode": "any"})
    for request_id, labels in (("first", {"mode": "duel"}), ("second", {"mode": "team", "late": "yes"})):
        game = granted(request_of(request_id, metadata={"labels": labels}), game, NOW)
    undone = revocation(game, None)["metadata"]
    assert undone["labels"] == {"mode": "any", "late": None, keys.ALLOCATION_ID: None}
    assert game.metadata.annotations.keys() - undone["annotations"].keys() == {keys.POD_UID}


def test_a_server_remembers_its_latest_backfills():
    listed = " ".join(digest(f"r{number}") for number in range(BACKFILLS_KEPT))
    before, holders = playing(annotations={keys.BACKFILLS: listed}), Holders()
    after = granted(request_of("new"), before, NOW)
    holders.update(None, before)
    holders.update(before, after)
    assert [holders["play", each] for each in ("r0", "r1", "new")] == [(), (after.key,), (after.key,)]
    holders.update(after, None)
    assert holders["play", "new"] == ()


def test_the_pool_keeps_nothing_of_servers_that_are_gone():
    games = [game_of(id_, status=READY, opsState=state) for id_, state in enumerate(("None", "Allocated"))]
    pool = pool_of(*games)
    pick = pool.pick(request_of())
    pool.put_back(pick.key, [pick])
    for game in games:
        pool.note(game.key, None, None, None)
    assert [kept for kept in vars(pool).values() if isinstance(kept, dict) and kept] == []
