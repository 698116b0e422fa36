"""What happens when: a function of the seed and the length of the run, and of nothing else."""

import itertools
import random
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from chaos.rig import CONTROLLERS, FAST_LOOP
from chaos.sidecars import SPOILT
from chaos.work import AGREED, ARENAS, FLEETS, GRAY, OBJECTS

FULL_SECONDS = 100  # a run of another length has faults in proportion

# Writes that come all the time.
_FREQUENT = (
    "resizer patch pods/resize",
    "gameserver allocate gameservers",
    "horizontal patch deployments/scale",
    "gameserver delete pods",
    "horizontal patch pods",
    "gameserver patch gameserversets",
    "horizontal patch replicaprofiles",
    "gameserver create pods",
    "horizontal patch intelligenthorizontalpodautoscalers/status",
    "gameserver patch pods",
    "horizontal patch pods/status",
    "gameserver patch gameservers",
    "aggregator patch servicelevelagreements/status",
    "horizontal patch statefulsets/scale",
    "gameserver create gameservers",
    "horizontal patch replicaprofiles/status",
    "gameserver patch gameservers/status",
    "aggregator patch podscales",
    "horizontal patch horizontalportraits/status",
    "gameserver patch pods/status",
    "horizontal patch servicelevelagreements/status",
    "gameserver patch gameserversets/status",
)
# Writes that may come only once, so their traps are set from the start.
_RARE = (
    "horizontal create replicaprofiles",
    "gameserver create controllerrevisions",
    "aggregator patch services",
    "horizontal create horizontalportraits",
    "gameserver delete gameservers",
    "horizontal create intelligenthorizontalpodautoscalers",
    "gameserver create services",
    "horizontal delete pods",
    "gameserver create poddisruptionbudgets",
    "horizontal patch intelligenthorizontalpodautoscalers",
    "horizontal create pods/eviction",
    "aggregator create workloadsizes",
    "aggregator patch workloadsizes",
)
WRITES = _FREQUENT + _RARE
_RISKIEST = _FREQUENT[:4]
_WATCHED = ("pods", "pods", "gameservers", "gameserversets", "deployments", "replicaprofiles", "services")
_STREAMS = ("trimtab-cluster", "trimtab-leases", "trimtab-granted", "trimtab-allocations")
_REPLICAS = [f"{service}-{number}" for service in CONTROLLERS for number in (1, 2)]
_BUS_WRITERS = [f"{service}-{number}" for service in FAST_LOOP for number in (1, 2)]


class Step(NamedTuple):
    at: float  # seconds from the start
    actor: Literal["work", "matchmaker", "hazards", "faults"]
    action: str  # a method of the actor
    arguments: tuple[object, ...] = ()


def schedule(seed: int, seconds: float, nats_servers: int) -> list[Step]:
    chance = random.Random(seed)
    steps = [*_work(chance, seconds), *_faults(chance, seed, seconds), *_outages(chance, seed, seconds, nats_servers)]
    steps += _hazards(chance, seconds)
    return sorted((step._replace(at=round(step.at, 2)) for step in steps), key=lambda step: step.at)


def _every(chance: random.Random, seconds: float, least: float, most: float) -> Iterator[float]:
    times = itertools.accumulate(chance.uniform(least, most) for _ in itertools.count())
    return itertools.takewhile(lambda at: at < seconds, times)


def _work(chance: random.Random, seconds: float) -> Iterator[Step]:
    every = partial(_every, chance, seconds)
    yield from (Step(0, "work", "create", (name,)) for name in OBJECTS)
    for name in AGREED:
        yield from (Step(at, "work", "load", (name, chance.choice((2, 30, 70, 120, 170)))) for at in every(2, 6))
    for name in GRAY:  # some counts are outside the bounds
        yield from (Step(at, "work", "count", (name, chance.randint(1, 8))) for at in every(4, 12))
    for name in FLEETS:
        yield from (Step(at, "work", "update", (name, build)) for build, at in enumerate(every(10, 25), 1))
        for number, at in enumerate(every(2, 7)):
            ending = round(chance.uniform(1, 8), 1), chance.choice(("None", "Kill"))
            yield Step(at, "matchmaker", "play", (name, f"{name}-match-{number}", *ending))


def _hazards(chance: random.Random, seconds: float) -> Iterator[Step]:
    every = partial(_every, chance, seconds)
    for name in FLEETS:
        yield from (Step(at, "hazards", "flap", (name, round(chance.uniform(1.5, 3), 1))) for at in every(4, 8))
        yield from (Step(at, "hazards", "drain", (name,)) for at in every(4, 12))
        yield from (Step(at, "hazards", "kill_game", (name,)) for at in every(10, 24))
        yield from (Step(at, "hazards", "delete_game_server", (name,)) for at in every(10, 24))
    yield from (Step(at, "hazards", "lose_node", (chance.choice(list(ARENAS)),)) for at in every(15, 40))


def _faults(chance: random.Random, seed: int, seconds: float) -> Iterator[Step]:
    def times(count: int) -> range:
        return range(max(round(count * seconds / FULL_SECONDS), 1))

    def fault(action: str, *arguments: object, lasts: float = 5) -> Step:
        return Step(chance.uniform(0, max(seconds - lasts, 0)), "faults", action, arguments)

    def kills(kinds: tuple[str, ...], count: int) -> Iterator[tuple[str, str]]:
        """Dealt in turn, so that a few seeds in a row strike before and after every kind of write."""
        deck = list(itertools.product(("kill_before", "kill_after"), kinds))
        return (deck[(seed * count + card) % len(deck)] for card in times(count))

    yield from (fault(action, kind, lasts=15) for action, kind in kills(_FREQUENT, 12))
    yield from (Step(0, "faults", action, (kind,)) for action, kind in kills(_RARE, 5))
    for _ in times(3):
        yield fault("kill", chance.choice(_BUS_WRITERS))  # no trap can be set on the bus
        yield fault("stall_cache", chance.choice(_WATCHED), lasts := chance.randint(3, 10), lasts=lasts)
        yield fault("recreate", chance.choice(list(OBJECTS)))
        yield fault("delete_pod", f"{chance.choice(('cutoff', *FLEETS))}-{chance.randrange(2)}")
    for _ in times(2):
        yield fault("spoil_metrics", chance.choice(list(SPOILT)), 11, lasts=11)
        yield fault("freeze", chance.choice(_REPLICAS))
        yield fault("freeze_before", chance.choice(_RISKIEST), lasts=15)
    for _ in times(4):
        yield fault("expire_watch", chance.choice(_WATCHED))
        yield fault("step_clock", chance.choice(_REPLICAS), chance.choice((-3600, -20, -2, 2, 20, 3600)), 5)
        yield fault("lose_reply", chance.choice(_RISKIEST))
        yield fault("lose_reply", chance.choice(_FREQUENT))
    for _, code in itertools.product(times(5), (409, 429, 500)):
        yield fault("refuse", chance.choice(_RISKIEST * 3 + _FREQUENT), code)


def _outages(chance: random.Random, seed: int, seconds: float, nats_servers: int) -> Iterator[Step]:
    """Each stops all control for a while, so a run has only some of them, apart from each other."""
    deck: list[tuple[str, tuple[object, ...]]] = [
        ("wipe_nats", ()),
        ("restart_api_server", ()),
        ("kill_nats_leader", (chance.choice(_STREAMS),)) if nats_servers > 1 else ("restart_nats", ()),
        ("stall_cache", ("pods", 48)),  # until well after the services should have stopped trusting it
        ("restart_nats", ()),
        ("freeze_before", ("gameserver allocate gameservers", True)),
        ("kill_nats_leader", (chance.choice(_STREAMS),)) if nats_servers > 1 else ("wipe_nats", ()),
    ]
    count = max(round(2 * seconds / FULL_SECONDS), 1)
    for turn in range(count):
        at = (turn + chance.uniform(0.3, 0.6)) * seconds / count
        yield Step(at, "faults", *deck[(seed * count + turn) % len(deck)])
