"""What the kernel gives a modelled pod in one step, and what it would tell a node agent of that."""

from typing import NamedTuple

from trimtab_backtest.fleet import Group
from trimtab_backtest.scenario import STEP, Scenario
from trimtab_workload.cpu import CFS_PERIOD, throttled_share
from trimtab_workload.model import Load, Outcome

STALL_SEEN, STALL_ANSWERED = 1, 3  # seconds into a step, with a node agent
_BURST = 2  # times its request, which a pod with no limit finds on its node


class Strain(NamedTuple):
    """Of one pod."""

    cores: float  # that it used
    size: float
    waiting: float  # the share of quota periods that ran out; with no quota, of the time that it waited for a CPU


def available(size: float, scenario: Scenario) -> float:
    return size if scenario.has_quota else _BURST * size


def stall_of(group: Group, load: Load, scenario: Scenario) -> Strain | None:
    """The first second of a step, if the load is more than the pod can serve."""
    cores = available(group.cores, scenario)
    return Strain(cores, group.cores, 1) if load.rate * load.cpu_per_request >= cores else None


def strain_of(group: Group, load: Load, outcome: Outcome, scenario: Scenario) -> Strain:
    used = outcome.cpu_seconds / STEP
    if "quota-bursts" in scenario.mishaps:
        return Strain(used, group.cores, throttled_share(used, group.cores, load.cpu_per_request))
    return Strain(used, group.cores, float(group.model.backlog > 0))


def serve(group: Group, load: Load, scenario: Scenario, *, relieved: bool = False) -> Outcome:
    """If it is `relieved`, its pending growth takes effect within the step."""
    if not (relieved and group.resizing_to > group.cores):
        return _serve_for(STEP, group, load, scenario)
    before = _serve_for(STALL_ANSWERED, group, load, scenario)
    group.cores, group.resizing_to = group.resizing_to, 0
    after = _serve_for(STEP - STALL_ANSWERED, group, load, scenario)
    return Outcome(
        response_time=after.response_time + (before.response_time - after.response_time) * STALL_ANSWERED / STEP,
        arrived=before.arrived + after.arrived,
        finished=before.finished + after.finished,
        dropped=before.dropped + after.dropped,
        in_flight=after.in_flight,
        cpu_seconds=before.cpu_seconds + after.cpu_seconds,
    )


def _serve_for(seconds: float, group: Group, load: Load, scenario: Scenario) -> Outcome:
    outcome = group.model.step(load, available(group.cores, scenario), seconds)
    if "quota-bursts" not in scenario.mishaps:
        return outcome
    throttled = throttled_share(outcome.cpu_seconds / seconds, group.cores, load.cpu_per_request)
    return outcome._replace(response_time=outcome.response_time + throttled * CFS_PERIOD / 2)
