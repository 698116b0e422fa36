"""Every policy at every setting, and how trimtab compares."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from trimtab_backtest.demand import Demand
from trimtab_backtest.policies.hpa import Hpa
from trimtab_backtest.policies.kosmos import Kosmos
from trimtab_backtest.policies.ours import Trimtab
from trimtab_backtest.policies.usage import UsageFollower
from trimtab_backtest.policies.vpa import Vpa
from trimtab_backtest.run import Policy, Run, run
from trimtab_backtest.scenario import PROMETHEUS_DELAY, Scenario

Name = Literal["trimtab", "hpa", "vpa", "kosmos", "usage"]
LATE_BUDGET = 0.001


class Entrant(NamedTuple):
    policy: Name
    setting: str
    default: bool  # the setting that it comes with
    build: Callable[[], Policy]


class Result(NamedTuple):
    entrant: Entrant
    run: Run

    @property
    def mean_cores(self) -> float:
        return float(self.run.cores.mean())

    @property
    def is_on_time(self) -> bool:
        return self.run.late_share <= LATE_BUDGET


def entrants(demand: Demand, scenario: Scenario, only: Collection[Name] = ()) -> list[Entrant]:
    return [entrant for entrant in _field(demand, scenario) if not only or entrant.policy in only]


def result_of(entrant: Entrant, demand: Demand, scenario: Scenario) -> Result:
    seen = _as_trimtab_sees(scenario) if entrant.policy == "trimtab" else scenario
    return Result(entrant, run(entrant.build(), demand, seen))


def cores_ratio(ours: Result, peer: Result) -> float | None:
    """None unless both are within the late budget, since any policy can hold less by being later."""
    return ours.mean_cores / peer.mean_cores if ours.is_on_time and peer.is_on_time else None


def best_of(policy: Name, results: Sequence[Result]) -> Result | None:
    """With hindsight, the policy's cheapest setting within the late budget, or else its least late."""
    own = [result for result in results if result.entrant.policy == policy]
    return min(own, key=lambda result: (max(result.run.late_share, LATE_BUDGET), result.mean_cores), default=None)


def _as_trimtab_sees(scenario: Scenario) -> Scenario:
    """The other policies read metrics-server, wherever trimtab's signals come from."""
    match scenario.signals:
        case "agent":
            return replace(scenario, metric_delay=0)
        case "prometheus":
            return replace(scenario, metric_delay=max(scenario.metric_delay, PROMETHEUS_DELAY))
        case None:
            return scenario


def _field(demand: Demand, scenario: Scenario) -> Iterator[Entrant]:
    ours = partial(Trimtab, _as_trimtab_sees(scenario), demand.history)
    yield Entrant("trimtab", scenario.signals or "default", True, ours)
    for target in range(10, 100, 10):
        yield Entrant("hpa", f"{target}%", target == 80, partial(Hpa, scenario, target))
    for mode in ("Recreate", "InPlaceOrRecreate"):
        build = partial(Vpa, scenario, demand.history, float(demand.work.max()), in_place=mode != "Recreate")
        yield Entrant("vpa", mode, mode == "Recreate", build)
    for law, replicas in (("fixed", "custom"), ("adaptive", "custom"), ("fixed", "hpa")):
        kosmos = partial(Kosmos, scenario, adaptive=law == "adaptive", like_hpa=replicas == "hpa")
        yield Entrant("kosmos", f"{law}, {replicas}", (law, replicas) == ("fixed", "custom"), kosmos)
    for target in range(30, 100, 10):
        yield Entrant("usage", f"{target}%", target == 80, partial(UsageFollower, scenario, target))
