"""What a backtest found, in the words and rows that the terminal and the report share."""

import math
from collections.abc import Sequence

from trimtab.api import duration
from trimtab.api.quantity import spell
from trimtab.forecasting.series import HOUR
from trimtab_backtest.contest import LATE_BUDGET, Name, Result, best_of, cores_ratio
from trimtab_backtest.demand import Demand
from trimtab_backtest.scenario import STEP, Scenario

HEADERS = ("POLICY", "SETTING", "LATE", "CORES", "OVER WORK", "A MONTH", "WRITES")
HOURS_IN_A_MONTH = 730
FOOTNOTE = "* The setting that it comes with."
_PEERS: dict[Name, str] = {"hpa": "HPA", "usage": "usage follower"}


def rows(results: Sequence[Result], demand: Demand, price: float) -> list[list[str]]:
    """`price` is that of a core for an hour."""
    return [
        [
            result.entrant.policy,
            result.entrant.setting + " *" * (result.entrant.default and result.entrant.policy != "trimtab"),
            f"{result.run.late_share:.3%}",
            f"{result.mean_cores:,.1f}",
            f"{result.mean_cores / demand.work.mean():.2f}",
            f"{result.mean_cores * price * HOURS_IN_A_MONTH:,.0f}",
            f"{result.run.writes:,}",
        ]
        for result in results
    ]


def setting(demand: Demand, scenario: Scenario) -> str:
    parts = [
        f"{len(demand.rates) * STEP / HOUR:.3g} h at {demand.rates.mean():,.0f} requests/s on average",
        f"{duration.spell(scenario.service_time)} of CPU each",
        *([f"a wait of {duration.spell(scenario.wait)}"] if scenario.wait else []),
        f"a target of {duration.spell(scenario.target)}",
        f"pods of {scenario.pod_cores:g} to {scenario.max_cores:g} cores that start in {scenario.start_up:g} s",
        *([f"metrics {scenario.metric_delay:g} s late"] if scenario.metric_delay else []),
        *([f"trimtab on {scenario.signals} signals"] if scenario.signals else []),
        *sorted(scenario.mishaps),
    ]
    return f"This is a model: {', '.join(parts)}. The work itself is {demand.work.mean():,.1f} cores."


def verdict(results: Sequence[Result]) -> str:
    if (ours := best_of("trimtab", results)) is None:
        return ""
    own = f"trimtab holds {ours.mean_cores:,.1f} cores, with {ours.run.late_share:.3%} of requests late."
    missed = [] if ours.is_on_time else [f"That misses the bound of {LATE_BUDGET:.1%}, so no saving is claimed."]
    peers = [_beside(ours, best, name) for policy, name in _PEERS.items() if (best := best_of(policy, results))]
    return " ".join([own, *missed, *peers])


def _beside(ours: Result, peer: Result, name: str) -> str:
    figures = f"{peer.entrant.setting}, at {peer.mean_cores:,.1f} cores and {peer.run.late_share:.3%} late"
    if not peer.is_on_time:
        return f"No {name} setting keeps within {LATE_BUDGET:.1%}; the least late is {figures}."
    cheapest = f"The cheapest {name} setting within {LATE_BUDGET:.1%} is {figures}"
    ratio = cores_ratio(ours, peer)
    return f"{cheapest}." if ratio is None else f"{cheapest}, so trimtab needs {ratio:.2f} times as many."


def agreement(scenario: Scenario, ours: Result) -> str:
    """The SLA that would act as the backtest did, but for its Preview."""
    return f"""\
apiVersion: systemautoscaler.polimi.it/v1beta1
kind: ServiceLevelAgreement
metadata:
  name: my-service
spec:
  mode: Preview # report only; remove this line to act
  metric:
    responseTime: {f"{1000 * scenario.target:f}".rstrip("0").rstrip(".")}m
  maxResources: {{cpu: "{spell("cpu", round(1000 * scenario.max_cores))}"}}
  maxReplicas: {math.ceil(1.5 * ours.run.replicas.max())} # the run's most, and half as many again
  survive: {scenario.survive}
  service:
    container: my-container
    selector:
      matchLabels: {{app: my-service}}
"""
