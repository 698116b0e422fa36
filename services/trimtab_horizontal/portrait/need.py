"""The count that a portrait's metrics ask for together, right now."""

import asyncio
import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.api.duration import read_duration
from trimtab.api.horizontal.fields import MOST_REPLICAS
from trimtab.api.horizontal.portrait import HorizontalPortrait, KubeHpa
from trimtab.errors import InputError
from trimtab.messages.decisions import Facts
from trimtab.metrics.queries import Reading
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.portrait.proposals import Tuning, propose, why_never_over
from trimtab_horizontal.targets import MetricError, Target, inputs_of, target_of
from trimtab_horizontal.workload import Workload

SETTINGS = "spec.algorithm.kubeHPA"

_NO_POD = "it takes one pod to measure the metrics"
_NEVER_FALLS = f"{SETTINGS}: with a tolerance of 1 or more, the count can never fall"


class Need(NamedTuple):
    replicas: int
    message: str
    inputs: Facts = {}
    reading: str = ""  # of the metric that asks for the most
    futile: tuple[str, ...] = ()  # settings under which the count can never rise, or never fall


def combined(proposals: Sequence[tuple[str, int | MetricError]], current: int) -> Need:
    """The largest, and at least 1. While a metric fails, the others may only raise the count. Raises MetricError."""
    failures = [f"{name}: {result}" for name, result in proposals if isinstance(result, MetricError)]
    counts = [(result, name) for name, result in proposals if isinstance(result, int)]
    replicas, name = max(counts, key=lambda count: count[0], default=(-1, ""))
    if not counts or (failures and replicas < current):
        raise MetricError("; ".join(failures))
    return Need(min(max(replicas, 1), MOST_REPLICAS), "; ".join((f"{name} asks for the most", *failures)))


class Gauge:
    """What the Reactive and the Burst algorithm share. Making one raises InputError."""

    def __init__(self, portrait: HorizontalPortrait, meter: Meter) -> None:
        if not portrait.spec.metrics:
            raise InputError("spec.metrics", "the algorithm KubeHPA needs at least one")
        self._meter, self.settings = meter, portrait.spec.algorithm.kube_hpa or KubeHpa()
        self._targets = [target_of(metric) for metric in inputs_of(portrait.spec.metrics, "spec.metrics")]
        self._tuning = _tuning_of(self.settings)
        self.period = read_duration(f"{SETTINGS}.syncPeriod", self.settings.sync_period, "500ms", "1d")

    async def read(self, portrait: HorizontalPortrait, now: datetime) -> tuple[Need, Workload]:
        workload = await self._meter.workloads.read(portrait.key.namespace, portrait.spec.scale_target_ref)
        if not workload.replicas and all(target.metric.is_per_pod for target in self._targets):
            return Need(1, _NO_POD, reading=_NO_POD), workload

        seen: dict[str, str] = {}
        futile = [_NEVER_FALLS] if self._tuning.down >= 1 else []

        async def proposal(target: Target) -> tuple[str, int | MetricError]:
            try:
                readings = await self._meter.read(target.metric.source, workload, now)
                count = propose(target, readings, workload, self._tuning, now)
                seen[str(target.metric)] = _described(target, readings, workload)
                futile.append(why_never_over(target, workload, self._tuning))
                return str(target.metric), count
            except MetricError as error:
                return str(target.metric), error
            except OverflowError:
                return str(target.metric), MetricError("its value is beyond any count")

        proposals = await asyncio.gather(*map(proposal, self._targets))
        need, counts = combined(proposals, workload.online_replicas), {n: c for n, c in proposals if isinstance(c, int)}
        inputs: Facts = {"online": workload.online_replicas, **seen}
        name = max(counts, key=counts.__getitem__)
        notes = tuple(sorted(filter(None, futile)))
        return need._replace(inputs=inputs, reading=f"{name} is {seen[name]}", futile=notes), workload


def _described(target: Target, readings: Sequence[Reading], workload: Workload) -> str:
    total = sum(reading.value for reading in readings)
    if target.kind == "averageUtilization":
        measured = {reading.name for reading in readings}
        requested = sum(target.metric.request_of(pod) for pod in workload.online if pod.key.name in measured) / 1000
        return f"{total / requested if requested else 0:.0%} of the requests, against {target.amount}%"
    if target.kind == "value":
        return f"{total:.4g}, against {float(target.amount):.4g}"
    shares = len(readings) if target.metric.is_per_pod else workload.online_replicas
    return f"{total / max(shares, 1):.4g} a pod, against {float(target.amount):.4g}"


def _tuning_of(settings: KubeHpa) -> Tuning:
    def length(text: str, name: str) -> timedelta:
        return timedelta(seconds=read_duration(f"{SETTINGS}.{name}", text, "0", "1d"))

    both = _tolerance(settings.tolerance, "tolerance")
    up, down = settings.scale_up_tolerance, settings.scale_down_tolerance
    return Tuning(
        up=_tolerance(up, "scaleUpTolerance") if up else both,
        down=_tolerance(down, "scaleDownTolerance") if down else both,
        cpu_initialization=length(settings.cpu_initialization_period, "cpuInitializationPeriod"),
        readiness_delay=length(settings.initial_readiness_delay, "initialReadinessDelay"),
    )


def _tolerance(text: str, name: str) -> float:
    try:
        if 0 <= (tolerance := float(text)) < math.inf:
            return tolerance
    except ValueError:
        pass
    raise InputError(
        f"{SETTINGS}.{name}", f"{text[:60]!r} is not a tolerance", 'write a number of 0 or more, such as "0.1"'
    )
