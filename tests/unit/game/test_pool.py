"""Which servers are offered to a request, and in what order."""

import pytest

from tests.unit.game.servers import NEW, OLD, game_of, owner_of, pod_of
from trimtab.api.game import keys
from trimtab.api.game.server_set import SetStatus, SetSummary
from trimtab.messages.allocation import AllocationRequest
from trimtab_gameserver.allocation.pool import Pool, is_candidate

READY = {"currentState": "Ready"}
NO_CANDIDATES = {
    "in use": (game_of(status=READY, opsState="Custom"), pod_of()),
    "whose pod has just failed": (game_of(status=READY), pod_of(phase="Failed")),
    "whose pod is another": (game_of(status=READY, annotations={keys.POD_UID: "old"}), pod_of()),
    "chosen for removal": (game_of(status=READY, labels={keys.DELETING: "true"}), pod_of()),
    "chosen for an update": (game_of(status=READY, annotations={keys.UPDATING: "x"}), pod_of()),
    "cut off": (game_of(status=READY, networkDisabled=True), pod_of()),
    "without its network": (game_of(status=READY), pod_of(annotations={keys.NETWORK_TYPE: "x"})),
}


@pytest.mark.parametrize(("game", "pod"), NO_CANDIDATES.values(), ids=list(NO_CANDIDATES))
def test_no_candidate_is_a_server(game, pod):
    assert not is_candidate(game, pod)


@pytest.mark.parametrize(("scheduling", "order"), [("Packed", [3, 4, 1, 2, 0]), ("Distributed", [1, 2, 3, 4, 0])])
def test_the_order_of_picks(scheduling, order):
    owner = SetSummary(
        owner_of(annotations={keys.MANAGED_IDS: "0-5"}).metadata, status=SetStatus(update_revision=NEW.name)
    )
    pool = Pool(lambda _: owner)
    for id_, node in enumerate("baabbba"):
        game = game_of(id_, status=READY, opsState="Allocated" if id_ == 5 else "None")
        pool.note(game.key, game, pod_of(id_, revision=NEW if id_ else OLD, spec={"nodeName": node}))
    request = AllocationRequest("play", "r", scheduling=scheduling)
    assert [game.key.name for game in iter(lambda: pool.pick(request), None)] == [f"lobby-{id_}" for id_ in order]
    assert pool.may_serve(request)
    assert not pool.may_serve(AllocationRequest("elsewhere", "r"))


def test_the_pool_keeps_nothing_of_servers_that_are_gone():
    owner = SetSummary(owner_of(annotations={keys.MANAGED_IDS: "0-1"}).metadata)
    pool = Pool(lambda _: owner)
    games = [game_of(id_, status=READY, opsState=state) for id_, state in enumerate(("None", "Allocated"))]
    for id_, game in enumerate(games):
        pool.note(game.key, game, pod_of(id_, spec={"nodeName": f"node-{id_}"}))
    pool.put_back(pool.pick(AllocationRequest("play", "r")).key)
    for game in games:
        pool.note(game.key, None, None)
    assert [kept for kept in vars(pool).values() if isinstance(kept, dict) and kept] == []
