"""What the backtest says of a run. It is told the arrivals and what a request cost, and nothing that a policy did."""

import math

import numpy as np

from tests.trial.plan import FIXED, HPAS, PODS, SCALE_IN, SERVICES, TARGET, UTILISATION, Run, Timing
from trimtab_backtest.contest import entrants, result_of
from trimtab_backtest.demand import demand_of
from trimtab_backtest.scenario import STEP, Scenario
from trimtab_workload.trace import Trace

MEAN_TARGET = round(TARGET / math.log(100), 3)  # the mean of exponential waits whose 99th percentile is the target
MOST_CORES = 1  # of a pod
_START_UP = 15
_SHORTEST = 700  # seconds; a backtest refuses a pilot's load, so its last second is held


def predict(run: Run, each_second: np.ndarray, cost: float, sidecar: float, timing: Timing) -> float:
    """Mean requested cores over the day. `sidecar` is the cores that one requests, or 0."""
    service = SERVICES[run.service]
    if run.family == FIXED:
        return PODS * run.setting / 1000
    scenario = Scenario(
        service_time=cost,
        target=MEAN_TARGET,
        start_up=_START_UP,
        pod_cores=service.template / 1000,
        max_cores=MOST_CORES,
        mishaps=frozenset({"real-seconds", "quota-bursts" if service.is_guaranteed else "bursting"}),
        signals="agent",
        min_replicas=PODS,
        scale_in=SCALE_IN,
        utilisation=None if sidecar else UTILISATION / 100,
    )
    load = np.pad(each_second.astype(float), (0, max(_SHORTEST - len(each_second), 1)), "edge")
    demand = demand_of(Trace(np.arange(len(load), dtype=float), load), run.name, scenario, math.inf, None)
    wanted = ("hpa", f"{run.setting}%") if run.policy in HPAS else ("trimtab", "agent")
    (entrant,) = (each for each in entrants(demand, scenario) if (each.policy, each.setting) == wanted)
    modelled = result_of(entrant, demand, scenario).run
    return float((modelled.cores + sidecar * modelled.replicas)[timing.warm_up // STEP : timing.seconds // STEP].mean())
