"""Whole updates on a model of a fleet, in which pods start in a seeded order and matches come and go."""

import random
from dataclasses import replace

import pytest

from tests.game.manifests import rolling
from tests.unit.game.servers import NOW, OLD, fleet_of, servers_of
from trimtab.api.game.ids import Ids
from trimtab_gameserver.fleet import scaling, surge
from trimtab_gameserver.fleet.rollout import roll


def fleet_with(replicas, servers, extra="", **spec):
    fleet = fleet_of(replicas, str(Ids.of(servers)), **spec)
    return replace(fleet, surge=Ids.parse(extra))


@pytest.mark.parametrize(
    ("replicas", "written", "autoscaled", "count"),
    [(8, None, False, 0), (8, None, True, 2), (9, None, True, 3), (0, None, True, 1), (8, 0, True, 0), (8, "1%", 0, 1)],
)
def test_max_surge(replicas, written, autoscaled, count):
    rule = {"minAvailable": 1} if autoscaled else None
    assert fleet_of(replicas, updateStrategy=rolling(maxSurge=written), autoscaling=rule).max_surge == count


def observed(fleet, doing, busy):
    return servers_of(fleet, " ".join(f"{id_}{'A' * (id_ in busy)}({what})" for id_, what in sorted(doing.items())))


@pytest.mark.parametrize("seed", range(40))
def test_an_update_keeps_its_floor_and_its_budgets_and_ends_with_the_ids_that_it_began_with(seed):
    chance = random.Random(seed)
    replicas, most_extra, most_down = chance.randint(1, 7), chance.randint(1, 3), chance.randint(0, 3)
    busy = set(chance.sample(range(replicas), chance.randrange(replicas)))
    floor, room = chance.randint(0, replicas - len(busy)), chance.randint(1, 3)
    spec = {
        "updateStrategy": rolling(maxSurge=most_extra, maxUnavailable=most_down),
        "scaleStrategy": {"scaleDownStrategyType": "ReserveIds"},
    }
    doing, extra = dict.fromkeys(range(replicas), "old"), ""
    for _ in range(150):
        fleet = fleet_with(replicas, doing, extra, **spec)
        servers = observed(fleet, doing, busy)
        rollout = roll(fleet, list(servers.values()), OLD, fleet.update, NOW, floor)
        result = surge.with_surge(fleet, servers, scaling.scale(fleet, servers, replicas), rollout, room)
        doing, extra = {id_: doing.get(id_, "new,down") for id_ in result.managed}, str(result.surge)

        fleet = fleet_with(replicas, doing, extra, **spec)
        members = list(observed(fleet, doing, busy).values())
        doing |= {each.id: "new,down" for each in roll(fleet, members, OLD, fleet.update, NOW, floor).starts}
        ready = {id_ for id_, what in doing.items() if "down" not in what}
        assert len(ready - busy) >= floor
        assert replicas - most_down <= len(ready) <= len(doing) <= replicas + min(most_extra, room)
        assert (result.reserved.size, {doing[id_] for id_ in busy} - {"old"}) == (0, set())

        if starting := sorted(doing.keys() - ready):
            doing[chance.choice(starting)] = "new"
        elif busy:
            busy.pop()
        elif not extra and "old" not in doing.values():
            break
    assert doing == dict.fromkeys(range(replicas), "new")


def test_an_extra_server_that_is_in_a_match_stays_until_its_release():
    fleet = fleet_with(1, [0, 1], "1", updateStrategy=rolling(maxSurge=1))
    servers = servers_of(fleet, "0(new) 1A(new)")
    rollout = roll(fleet, list(servers.values()), OLD, fleet.update, NOW)
    result = surge.with_surge(fleet, servers, scaling.scale(fleet, servers, 1), rollout, 9)
    assert (str(result.managed), result.overflow) == ("0,1", {1})


def test_under_autoscaling_it_becomes_an_ordinary_one():
    fleet = fleet_with(1, [0, 1, 2], "1,2", autoscaling={"minAvailable": 1})
    assert [each.id for each in scaling.members_of(fleet, servers_of(fleet, "0 1A 2"))] == [0, 1]
