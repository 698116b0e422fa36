"""Counters and lists: backfills, new servers, and buffers by free places and by schedule."""

import asyncio
import json
from datetime import timedelta
from functools import partial

from tests.game.arena import scenario
from tests.programs import TRIMTAB, attempt
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.kinds import POD
from trimtab.runtime import clock

PLACES = {"counters": {"seats": {"capacity": 3}}, "lists": {"players": {"capacity": 3}}}
JOIN, JOIN_OR_BEGIN = [{"gameServerState": "Allocated"}], [{"gameServerState": "Allocated"}, {}]


def seating(*players, selectors=JOIN_OR_BEGIN):
    counters = {"seats": {"action": "Increment", "amount": len(players)}}
    return {"selectors": selectors, "counters": counters, "lists": {"players": {"addValues": players}}}


def seats_of(arena, id_):
    return arena.game(id_) and arena.game(id_).spec.counters.get("seats")


@scenario
async def test_a_backfill_is_added_once_and_only_where_it_fits(arena):
    async def join(process):
        ask = partial(
            arena.post, "allocate", {"namespace": arena.name, "requestId": "bo"} | seating("bo", selectors=JOIN)
        )
        return (await arena.until(partial(ask, process=process), lambda answer: answer[1]["state"] == "Allocated"))[1]

    await arena.start(2, **PLACES)
    assert await arena.allocate("early", **seating("early", selectors=JOIN)) == {"state": "UnAllocated"}
    first = await arena.take("ann", **seating("ann"))
    for reply in await asyncio.gather(*map(join, ["gameserver", "gameserver-2"] * 4)):
        assert (reply["id"], reply["counters"]) == (first, {"seats": {"count": 2, "capacity": 3}})
        assert reply["lists"] == {"players": {"values": ["ann", "bo"], "capacity": 3}}
    assert await arena.take("pair", **seating("cy", "di")) == 1 - first
    with_ann = [JOIN[0] | {"lists": {"players": {"containsValue": "ann"}}}]
    assert await arena.take("eve", **seating("eve", selectors=with_ann)) == first
    assert await arena.allocate("fay", **seating("fay", selectors=with_ann)) == {"state": "UnAllocated"}
    assert (await arena.allocate("bo", route="confirm"))["id"] == first


@scenario
async def test_a_new_pod_and_a_new_spec_reset_the_places_and_a_match_keeps_its_own(arena):
    await arena.start(2, template={"reclaimPolicy": "Delete"}, **PLACES)
    taken = await arena.take("ann", **seating("ann"))
    await arena.edit(counters={"seats": {"capacity": 5}})
    await arena.becomes(Counter(0, 5), seats_of, arena, 1 - taken)
    await arena.becomes(Counter(1, 3), seats_of, arena, taken)
    await arena.edit_game(1 - taken, counters={"seats": {"count": 4}, "own": {"count": 1}})
    for id_ in (0, 1):
        await arena.delete(POD, id_)
    fresh = {"seats": Counter(0, 5)}, {"players": ValueList((), 3)}
    await arena.becomes([fresh] * 2, lambda: [(game.spec.counters, game.spec.lists) for game in arena.games().values()])


@scenario
async def test_a_buffer_of_places_follows_the_players(arena):
    buffer = {"lists": {"players": {"minAvailable": 2, "maxAvailable": 2}}, "scaleDownDelaySeconds": 0}
    await arena.start(1, autoscaling=buffer, **PLACES)
    await arena.take("pair", **seating("ann", "bo"))
    await arena.becomes([0, 1], arena.ids)
    await arena.edit_game(0, lists={"players": {"values": ["ann"]}})
    await arena.becomes([0], arena.ids)


@scenario
async def test_a_schedule_ends_by_itself(arena):
    rule = {"minAvailable": 1, "maxAvailable": 1, "scaleDownDelaySeconds": 0}
    await arena.create(1, autoscaling=rule | {"schedules": [{"name": "launch", "minAvailable": 3}]})
    await arena.becomes([0, 1, 2], arena.ids)
    ending = {"name": "launch", "minAvailable": 3, "between": {"end": clock.now() + timedelta(seconds=3)}}
    await arena.edit(autoscaling={"schedules": [ending]})
    await arena.becomes(1, lambda: len(arena.ids()))


@scenario
async def test_the_command_joins_a_match(arena):
    await arena.start(1, **PLACES)
    await arena.take("ann", **seating("ann"))
    command = *TRIMTAB, "allocate", "-n", arena.name, "--nats-url", arena.sandbox.describe().nats, "--state=Allocated"
    wishes = "--contains=players=ann", "--counter-available=seats=2", "--priority=List:players:Descending"
    changes = "--increment=seats=2", "--add-value=players=bo", "--add-value=players=cy", "--delete-value=players=ann"
    join = partial(attempt, *command, *wishes, *changes, "--output=json")
    _, output, _ = await arena.until(join, lambda result: result[0] == 0)
    reply = json.loads(output)
    assert (reply["counters"]["seats"]["count"], reply["lists"]["players"]["values"]) == (3, ["bo", "cy"])
    code, _, errors = await attempt(*command, "--increment=seats=some")
    assert (code, "--increment: 'some' is not a whole number" in errors) == (2, True)
