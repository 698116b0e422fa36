"""Runs one policy against one demand, step by step."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab_backtest import kernel
from trimtab_backtest.demand import Demand
from trimtab_backtest.fleet import Fleet, Group
from trimtab_backtest.scenario import STEP, USAGE_EVERY, Scenario
from trimtab_workload.model import Load, Outcome


class Used(NamedTuple):
    """A round of metrics-server."""

    time: float
    cores: float  # of a serving pod, on average
    pods: int  # that served for the whole window


class Seen(NamedTuple):
    """All that a policy learns of one step. It never learns what a request costs."""

    time: float  # of the step's end
    outcomes: list[tuple[Group, Outcome]]  # of one pod of each group
    used: Used | None  # the latest
    strains: Mapping[Group, kernel.Strain] = {}


class Policy(Protocol):
    def start(self, work: float) -> tuple[int, float]:
        """The replicas, and the cores of each, that it would have come to under this many cores of work."""

    def act(self, fleet: Fleet, seen: Seen) -> None: ...


@runtime_checkable
class Watchful(Protocol):
    def relieve(self, fleet: Fleet, stall: kernel.Strain) -> None:
        """Answers a node agent's word of a stall, in the middle of a step."""


@dataclass(frozen=True, eq=False)
class Run:
    """Each series has a value for every step."""

    late_share: float
    writes: int
    cores: Floats
    replicas: Floats
    response_times: Floats


def run(policy: Policy, demand: Demand, scenario: Scenario) -> Run:
    fleet = Fleet(scenario, *policy.start(demand.first_work))
    peak = int(np.convolve(demand.rates, np.ones(12), "same").argmax())
    chance = np.random.default_rng(scenario.seed) if "random-balancing" in scenario.mishaps else None
    on_the_way, delay = deque[Seen](), round(scenario.metric_delay / STEP)
    used, usage, steady = None, 0.0, fleet.ready
    late, series = 0.0, []
    watcher = policy if scenario.signals == "agent" and isinstance(policy, Watchful) else None

    for step, (rate, cost) in enumerate(zip(demand.rates.tolist(), demand.costs.tolist(), strict=True)):
        if step == peak and "rollout" in scenario.mishaps:
            fleet.roll_out()
        fleet.advance(step * STEP)
        if len(on_the_way) > delay:
            policy.act(fleet, on_the_way.popleft())
        if step == peak and "lost-zone" in scenario.mishaps:
            fleet.lose_a_zone()

        each = rate / fleet.ready
        # One pod stands for all. Its luck is that of any of them, so the shares come out right over a long run.
        luck = chance.binomial(round(rate * STEP), 1 / fleet.ready) / STEP if chance else each
        load = Load(luck, cost, scenario.wait)
        stall = kernel.stall_of(fleet.largest_group, load, scenario) if watcher else None
        if watcher and stall:
            watcher.relieve(fleet, stall)
        outcomes = [(group, kernel.serve(group, load, scenario, relieved=bool(stall))) for group in fleet.serving]
        strains = {group: kernel.strain_of(group, load, outcome, scenario) for group, outcome in outcomes}
        response_time = cores = 0.0
        for group, outcome in outcomes:
            late += group.pods * luck * (outcome.response_time > scenario.target)
            response_time += group.pods * outcome.response_time / fleet.ready
            usage += group.pods * outcome.cpu_seconds / fleet.ready
            cores += group.pods * group.cores
        series.append((cores + sum(g.pods * g.cores for g in fleet.starting), fleet.replicas, response_time))

        steady = min(steady, fleet.ready) if step % USAGE_EVERY else fleet.ready
        if (step + 1) % USAGE_EVERY == 0:
            used, usage = Used((step + 1) * STEP, usage / (USAGE_EVERY * STEP), steady), 0.0
        on_the_way.append(Seen((step + 1) * STEP, outcomes, used, strains))
    return Run(min(late / float(demand.rates.sum()), 1), fleet.writes, *np.array(series).T)
