import asyncio
import time
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chaos.proxy import Proxy, refusal
from tests.builders import NOW
from tests.waiting import eventually
from trimtab.api.kinds import POD
from trimtab.bus.follower import Delivery
from trimtab.gate import Gate
from trimtab.kube.client import ApiError, Kube
from trimtab.kube.settings import KubeSettings
from trimtab.messages.leases import LEASES, LeaseTable, Member
from trimtab.messages.reconcile import SYNCED, Availability, Synced
from trimtab.runtime import clock
from trimtab.runtime.budget import WriteBudget
from trimtab.runtime.cache import Cache
from trimtab.runtime.health import serving
from trimtab.runtime.partitions import PARTITIONS, PREDECESSOR, first_table, is_settled, next_table, partition_of
from trimtab.runtime.queue import WorkQueue
from trimtab.runtime.turns import TURNS, held_in, lease_for, turn_of

MEMBER = Member(NOW, 15)


def test_partitions_are_the_same_in_every_process():
    assert [partition_of(name) for name in ("node-1", "node-2", "shop/web")] == ["31", "37", "51"]


def test_nothing_is_taken_from_a_new_table_until_its_predecessor_has_expired():
    table = next_table(first_table(PARTITIONS, MEMBER), "a", MEMBER, PARTITIONS, set())
    assert table.holders == {PREDECESSOR: PARTITIONS, "a": ()}
    assert next_table(table, "a", MEMBER, PARTITIONS, {PREDECESSOR}).holders == {"a": PARTITIONS}


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=30))
def test_in_any_order_of_turns_nothing_is_stolen_and_the_shares_end_up_even(turns):
    table, members = first_table(PARTITIONS, MEMBER), sorted(set(turns))
    for me in turns + members * 2:
        others = {name: held for name, held in table.holders.items() if name not in (me, PREDECESSOR)}
        table = next_table(table, me, MEMBER, PARTITIONS, {PREDECESSOR})
        assert others.items() <= table.holders.items()
        assert max(Counter(partition for held in table.holders.values() for partition in held).values()) == 1
    assert is_settled(table, PARTITIONS)
    assert max(map(len, table.holders.values())) == -(-64 // len(members))


def test_neither_this_release_nor_one_with_16_partitions_reads_the_others_leases():
    class OldTable(msgspec.Struct):
        members: dict[str, Member] = {}
        holders: dict[str, str] = {}

    for held in (PARTITIONS, ()):
        with pytest.raises(msgspec.DecodeError):
            msgspec.json.decode(msgspec.json.encode(LeaseTable({"new": MEMBER}, {"new": held})), type=OldTable)
    with pytest.raises(msgspec.DecodeError):
        LEASES.decode(msgspec.json.encode(OldTable({"old": MEMBER}, {"0": "old"})))
    assert LEASES.decode(msgspec.json.encode(OldTable())) == LeaseTable(), "all of them have left"


@given(st.frozensets(st.sampled_from(PARTITIONS)), st.text(st.characters(codec="ascii")))
def test_a_node_is_in_its_own_turn_alone_and_only_while_its_partition_is_held(held, node):
    leases, partition = SimpleNamespace(held=held), partition_of(node)
    taken = [turn for turn in TURNS if lease_for(turn, leases) in held]
    assert taken == [turn for turn in TURNS if held_in(turn, leases)]
    expected = [turn_of(node)] if partition in held else []
    assert [turn for turn in taken if partition in held_in(turn, leases)] == expected


async def test_a_key_never_runs_twice_at_once_and_a_change_during_its_run_is_not_lost():
    runs, release, done = [], asyncio.Event(), asyncio.Event()

    async def work(key):
        runs.append("start")
        await release.wait()
        runs.append("end")
        if len(runs) == 4:
            done.set()

    queue = WorkQueue(work)
    queue.add("key")
    await asyncio.sleep(0)
    for _ in range(5):
        queue.add("key")
    release.set()
    await done.wait()
    await asyncio.sleep(0)
    assert runs == ["start", "end", "start", "end"]


async def test_dropped_keys_are_cancelled_and_the_rest_go_on():
    finished = asyncio.Queue()

    async def work(key):
        await asyncio.sleep(0)
        finished.put_nowait(key)

    queue = WorkQueue(work)
    queue.add("lost now")
    queue.add("lost later", after=0.001)
    queue.add("kept", after=0.02)
    queue.drop(lambda key: key.startswith("lost"))
    assert await finished.get() == "kept"


async def test_the_budget_serves_the_most_urgent_first_and_sheds_what_can_wait():
    budget, order = WriteBudget(200, lambda: 0.5), []
    budget.pause(0.02)

    async def write(urgency):
        await budget.spend(urgency)
        order.append(urgency)

    writes = asyncio.gather(*map(write, (0.5, 9, 2)))
    await asyncio.sleep(0)
    assert not budget.spend_if_spare()
    await writes
    assert order == [9, 2, 0.5]


async def test_while_the_api_server_is_busy_writes_wait_in_the_order_of_their_urgency():
    spare = 0
    budget = WriteBudget(1000, lambda: 1, lambda: spare)
    await asyncio.sleep(0.01)
    assert not budget.spend_if_spare()
    calm, urgent = budget.queue(0.5), budget.queue(2)
    spare = 1
    await urgent
    assert not calm.done()
    await calm


async def test_a_retry_after_holds_back_all_writes_unless_it_is_about_one_eviction():
    async def throttle(_write):
        return refusal(429)

    waits = []
    async with (
        serving(Proxy(None, "", [throttle] * 2).app(), "127.0.0.1", 0) as port,
        Kube(KubeSettings(kubeconfig=f"http://127.0.0.1:{port}/test"), "test") as kube,
    ):
        kube.on_retry_after(waits.append)
        for subresource, expected in (("eviction", []), ("resize", [1])):
            with pytest.raises(ApiError, match="429"):
                await kube.request("POST", POD.path("shop", "web", subresource), {})
            assert waits == expected


async def test_a_turn_that_is_queued_again_moves_up():
    budget, order = WriteBudget(200, lambda: 1), []
    budget.pause(0.02)
    turns = {"raised": budget.queue(0.5), "other": budget.queue(0.9), "last": budget.queue(0.1)}
    for name, turn in turns.items():
        turn.add_done_callback(lambda _, name=name: order.append(name))
    budget.queue(2, turns["raised"])
    await asyncio.gather(*turns.values())
    assert order == list(turns)


async def test_a_gate_lets_a_few_in_at_a_time_and_does_not_wait_for_those_that_hang():
    gate, inside, leave = Gate(2, 0.01), [], asyncio.Event()

    async def hang(number):
        async with gate.place():
            inside.append(number)
            await leave.wait()

    jobs = asyncio.gather(*map(hang, range(5)))
    await asyncio.sleep(0)
    assert inside == [0, 1]
    await eventually(lambda: inside == [0, 1, 2, 3, 4])
    leave.set()
    await jobs

    inside.clear()
    leave.clear()
    jobs = asyncio.gather(*map(hang, range(5)))
    await asyncio.sleep(0)
    assert inside == [0, 1]  # no place was given back twice
    leave.set()
    await jobs


DOUBTS = {
    "current": (5, Availability.CURRENT, True, ""),
    "not installed is complete": (5, Availability.NOT_INSTALLED, True, ""),
    "stale": (31, Availability.CURRENT, True, "the watcher has not confirmed pods for over 30 s"),
    "still loading": (5, Availability.CURRENT, False, "waiting for the watcher to publish pods"),
    "pruned": (5, Availability.UNUSABLE, True, "fix the CRD"),
}


@pytest.mark.parametrize(("age", "availability", "caught_up", "stale_reason"), DOUBTS.values(), ids=list(DOUBTS))
def test_when_the_cache_is_in_doubt(age, availability, caught_up, stale_reason):
    cache = Cache([POD])
    synced = Synced(clock.now() - timedelta(seconds=age), availability, "fix the CRD")
    cache.accept(Delivery(SYNCED.name("pod"), msgspec.json.encode(synced), 1, {}))
    cache.caught_up = caught_up
    assert cache.stale_reason([POD]) == stale_reason


def test_a_step_of_the_clock_does_not_make_a_stale_cache_fresh(monkeypatch):
    cache, a_minute_on = Cache([POD]), time.monotonic() + 60
    cache.accept(Delivery(SYNCED.name("pod"), msgspec.json.encode(Synced(clock.now(), Availability.CURRENT)), 1, {}))
    cache.caught_up = True
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: a_minute_on)  # while the wall clock was set back by as much
        assert "has not confirmed pods" in cache.stale_reason([POD])
