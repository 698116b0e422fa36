"""Tries more pods when requests queue although CPU is idle, and keeps them only if they help.

Pods that are out of workers look like pods behind a slow dependency. Only adding some tells the two apart.
"""

import math
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trimtab.capacity.count_concurrency import Concurrency, was_as_fast
from trimtab.capacity.traffic import Health, RecentTraffic, Traffic, is_more_load

_LASTING = 3  # periods, for a queue or its relief
_LEAST_STEP, _LARGEST_STEP = 1.5, 4  # times the count; a smaller step would not show in the samples
_MOSTLY = 0.5  # of requests
_FASTER, _MORE_SERVED = 0.6, 1.2  # times the worst response time, and the best rate of successes, with fewer pods
_HELPS_WITHIN = 90  # seconds after the pods serve, for the queues to drain
_STARTS_WITHIN = 600  # seconds, beyond a pod's usual start-up
_RETRY_AFTER = 3600  # seconds, unless the load rises


class Trial(Struct, frozen=True):
    time: float
    before: int
    replicas: int
    arrivals: float
    worst_urgency: float = 0
    most_served: float = 0
    serving_since: float | None = None


class Trials(Struct, frozen=True):
    running: Trial | None = None
    failed: Trial | None = None  # the last that was taken back
    streak: int = 0  # periods with a queue or, in a trial, with relief


class Pods(NamedTuple):
    replicas: int
    serving: int
    most: int
    health: Health
    lead: float  # seconds until a new one serves


def try_more_pods(
    trials: Trials, pods: Pods, traffic: Traffic, recent: RecentTraffic, known: Concurrency, now: float
) -> tuple[Trials, int | None]:
    """The next state, and the count to change to if a trial starts or is taken back."""
    if trials.running:
        return _judge(trials, trials.running, pods, traffic, known, now)
    on_their_way = pods.serving + pods.health.down < pods.replicas
    if on_their_way or not (known.waits and _is_queueing(traffic, pods.serving)):
        return Trials(failed=trials.failed), None
    if (
        trials.streak + 1 < _LASTING
        or pods.replicas >= pods.most
        or _failed_lately(trials.failed, traffic, recent, now)
    ):
        return replace(trials, streak=trials.streak + 1), None
    trial = Trial(now, pods.replicas, _count_to_try(pods, traffic, recent, known), recent.arrivals)
    return Trials(_noting(trial, traffic)), trial.replicas


def _is_queueing(traffic: Traffic, serving: int) -> bool:
    """Every pod has one worker at least, so with fewer requests than pods none has to wait for one."""
    in_flight = max(traffic.in_flight or 0, traffic.throughput * traffic.response_time)
    return traffic.urgency > 1 and traffic.cpu_idle and in_flight > serving


def _failed_lately(failed: Trial | None, traffic: Traffic, recent: RecentTraffic, now: float) -> bool:
    if failed is None or now - failed.time > _RETRY_AFTER:
        return False
    return not is_more_load(min(recent.arrivals, recent.throughput), failed.arrivals, traffic.window)


def _count_to_try(pods: Pods, traffic: Traffic, recent: RecentTraffic, known: Concurrency) -> int:
    """Enough to bring each pod back to a rate that it has carried. While most requests fail, a small relief hides."""
    least = 2 if traffic.error_share > _MOSTLY else _LEAST_STEP
    overload = recent.arrivals / (known.carried_rate * pods.replicas) if known.carried_rate else 0
    return min(math.ceil(pods.replicas * min(max(overload, least), _LARGEST_STEP)), pods.most)


def _judge(
    trials: Trials, trial: Trial, pods: Pods, traffic: Traffic, known: Concurrency, now: float
) -> tuple[Trials, int | None]:
    kept, taken_back = (Trials(), None), (Trials(failed=trial), trial.before)
    if pods.replicas != trial.replicas:  # another rule has set the count
        return kept
    if trial.serving_since is None:
        if pods.serving >= trial.replicas:
            return Trials(replace(trial, serving_since=now)), None
        if now - trial.time > pods.lead + _STARTS_WITHIN:
            return kept if pods.health.down else taken_back
        return Trials(_noting(trial, traffic) if pods.serving <= trial.before else trial), None

    on_target = traffic.urgency <= 1
    relieved = traffic.urgency < _FASTER * trial.worst_urgency or _served(traffic) > _MORE_SERVED * trial.most_served
    streak = trials.streak + 1 if on_target or relieved else 0
    is_over = now - trial.serving_since > _HELPS_WITHIN + traffic.window
    if not is_over:
        return Trials(trial, streak=streak), None
    # If fewer pods did as well before the trouble, it has passed by itself.
    helped = streak >= _LASTING and not (on_target and was_as_fast(known, trial.before, traffic))
    return kept if helped or pods.health.down else taken_back


def _noting(trial: Trial, traffic: Traffic) -> Trial:
    worst, most = max(trial.worst_urgency, traffic.urgency), max(trial.most_served, _served(traffic))
    return replace(trial, worst_urgency=worst, most_served=most, arrivals=max(trial.arrivals, traffic.throughput))


def _served(traffic: Traffic) -> float:
    return traffic.throughput - traffic.error_rate
