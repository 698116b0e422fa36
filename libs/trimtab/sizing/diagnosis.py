"""What the samples say about each pod: what a request costs, how many arrive, and whether CPU is the limit.

Every control law rests on this. `queueModel` sizes from it, and the guards around the KOSMOS laws ask it.
"""

from typing import NamedTuple

import numpy as np

from trimtab.capacity import throttling
from trimtab.capacity.columns import Flags, Floats, Reading
from trimtab.capacity.elementwise import (
    fmax,
    fmin,
    isnan,
    maximum,
    minimum,
    or_else,
    toward,
    where,
)
from trimtab.capacity.queueing import cost_explaining, cpu_time

_FULL = 0.92  # of the pod's CPU; measurements rarely show all of it
_OVERFLOWING = 0.99  # for a pod that still meets its target
_MOMENTS_IN_USAGE = 3
_COST_NOISE = 1.1
_LATENCY_NOISE = 1.25
_BLIND_GROWTH = 1.6
_ERROR_BURST = 0.05  # of requests


class Knowledge(NamedTuple):
    """What is carried from one sample to the next. It starts as NaN."""

    seen_at: Floats
    in_flight: Floats
    backlog: Floats
    saturated_at: Floats
    calm_cost: Floats  # the rough cost when the pod last met its target; 0 if it had none
    measured_cost: Floats  # from CPU usage
    cost_variance: Floats  # of one moment's cost, relative to its square
    inferred_cost: Floats  # from latency alone, for when there is no usage
    wait: Floats  # the part of the response time that CPU does not explain
    longest: Floats  # the recent response time; it rises at once and falls slowly


class Diagnosis(NamedTuple):
    latency: Floats
    slow: Flags
    idle: Flags
    failing: Flags
    measured: Flags  # CPU usage is known
    starved: Flags  # usage or throttling shows that it needs more, and its queue is not getting shorter
    saturated: Flags
    cpu_bound: Flags  # more CPU would help
    settled: Flags  # the window holds no trace of an overload or a resize
    interval: Floats
    size: Floats  # that the sample speaks of
    served: Floats
    arrivals: Floats
    counted: Floats  # the same, as far as they were counted; NaN if a full pod may hide some
    guessed: Floats  # the same, with those that may have been turned away unseen
    backlog: Floats
    cost: Floats
    cost_spread: Floats  # its relative standard deviation
    background: Floats  # cores of usage that requests cannot account for
    service: Floats
    wait: Floats


def diagnose(known: Knowledge, now: Reading[Floats], target: Floats) -> tuple[Diagnosis, Knowledge]:
    interval = now.time - known.seen_at
    served = maximum(now.throughput - fmax(now.error_rate, 0), 0)
    failing = now.error_rate > _ERROR_BURST * now.throughput
    busy = now.usage >= _FULL * now.size
    latency = _latency(now, target, busy)
    slow = latency > target
    same_size = abs(now.mean_size - now.size) <= 0.1 * now.size
    # The slow requests of the window have left, so its mean is no longer true.
    cleared = now.in_flight + 3 * np.sqrt(now.in_flight + 1) < 0.5 * served * latency

    queued = now.in_flight - known.in_flight
    starved = slow & (busy | (now.throttled >= throttling.HEAVY)) & ~(queued < 0) & ~cleared

    # What arrived either finished or is still in flight.
    in_window = where(isnan(now.piled_up), queued, now.piled_up) / fmax(interval, now.window)
    unfinished = where(now.throughput > 0, in_window, queued / interval)  # an empty window hides its length
    mean_arrivals = maximum(now.throughput + or_else(unfinished), 0)

    # While requests pile up behind a dependency, fewer finish than have used CPU.
    waiting = slow & ~busy
    calm_cost = where(slow, known.calm_cost, or_else(now.rough_cost))
    at_most = where(waiting, _cost_ceiling(calm_cost, now.usage, maximum(served, mean_arrivals)), np.nan)
    piling_up = latency > now.response_time
    inflated = (now.cost > _COST_NOISE * at_most) | (piling_up & ~isnan(at_most))
    misleading = failing | inflated | (waiting & ~isnan(known.measured_cost))
    measured_cost = where(misleading, known.measured_cost, _smoothed_cost(known.measured_cost, now))
    cost_variance = where(misleading, known.cost_variance, _cost_variance(known, now))
    inferred_cost = _inferred_cost(known.inferred_cost, latency, served, now, same_size, slow & ~cleared)
    by_usage = toward(measured_cost, fmin(now.rough_cost, at_most), 0)
    # Usage from a time with no requests says nothing about the present ones, unless none finish even now.
    measured = ~isnan(now.usage) & (~isnan(by_usage) | (served == 0))
    cost = where(measured, by_usage, inferred_cost)
    cost = where(starved & busy & same_size, fmax(cost, _per(now.size, served)), cost)
    # A request cannot use more CPU than the pod has while it lasts. The rest of the usage is other work.
    longest = where((served > 0) & (latency > 0) & ~failing, _peak_of(known.longest, latency), known.longest)
    possible = fmin(cost, _LATENCY_NOISE * longest * maximum(now.size, 1))
    unexplained_share = where(now.throughput > 0, 1 - possible / cost, 1)
    cost = where(isnan(cost), cost, possible)

    full = where(slow, _FULL, _OVERFLOWING) * now.mean_size
    saturated = starved | (maximum(served, mean_arrivals) * cost >= full)
    saturated &= measured | slow  # an inferred cost is only an upper bound
    at_capacity = fmax(now.throughput, now.size / cost)
    arrivals = where(saturated & (queued > 0), at_capacity + queued / interval, mean_arrivals)
    # With no count of requests in flight, a full pod hides how many it turns away. Guess, and look again.
    blind = saturated & slow & isnan(now.in_flight)
    guessed = where(blind, at_capacity * minimum(latency / target, _BLIND_GROWTH), arrivals)

    # A request that seems to cost more than it takes runs in parallel, or the usage includes idle work.
    service = where(latency > 0, minimum(cost, latency), cost)
    unexplained = maximum(latency - cpu_time(now.mean_size, served * cost, service), 0)
    reachable = unexplained + service < 0.95 * target
    short_of_a_core = (now.size < 1) & (unexplained < target / 2)

    saturated_at = where(saturated, now.time, known.saturated_at)
    settled = same_size & ~(saturated_at >= now.time - 1.2 * now.window)
    teaches = measured & settled & reachable & ~failing & (served > 0)
    wait = where(teaches, toward(known.wait, unexplained, 0.3 * _trust(now, 5)), known.wait)

    beyond_service = now.in_flight - served * (fmax(wait, 0) + service / minimum(now.size, 1))
    # A backlog outlasts the overload that built it, but not the spare CPU that would have cleared it: what is still
    # in flight then waits for something else.
    spare = fmax(minimum(now.size, now.mean_size) / cost - arrivals, 0)
    faded = 0.8 * known.backlog - spare * interval
    carried = where(saturated, known.backlog + queued, fmax(minimum(known.backlog + queued, faded), 0))
    backlog = fmax(fmin(where(starved & busy, np.nan, carried), beyond_service), 0)
    saturated |= backlog > served * target

    diagnosis = Diagnosis(
        latency=latency,
        slow=slow,
        idle=(now.throughput == 0) & ~(now.in_flight > 0) & ~busy,
        failing=failing,
        measured=measured,
        starved=starved,
        saturated=saturated,
        cpu_bound=saturated | (~failing & ~cleared & (~measured | reachable | short_of_a_core)),
        settled=settled & ~cleared,
        interval=interval,
        size=now.size,
        served=served,
        arrivals=arrivals,
        counted=where(blind, np.nan, mean_arrivals),
        guessed=guessed,
        backlog=backlog,
        cost=cost,
        cost_spread=np.sqrt(or_else(cost_variance)),
        background=or_else(unexplained_share * now.usage),
        service=service,
        wait=where(measured, fmax(wait, 0), 0),
    )
    inferred_cost = where(failing, known.inferred_cost, inferred_cost)
    costs = calm_cost, measured_cost, cost_variance, inferred_cost
    return diagnosis, Knowledge(now.time, now.in_flight, backlog, saturated_at, *costs, wait, longest)


def _latency(now: Reading[Floats], target: Floats, busy: Flags) -> Floats:
    """The mean of finished requests, unless those that have not finished tell a worse story (Little's law)."""
    surely_waiting = now.in_flight - 3 * np.sqrt(now.in_flight)
    implied = surely_waiting / maximum(now.throughput, 1 / now.window)
    implied = where((now.throughput == 0) & (now.in_flight > 0) & busy, fmax(implied, 2 * target), implied)
    return where(implied > target, maximum(now.response_time, implied), now.response_time)


def _cost_ceiling(calm_cost: Floats, usage: Floats, arrivals: Floats) -> Floats:
    """For a slow pod with CPU to spare. One that met its target with no cost may have woken since its usage."""
    ceiling = where(isnan(calm_cost), _per(usage, arrivals), calm_cost)
    return where(ceiling > 0, ceiling, np.nan)


def _peak_of(old: Floats, new: Floats) -> Floats:
    return fmax(toward(old, new, 0.3), new)


def _smoothed_cost(old: Floats, now: Reading[Floats]) -> Floats:
    changed = abs(now.cost - old) > 0.25 * old
    return toward(old, now.cost, where(changed, 1, 0.3) * _trust(now, 20))


def _cost_variance(known: Knowledge, now: Reading[Floats]) -> Floats:
    """Usage averages over several moments, so each of them strays further. A leap is a new cost, not noise."""
    strayed = minimum((now.cost / known.measured_cost - 1) ** 2, 0.25**2)
    return toward(or_else(known.cost_variance), _MOMENTS_IN_USAGE * strayed, 0.01)


def _inferred_cost(
    old: Floats, latency: Floats, served: Floats, now: Reading[Floats], same_size: Flags, slow: Flags
) -> Floats:
    """Each inference is an upper bound, so a higher one counts only while the target is missed."""
    new = where((served > 0) & (latency > 0), cost_explaining(latency, served, now.mean_size), np.nan)
    weight = where(new < old, 0.5 * _trust(now, 20), where(slow & same_size, 1, 0))
    return toward(old, new, weight)


def _trust(now: Reading[Floats], half_at: float) -> Floats:
    """From 0 to 1, as the sample's number of requests grows."""
    count = now.throughput * now.window
    return count / (count + half_at)


def _per(cores: Floats, rate: Floats) -> Floats:
    return where(rate > 0, cores / rate, np.nan)
