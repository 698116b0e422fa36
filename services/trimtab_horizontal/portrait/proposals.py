"""The count that one metric asks for, by the arithmetic of Kubernetes' HPA.

Readings are whole thousandths and ratios are floats, as there, so that the two round alike.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from trimtab.api.horizontal.metric import ContainerResourceSource, ResourceSource
from trimtab.api.meta import find_condition
from trimtab.api.pod import Pod
from trimtab.metrics.queries import Reading
from trimtab_horizontal.targets import MetricError, Target, thousandths
from trimtab_horizontal.workload import Workload


@dataclass(frozen=True)
class Tuning:
    up: float = 0.1
    down: float = 0.1
    cpu_initialization: timedelta = timedelta(minutes=5)
    readiness_delay: timedelta = timedelta(seconds=30)

    def tolerates(self, ratio: float) -> bool:
        return 1 - self.down <= ratio <= 1 + self.up


@dataclass(frozen=True)
class Usage:
    """A per-pod metric in thousandths, by pod name."""

    ready: Mapping[str, int]
    missing: Sequence[str] = ()
    unready: Sequence[str] = ()
    requests: Mapping[str, int] | None = None  # with these, the target is a percentage of them

    def ratio(self, values: Mapping[str, int], target: int) -> float:
        if self.requests is None:
            return sum(values.values()) // len(values) / target
        if not (requested := sum(self.requests[name] for name in values)):
            raise MetricError("the pods request nothing")
        return 100 * sum(values.values()) // requested / target

    def at_worst(self, name: str, target: int) -> int:
        """What to assume of a pod without a sample, before scaling down."""
        return target if self.requests is None else self.requests[name] * max(100, target) // 100


def propose(target: Target, readings: Sequence[Reading], workload: Workload, tuning: Tuning, now: datetime) -> int:
    """Parked and finished pods count for nothing. Raises MetricError."""
    current = workload.online_replicas
    amount = int(target.amount) if target.kind == "averageUtilization" else thousandths(target.amount)
    if target.metric.is_per_pod:
        return per_pod(_usage(target, readings, workload.online, tuning, now), amount, current, tuning)
    total = sum(thousandths(reading.value) for reading in readings)
    if target.kind == "value":
        ready = sum(pod.status.phase == "Running" and pod.ready_since is not None for pod in workload.online)
        return for_value(total, amount, current, ready, tuning)
    created = min(max(workload.scale.status.replicas - workload.parked, 0), current)
    return for_average(total, amount, current, created or current, tuning)


def why_never_over(target: Target, workload: Workload, tuning: Tuning) -> str:
    """Why the pods' limits keep this metric from ever raising the count; empty if they do not."""
    most = [target.metric.limit_of(pod) for pod in workload.online] if target.metric.is_per_pod else []
    if not most or not all(most):
        return ""
    if target.kind == "averageUtilization":
        requested = sum(map(target.metric.request_of, workload.online))
        ratio = 100 * sum(most) / requested / target.amount if requested else math.inf
    else:
        ratio = sum(most) / len(most) / thousandths(target.amount)
    if ratio > 1 + tuning.up:
        return ""
    return f"{target.metric} can never raise the count: the pods' limits keep it within the tolerance of its target"


def per_pod(usage: Usage, target: int, current: int, tuning: Tuning) -> int:
    if not usage.ready:
        raise MetricError("no ready pod has a sample")
    ratio = usage.ratio(usage.ready, target)
    if not usage.missing and (not usage.unready or ratio <= 1):
        return _scaled(ratio, len(usage.ready), current, tuning)
    # Assume of the others whatever speaks against the change.
    filled = dict(usage.ready)
    if ratio < 1:
        filled |= {name: usage.at_worst(name, target) for name in usage.missing}
    elif ratio > 1:
        filled |= dict.fromkeys((*usage.missing, *usage.unready), 0)
    cautious = usage.ratio(filled, target)
    if (ratio < 1 < cautious) or (cautious < 1 < ratio):
        return current
    return _scaled(cautious, len(filled), current, tuning)


def for_value(value: int, target: int, current: int, ready: int, tuning: Tuning) -> int:
    if not current:
        return math.ceil(value / target)
    # With no pod ready, any ratio would give 0.
    return _scaled(value / target, ready, current, tuning) if ready else current


def for_average(value: int, target: int, current: int, created: int, tuning: Tuning) -> int:
    wanted = math.ceil(value / target)
    return _in_direction(value / (target * created), wanted, current, tuning) if created else wanted


def _scaled(ratio: float, pods: int, current: int, tuning: Tuning) -> int:
    return _in_direction(ratio, math.ceil(ratio * pods), current, tuning)


def _in_direction(ratio: float, wanted: int, current: int, tuning: Tuning) -> int:
    """A metric over its target never lowers the count, however few pods are ready.

    One under its target never raises it, however many surge pods a rollout has made.
    """
    if tuning.tolerates(ratio):
        return current
    return min(wanted, current) if ratio < 1 else max(wanted, current)


def _usage(target: Target, readings: Sequence[Reading], pods: Sequence[Pod], tuning: Tuning, now: datetime) -> Usage:
    source, samples = target.metric.source, {reading.name: reading for reading in readings}
    is_cpu = isinstance(source, ResourceSource | ContainerResourceSource) and source.name == "cpu"
    counted = [pod for pod in pods if pod.metadata.deletion_timestamp is None]
    ready, missing, unready = {}, [], []
    for pod in counted:
        name, sample = pod.key.name, samples.get(pod.key.name)
        if pod.status.phase == "Pending":
            unready.append(name)
        elif sample is None:
            missing.append(name)
        elif is_cpu and _is_warming_up(pod, sample, tuning, now):
            unready.append(name)
        else:
            ready[name] = thousandths(sample.value)
    relative = target.kind == "averageUtilization"
    requests = {pod.key.name: target.metric.request_of(pod) for pod in counted} if relative else None
    return Usage(ready, missing, unready, requests)


def _is_warming_up(pod: Pod, sample: Reading, tuning: Tuning, now: datetime) -> bool:
    """Whether its CPU says more about its start than about its load."""
    ready, started = find_condition(pod.status.conditions, "Ready"), pod.status.start_time
    if ready is None or started is None:
        return True
    changed = ready.last_transition_time or started
    if now < started + tuning.cpu_initialization:
        return ready.status == "False" or sample.time < changed + timedelta(seconds=sample.window)
    return ready.status == "False" and changed < started + tuning.readiness_delay
