"""Turns the grants of a workload's pods into what the count policy needs."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from trimtab.api.obstacles import obstacle_to
from trimtab.api.pod import Pod
from trimtab.api.pod_health import is_down, lost_readiness_at, restarted_at
from trimtab.capacity.cohort import is_crowded, is_rolling, revision_of
from trimtab.capacity.count import Supply
from trimtab.capacity.traffic import Health, PodTraffic, traffic_of
from trimtab.messages.nodescales import Binding, Entry

_ENOUGH_MEASURED = 0.75  # of the serving pods, for a scale-in
_RATE_TOLERANCE = 1.1


class Survey(NamedTuple):
    supply: Supply
    cost: float  # demand for each unit of throughput, as it was when every pod last was measured


def survey(
    pods: Sequence[Pod],
    entries: Mapping[str, Entry],
    asked: int,
    domain_of: Callable[[Pod], str],
    cost: float,
    now: datetime,
) -> Survey | None:
    """`pods` are the online ones, and `entries` are by UID. None if no pod's demand is known."""
    serving = [pod for pod in pods if pod.running and pod.ready_since]
    granted = [entry for pod in serving if (entry := entries.get(pod.metadata.uid))]
    measured = [entry for entry in granted if entry.demand is not None]
    if not measured:
        return None
    demand, throughput = fmean(entry.demand or 0 for entry in measured) / 1000, sum(map(_throughput, granted))
    if len(measured) == len(serving):
        cost = demand / throughput if throughput else 0
    elif cost and len(granted) == len(serving) and not any(entry.urgency > 1 for entry in measured):
        # Each pod takes the whole for its own share times their number. While connections stay with the old pods,
        # that is too much, and would ask for yet more pods.
        demand = min(demand, _RATE_TOLERANCE * cost * throughput)

    room, size = fmean(entry.room for entry in granted), fmean(entry.applied.cpu.request for entry in granted)
    fixed = any(obstacle_to(pod, measured[0].container) for pod in serving)
    failed_over = any(entry.binding == Binding.SUDDEN_DROP for entry in granted)
    rolling = is_rolling(pods, now)
    supply = Supply(
        replicas=asked,
        serving=len(serving),
        demand=demand,
        smallest=min(entry.applied.cpu.request for entry in granted) / 1000,
        room=max(room, 1) / 1000,
        reserve=fmean(entry.reserve for entry in measured) / 1000,
        crowded=fixed or is_crowded(size, room, min((entry.most for entry in granted if entry.most), default=None)),
        exhausted=any(map(_is_exhausted, measured)),
        domains=tuple(Counter(filter(None, map(domain_of, serving))).values()),
        settled=len(measured) >= _ENOUGH_MEASURED * len(serving) and not (failed_over or rolling),
        rolling=rolling,
        revision=" ".join(sorted(set(map(revision_of, serving)))),
        traffic=traffic_of(_traffic(granted), len(serving)),
        health=health_of(pods),
    )
    return Survey(supply, cost)


def health_of(pods: Sequence[Pod]) -> Health:
    """Pods that are being deleted, or are starting for the first time, are not hurt."""
    down, hurt_at = 0, -math.inf
    for pod in pods:
        times = [time.timestamp() for time in (restarted_at(pod), lost_readiness_at(pod)) if time]
        if pod.running and times:
            down += is_down(pod)
            hurt_at = max(hurt_at, *times)
    return Health(down, hurt_at)


def _traffic(entries: Sequence[Entry]) -> list[PodTraffic]:
    return [
        PodTraffic(
            each.sample, each.usage, _cores(each), each.cost, each.urgency, each.binding == Binding.NOT_CPU_BOUND
        )
        for each in entries
        if each.sample
    ]


def _cores(entry: Entry) -> float:
    """With no limit, a request runs at full speed."""
    cpu = entry.applied.cpu
    return (cpu.limit or max(cpu.request, 1000)) / 1000


def _throughput(entry: Entry) -> float:
    return entry.sample.throughput if entry.sample else entry.usage.cores if entry.usage else 0


def _is_exhausted(entry: Entry) -> bool:
    """More replicas relieve neither a dependency nor a quota."""
    return (
        entry.urgency > 1
        and (entry.desired > entry.room or entry.binding == Binding.THREAD_BOUND)
        and entry.binding not in (Binding.NOT_CPU_BOUND, Binding.QUOTA)
    )
