"""How few pods can carry a workload's concurrent requests.

A request that waits for something other than CPU still holds a worker, and no resize gives a pod more workers. By
Little's law, throughput times response time of them are busy. How many a pod has is unknown, so it is credited with as
many as it has kept busy while on target, and at least one. Requests arrive in bursts, so some must stay free.

Requests that only run or queue for CPU need no such rule: a larger pod serves them faster.
"""

import math

from msgspec import Struct
from msgspec.structs import replace

from trimtab.capacity.traffic import RecentTraffic, Traffic

_SPARE_WORKERS = 1.5  # times the square root of the busy ones, after which about one request in four or fewer waits
_PROOF = 60  # seconds on target, for a load to count as carried
_FADES = 86_400  # seconds in which a peak falls by a factor of e
_VERDICT_SPANS = 60  # seconds
_PROBES_RATE, _PROBES_BUSY = 0.5, 0.1  # for each pod; with less of both, the requests may be only probes
_ERRORS = 0.05  # of requests; failing fast carries no load
_ALIKE = 1.25  # the ratio within which two loads, or two response times, are the same


class Concurrency(Struct, frozen=True):
    """What is known of a workload's pods."""

    waiting_share: float | None = None  # of the time, in which CPU did not explain the response time
    peak: float = 0  # busy workers in all pods together
    carried_rate: float = 0  # the most requests a second that each pod has served on target
    carried_time: float = 0  # their response time then
    on_target_for: float = 0  # seconds

    @property
    def is_seen(self) -> bool:
        return self.waiting_share is not None

    @property
    def is_cpu_bound(self) -> bool:
        return self.waiting_share is not None and self.waiting_share < 0.5

    @property
    def waits(self) -> bool:
        return self.is_seen and not self.is_cpu_bound


def learn(known: Concurrency, traffic: Traffic, recent: RecentTraffic, serving: int, elapsed: float) -> Concurrency:
    """`elapsed` is the seconds since the last call."""
    share = known.waiting_share
    at_work = max(traffic.throughput * traffic.response_time, traffic.in_flight or 0)
    if traffic.throughput >= _PROBES_RATE * serving or at_work >= _PROBES_BUSY * serving:
        waiting = float(not traffic.cpu_bound)
        share = waiting if share is None else share + (waiting - share) * min(elapsed / _VERDICT_SPANS, 1)

    on_target = max(traffic.urgency, recent.urgency) <= 1 and traffic.error_share <= _ERRORS
    on_target_for = known.on_target_for + elapsed if on_target else 0
    fading = math.exp(-elapsed / _FADES)
    known = Concurrency(share, known.peak * fading, known.carried_rate * fading, known.carried_time, on_target_for)
    if not (on_target and known.waits):
        return known
    if on_target_for >= _PROOF and (rate := recent.throughput / serving) >= known.carried_rate:
        known = replace(known, carried_rate=rate, carried_time=recent.response_time)
    return replace(known, peak=max(known.peak, busy_workers(recent)))


def after_rollout(known: Concurrency) -> Concurrency:
    """A new revision may have fewer workers."""
    return replace(known, carried_rate=0, carried_time=0, on_target_for=0)


def busy_workers(recent: RecentTraffic) -> float:
    return recent.throughput * recent.response_time


def pods_for(busy: float, known: Concurrency, recent: RecentTraffic) -> int:
    """The fewest pods that are very likely to have room for this many busy workers."""
    if not known.waits:
        return 0
    # If requests have been faster since, part of their time then was spent in a queue, and held no worker.
    workers = max(known.carried_rate * min(known.carried_time, recent.response_time), 1)
    # The load at which load + _SPARE_WORKERS * sqrt(load) is the number of workers.
    each = (math.sqrt(workers + _SPARE_WORKERS**2 / 4) - _SPARE_WORKERS / 2) ** 2
    return math.ceil(busy / each)


def was_as_fast(known: Concurrency, pods: int, traffic: Traffic) -> bool:
    """Whether this many pods have served about the present load, at about the present response time."""
    alike = known.carried_time / _ALIKE <= traffic.response_time <= known.carried_time * _ALIKE
    return alike and traffic.throughput <= _ALIKE * known.carried_rate * pods
