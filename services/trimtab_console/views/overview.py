"""How each SLA stands against its target and its templates. `trimtab top` shows the same."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import replace

from trimtab.api.kinds import POD, SLA, Kind
from trimtab.api.meta import Condition, Key
from trimtab.api.pod import Pod
from trimtab.api.pod_health import is_down
from trimtab.api.quantity import parse
from trimtab.api.sla import MetricRequirement, ServiceLevelAgreement
from trimtab.capacity import totals
from trimtab.capacity.health_story import outage
from trimtab.messages.decisions import workload_of
from trimtab.messages.nodescales import Entry
from trimtab.runtime import clock
from trimtab.runtime.cache import Cache
from trimtab_console.views.view import View

KINDS: tuple[Kind[Any], ...] = (SLA, POD)  # what the cache must hold

_ORDER = {False: 0, None: 1, True: 2}


class Standing(View, frozen=True):
    namespace: str
    name: str
    met: bool | None  # None while nothing is measured
    measure: Literal["latency", "utilisation"]
    target: float | None  # None if the spec is invalid
    percentile: float | None
    observed: float | None
    rate: float  # requests a second
    pods: int
    desired_replicas: int | None
    cores: float
    wanted_cores: float
    template_cores: float  # what the same pods would request if they had never been resized
    shortfall: float
    binding: str
    preview: bool
    workloads: list[str]
    conditions: tuple[Condition, ...]
    repeated_pods: int = 0  # of its pods, those that are also among an earlier SLA's, for another container

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Totals(View, frozen=True):
    agreements: int
    missing: int
    unmeasured: int
    pods: int
    cores: float
    template_cores: float
    shortfall: float


def standings(cache: Cache, entries_of: Callable[[Key], Sequence[Entry]]) -> list[Standing]:
    """Those that miss their target come first. Within a group the order is by name, so that rows keep their place."""
    found, listed = [], set[str]()
    for sla in sorted(cache[SLA], key=lambda sla: sla.key):
        entries = entries_of(sla.key)
        shared = {entry.uid for entry in entries if entry.shares_pod}
        with cache.faults.guard(SLA, sla):
            found.append(replace(standing_of(cache, sla, entries), repeated_pods=len(shared & listed)))
        listed |= shared
    return sorted(found, key=lambda each: (_ORDER[each.met], each.key))


def totals_of(all_: Sequence[Standing]) -> Totals:
    return Totals(
        agreements=len(all_),
        missing=sum(each.met is False for each in all_),
        unmeasured=sum(each.met is None for each in all_),
        pods=sum(each.pods - each.repeated_pods for each in all_),
        cores=round(sum(each.cores for each in all_), 3),
        template_cores=round(sum(each.template_cores for each in all_), 3),
        shortfall=round(sum(each.shortfall for each in all_), 3),
    )


def standing_of(cache: Cache, sla: ServiceLevelAgreement, entries: Sequence[Entry]) -> Standing:
    metric, pods = sla.spec.metric, cache[POD]
    target, by_latency = _target(metric), metric.response_time is not None
    running = list(filter(None, (pods.get(entry.key) for entry in entries)))
    met = None if target is None else totals.meets_target(entries, target if by_latency else None)
    one_of_each = {pod.metadata.owner_references: pod for pod in running}
    workloads = set(map(workload_of, one_of_each.values()))
    return Standing(
        namespace=sla.key.namespace,
        name=sla.key.name,
        met=False if outage(running, clock.now()) else met,
        measure="latency" if by_latency else "utilisation",
        target=target,
        percentile=metric.percentile,
        observed=totals.response_time(entries) if by_latency else totals.utilisation(entries),
        rate=sum(entry.sample.throughput for entry in entries if entry.sample and by_latency),
        pods=len(entries),
        desired_replicas=sla.status.desired_replicas,
        cores=sum(entry.applied.cpu.request for entry in entries) / 1000,
        wanted_cores=sum(entry.capped.cpu.request for entry in entries) / 1000,
        template_cores=sum(_template_cpu(entry, pods.get(entry.key)) for entry in entries) / 1000,
        shortfall=sum(entry.shortfall for entry in entries) / 1000,
        binding=totals.worst_binding(entries),
        preview=bool(entries) and all(entry.preview for entry in entries),
        workloads=sorted(f"{each.kind}/{each.name}" for each in workloads if each),
        conditions=sla.status.conditions,
    )


def _template_cpu(entry: Entry, pod: Pod | None) -> int:
    """A pod that is down saves nothing, however small it is."""
    present = entry.applied.cpu.request
    return min(entry.template or present, present) if pod and is_down(pod) else entry.template or present


def _target(metric: MetricRequirement) -> float | None:
    if metric.response_time is None:
        return metric.cpu_utilization / 100 if metric.cpu_utilization else None
    with suppress(ValueError):
        return float(parse(metric.response_time))
    return None
