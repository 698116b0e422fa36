"""Buffers by free places and by schedule."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.game.servers import NOW, fleet_of, game_of, owner_of, pod_of
from trimtab.api.game import keys
from trimtab_gameserver.fleet.buffer import autoscale, census_of
from trimtab_gameserver.fleet.demand import demand_of
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.schedules import in_force
from trimtab_gameserver.fleet.validation import wanted_revision
from trimtab_gameserver.server.capacity import seed_mark

PLACES = {"counters": {"seats": {"capacity": 10}}, "lists": {"players": {"capacity": 4}}}


def replicas_for(autoscaling, idle, matches=(), ops_state="Allocated", now=NOW):
    """Each match is given by the seats that are taken."""
    fleet = fleet_of(managed="0-999", autoscaling=autoscaling, **PLACES)
    games = [
        game_of(
            id_,
            annotations={keys.SEEDED: seed_mark(fleet.spec)},
            opsState=ops_state,
            counters={"seats": {"count": taken, "capacity": 10}},
        )
        for id_, taken in enumerate(matches)
    ]
    members = [Server(fleet, id_, pod_of(id_), game) for id_, game in enumerate(games)]
    members += [Server(fleet, len(games) + id_) for id_ in range(idle)]
    rule = demand_of(fleet.spec, fleet.spec.autoscaling, members, now).rule
    return autoscale(rule, census_of(members), surplus_has_lasted=True)


def seats(least, most=None):
    return {"counters": {"seats": {"minAvailable": least, "maxAvailable": most}}}


CASES = {
    "whole servers for the missing places": (seats(25), 0, [], 3),
    "free places in matches count": (seats(25), 0, [2, 2, 1], 3),
    "full matches do not": (seats(25), 1, [10, 10], 5),
    "a share of all places": (seats("20%"), 0, [10] * 8, 10),
    "a share of nothing is one server": (seats("20%"), 0, [], 1),
    "no maximum, no removal": (seats(5), 9, [], 9),
    "a surplus goes": (seats(5, 30), 9, [], 3),
    "but never into the minimum": (seats(25, 25), 9, [], 3),
    "and never a match": (seats(0, 5), 2, [1, 1, 1], 3),
    "the largest need holds": (seats(25, 25) | {"lists": {"players": {"minAvailable": 20}}}, 0, [], 5),
    "idle servers are kept beside places": (seats(5, 5) | {"minAvailable": 2}, 9, [1], 3),
    "places outrank a maximum of servers": (seats(50) | {"maxAvailable": 2}, 9, [], 5),
    "maxReplicas outranks places": (seats(50) | {"maxReplicas": 2}, 0, [], 2),
    "a share as the most idle servers": ({"minAvailable": "20%", "maxAvailable": "20%"}, 9, [1] * 8, 10),
    "which does not cap a count": ({"minAvailable": 5, "maxAvailable": "20%"}, 9, [], 5),
}


@pytest.mark.parametrize(("autoscaling", "idle", "matches", "replicas"), CASES.values(), ids=list(CASES))
def test_the_count(autoscaling, idle, matches, replicas):
    assert replicas_for(autoscaling, idle, matches) == replicas


def test_places_that_nobody_can_join_are_not_free():
    assert replicas_for(seats(10), 0, [0], "Maintaining") == 2


@given(st.integers(0, 99), st.integers(0, 30), st.integers(0, 20), st.lists(st.integers(0, 10), max_size=8))
def test_one_step_meets_the_minimum_and_rests(least, band, idle, matches):
    rule = seats(least, least + band)
    after = replicas_for(rule, idle, matches) - len(matches)
    assert 10 * after + sum(10 - taken for taken in matches) >= least
    assert replicas_for(rule, after, matches) == after + len(matches)


EVENINGS = {"startCron": "0 18 * * *", "duration": "8h", "timezone": "Europe/Paris"}
LAUNCH = {"start": "2030-07-01T20:00:00Z", "end": "2030-07-02T00:00:00Z"}
SCHEDULED = {
    "minAvailable": 2,
    "maxAvailable": 3,
    "schedules": [
        {"name": "launch", "between": LAUNCH, **seats(500)},
        {"name": "evenings", "activePeriod": EVENINGS, "minAvailable": 8},
    ],
}


@pytest.mark.parametrize(
    ("now", "replicas", "until"),
    [
        ("2030-01-01T16:59:59Z", 2, "2030-01-01T17:00:00Z"),
        ("2030-01-01T17:00:00Z", 8, "2030-01-02T01:00:00Z"),
        ("2030-01-02T00:59:59Z", 8, "2030-01-02T01:00:00Z"),
        ("2030-01-02T01:00:00Z", 2, "2030-01-02T17:00:00Z"),
        ("2030-07-01T16:00:00Z", 8, "2030-07-01T20:00:00Z"),  # in summer time
        ("2030-07-01T20:00:00Z", 50, "2030-07-02T00:00:00Z"),
        ("2030-07-02T00:00:00Z", 2, "2030-07-02T16:00:00Z"),
    ],
)
def test_the_first_schedule_that_applies_is_in_force(now, replicas, until):
    moment, rule = datetime.fromisoformat(now), owner_of(autoscaling=SCHEDULED).spec.autoscaling
    assert replicas_for(SCHEDULED, 0, now=moment) == replicas
    assert in_force(rule, moment).until == datetime.fromisoformat(until)


def scheduled(**fields):
    return {"autoscaling": {"schedules": [{"name": "a", **fields}]}}


FAULTS = {
    "spec.autoscaling.counters: the set's spec.counters has no 'rooms'": {"autoscaling": {"counters": {"rooms": {}}}},
    "a new server has no free place": {"autoscaling": seats(1), "counters": {"seats": {"capacity": 0}}},
    "schedules[0].lists: the set's spec.lists has no": scheduled(between=LAUNCH, lists={"seats": {}}),
    "schedules[0].activePeriod.startCron": scheduled(activePeriod=EVENINGS | {"startCron": "at six"}),
    "schedules[0].activePeriod.duration": scheduled(activePeriod=EVENINGS | {"duration": "8"}),
    "schedules[0].activePeriod.timezone": scheduled(activePeriod=EVENINGS | {"timezone": "Paris"}),
    "schedules[0].between.end": scheduled(between={"start": LAUNCH["end"], "end": LAUNCH["start"]}),
    "spec.counters[seats]: its count is above": {"counters": {"seats": {"count": 3, "capacity": 2}}},
    "spec.lists[maps]: it has more values": {"lists": {"maps": {"values": ["a", "b"], "capacity": 1}}},
    "spec.lists[maps]: a value is there twice": {"lists": {"maps": {"values": ["a", "a"]}}},
}


@pytest.mark.parametrize(("words", "fields"), FAULTS.items(), ids=list(FAULTS))
def test_a_fault_stalls_the_set_and_is_named(words, fields):
    assert words in wanted_revision(owner_of(**PLACES | fields)).message
