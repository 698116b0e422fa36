"""What the rules of a replica count see of a workload's requests and of its pods' health. Rates are per second."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from trimtab.capacity import throttling
from trimtab.capacity.queueing import cpu_time
from trimtab.messages.samples import Sample, Usage

_SMOOTHING = 30  # seconds
_MORE_LOAD = 1.3  # times a rate; a smaller rise is within the load's usual wandering
_DEVIATIONS = 3  # of a Poisson count
_FULL = 0.9  # of a pod's CPU
_MODEL_ERROR = 2  # times the response time that a queue for CPU predicts
_GREATEST_SLOWDOWN = 20  # times a request's CPU time; the prediction for a small pod would explain any wait


class PodTraffic(NamedTuple):
    sample: Sample
    usage: Usage | None
    cores: float  # that it may use
    cost: float  # CPU seconds for a request
    urgency: float  # response time over target; 0 if it has not been judged
    growth_is_futile: bool = False  # more CPU was tried or weighed, and does not make it faster


class Traffic(NamedTuple):
    """The latest samples of all serving pods together."""

    time: float
    window: float
    throughput: float  # failed requests included
    error_rate: float
    response_time: float
    in_flight: float | None
    urgency: float
    cpu_bound: bool  # running and queueing for CPU explain the response time
    cpu_idle: bool  # they are known not to

    @property
    def error_share(self) -> float:
        return self.error_rate / self.throughput if self.throughput else 0


class Health(NamedTuple):
    down: int = 0  # pods that have served and now do not
    hurt_at: float = -math.inf  # when a pod last restarted or lost readiness


class RecentTraffic(Struct, frozen=True):
    """Averages over the last half minute, and the latest arrival rate."""

    throughput: float
    response_time: float
    error_share: float
    urgency: float
    arrivals: float  # those that finished, and those that joined a queue
    time: float
    in_flight: float | None


def traffic_of(pods: Sequence[PodTraffic], serving: int) -> Traffic | None:
    """Serving pods that have no sample are taken to be like the others. None if no pod has one."""
    if not pods:
        return None
    samples = [pod.sample for pod in pods]
    throughput = sum(each.throughput for each in samples)
    busy = sum(each.throughput * each.response_time for each in samples)
    in_flight = [each.in_flight for each in samples if each.in_flight is not None]
    urgencies = [pod.urgency for pod in pods if pod.urgency]
    return Traffic(
        time=fmean(each.time.timestamp() for each in samples),
        window=max(each.window for each in samples),
        throughput=throughput * serving / len(pods),
        error_rate=serving * fmean(each.error_rate or 0 for each in samples),
        response_time=busy / throughput if throughput else 0,
        in_flight=serving * fmean(in_flight) if in_flight else None,
        urgency=fmean(urgencies) if urgencies else 0,
        cpu_bound=2 * sum(map(_is_cpu_bound, pods)) > len(pods),
        cpu_idle=2 * sum(map(_is_cpu_idle, pods)) > len(pods),
    )


def follow_traffic(recent: RecentTraffic | None, traffic: Traffic) -> RecentTraffic:
    """A sample that has been seen before changes nothing."""
    figures = traffic.throughput, traffic.response_time, traffic.error_share, traffic.urgency
    if recent is None:
        return RecentTraffic(*figures, traffic.throughput, traffic.time, traffic.in_flight)
    if (elapsed := traffic.time - recent.time) <= 0:
        return recent
    queued = 0 if traffic.in_flight is None or recent.in_flight is None else traffic.in_flight - recent.in_flight
    weight = min(elapsed / _SMOOTHING, 1)

    def smoothed(old: float, new: float) -> float:
        return old + weight * (new - old)

    return RecentTraffic(
        smoothed(recent.throughput, traffic.throughput),
        smoothed(recent.response_time, traffic.response_time) if traffic.throughput else recent.response_time,
        smoothed(recent.error_share, traffic.error_share),
        smoothed(recent.urgency, traffic.urgency),
        max(traffic.throughput + queued / max(elapsed, traffic.window), 0),
        traffic.time,
        traffic.in_flight,
    )


def is_more_load(rate: float, earlier: float, window: float) -> bool:
    """Whether a rate, counted over a window of this many seconds, is above an earlier one by more than chance."""
    return rate > _MORE_LOAD * earlier + _DEVIATIONS * math.sqrt(max(earlier, 1) / window)


def _is_cpu_bound(pod: PodTraffic) -> bool:
    """Without usage a request's cost is a guess from its response time, which would explain anything."""
    if (usage := pod.usage) is None:
        return False
    if usage.cores >= _FULL * pod.cores or (usage.throttled or 0) >= throttling.HEAVY:
        return True
    # Under a quota that is not reached, a request runs at full speed.
    cores = max(pod.cores, 1) if usage.throttled is not None and usage.throttled < throttling.NOTICEABLE else pod.cores
    predicted = float(cpu_time(*np.array([cores, usage.cores, pod.cost])))
    return pod.sample.response_time <= min(_MODEL_ERROR * predicted, _GREATEST_SLOWDOWN * pod.cost)


def _is_cpu_idle(pod: PodTraffic) -> bool:
    return not _is_cpu_bound(pod) if pod.usage else pod.growth_is_futile
