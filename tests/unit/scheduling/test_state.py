"""What is kept up to date step by step must equal what is worked out from nothing."""

import random

import pytest

from benchmarks.scheduling.generator import generate
from benchmarks.scheduling.manifests import node, pod
from trimtab import scheduling
from trimtab.scheduling import inventory, state, worksheet
from trimtab.scheduling.cycle import Wishes
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.scheduler import Scheduler
from trimtab.scheduling.state import State

EXPLAINING = Wishes(explain=True, preempt=False)


def rebuilt(old):
    new = State(Inventory(old.inventory.nodes, old.inventory.catalogue))
    new.claims, new.volumes = old.claims, old.volumes
    for each in old.pods():
        new.place(each, old.node_of(each.key))
    return new


@pytest.mark.parametrize("seed", range(6))
def test_a_long_lived_scheduler_judges_as_a_new_one(load, seed):
    case, dice = generate(seed, 12), random.Random(seed)
    cluster = load(case.configuration, *case.objects, *case.pending)
    scheduler = Scheduler(cluster.state.fork(), cluster.profiles)
    for number in range(120):
        model = dice.choice(cluster.pending)
        replica = model._replace(key=model.key._replace(name=f"replica-{number}"))
        verdict = scheduler.attempt(replica, EXPLAINING)
        fresh = Scheduler(rebuilt(scheduler.state), cluster.profiles).attempt(replica, EXPLAINING)
        assert verdict[1:] == fresh[1:]
        if verdict.node:
            scheduler.place(replica, verdict.node)
        if dice.random() < 0.5 and (placed := list(scheduler.state.pods())):
            scheduler.state.remove(dice.choice(placed).key)


def test_small_caches_change_no_answer(load, monkeypatch):
    case = generate(0, 80)
    objects = case.configuration, *case.objects, *case.pending
    expected = scheduling.simulate(load(*objects), scores=True)
    monkeypatch.setattr(state, "_COLUMN_CELLS", 200)
    monkeypatch.setattr(state, "_JOURNAL_LENGTH", 1)
    monkeypatch.setattr(inventory, "_MEMO_CELLS", 3 * 2048)
    monkeypatch.setattr(worksheet, "_CELLS", 2048)
    assert scheduling.simulate(load(*objects), scores=True) == expected


def test_a_fork_and_its_parent_do_not_see_each_other(load):
    cluster = load(node("a"), pod("old", "1", labels={"k": "v"}, nodeName="a"), pod("new", "1", labels={"k": "v"}))
    parent, fork = cluster.state, cluster.state.fork()
    parent.remove(next(parent.pods()).key)
    fork.place(cluster.pending[0], "a")
    assert [(Nodes(each).requested("cpu")[0], Nodes(each).count({"k": "v"})[0]) for each in (parent, fork)] == [
        (0, 0),
        (2000, 2),
    ]
