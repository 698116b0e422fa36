"""From what a workload looks like now to an SLA for it, and what its owner should know first. No I/O."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trimtab.api import duration
from trimtab.api.core import Service
from trimtab.api.kinds import SLA
from trimtab.api.meta import Key, OwnerReference
from trimtab.api.obstacles import obstacle_to
from trimtab.api.owners import WITHOUT_A_COUNT, presumed_scale_target_of
from trimtab.api.pod import Pod
from trimtab.api.pod_health import is_down
from trimtab.api.quantity import Quantity, spell
from trimtab.api.size import Size
from trimtab.errors import InputError
from trimtab_cli.suggest.discovery import Export
from trimtab_cli.suggest.readings import Load, Reading, judge
from trimtab_cli.suggest.selection import lasting_labels, main_service

_MEBIBYTE = 2**20
_UTILISATION = 70  # percent, for a service with no latency metric
_FEWEST_REQUESTS = 1  # a second; fewer are mostly probes, which are faster than real requests
_SHORTEST_TARGET = 0.02  # seconds; a node's scheduling noise would miss a shorter one at any size
_TO_BE_MEASURED = (
    "export a latency histogram on a port named metrics, give --prometheus-url, "
    "or as a last resort add the measuring sidecar (20m and 64Mi for 50 requests/s)"
)
_JVM_WARM_UP = 120  # seconds
_FIXED_THREADS = ("GOMAXPROCS", "WEB_CONCURRENCY", "TOKIO_WORKER_THREADS", "DOTNET_PROCESSOR_COUNT", "OMP_NUM_THREADS")
_JVM = re.compile(
    r"\b(JAVA_\w*OPT\w*|JDK_JAVA_OPTIONS|java|jre|\w*jdk\w*|temurin|corretto|tomcat\d*|catalina|CATALINA_\w+)\b"
)


@dataclass(frozen=True, kw_only=True)
class Findings:
    key: Key
    pods: Sequence[Pod]  # running
    container: str
    template: Size  # of that container; the pods may have been resized since
    services: Sequence[Service]  # all of the namespace
    words: Sequence[str] = ()  # the container's image, command and the names of its variables
    source: str = ""  # of the readings' samples
    export: Export | None = None  # if that is the pods' own page
    measuring_sidecar: str = ""  # the container's name
    readings: Sequence[Reading]  # oldest first
    largest_node: int = 0  # millicores
    rivals: Sequence[str] = ()
    hpa_bounds: tuple[int, int] | None = None
    others: Sequence[Pod] = ()  # the running pods of the namespace's other workloads
    operator: OwnerReference | None = None  # the workload's own controller


@dataclass(frozen=True)
class Wishes:
    """What the user has asked for."""

    target: float | None = None  # seconds
    min_replicas: int | None = None
    max_replicas: int | None = None


def suggestion(found: Findings, wishes: Wishes) -> tuple[dict[str, Any], list[str]]:
    """The SLA, and notes on it. It has no minResources, which would replace the default floors. Raises InputError."""
    service = main_service(found.key, found.pods[0], found.services)
    labels = lasting_labels(service)
    metric, notes = _metric(found, wishes.target)
    count = _count(found, wishes)
    spec: dict[str, Any] = {"mode": "Preview", "metric": metric, "maxResources": _max_resources(found), **count}
    if _is_jvm(found):
        cpu = found.template.cpu.request
        spec["warmUp"] = {"seconds": _JVM_WARM_UP} | ({"cpu": spell("cpu", cpu)} if cpu else {})
    spec["service"] = {"container": found.container, "selector": {"matchLabels": labels}}

    if not count:
        notes.append("The count is left alone. If its pods can share their load, give --max-replicas.")
    else:
        notes += _obstacles_to_count(found, service)
    notes += _warnings(found)
    matched = sorted(each.key.name for each in found.services if labels.items() <= each.metadata.labels.items())
    if len(matched) > 1:
        notes.append(
            f"The selector matches the Services {', '.join(matched)}. Give {service.key.name} a label of its own."
        )
    metadata = {"name": found.key.name, "namespace": found.key.namespace}
    return {"apiVersion": SLA.api_version, "kind": SLA.name, "metadata": metadata, "spec": spec}, notes


def _max_resources(found: Findings) -> dict[str, Quantity]:
    """Room to grow that a node can give. It bounds limits too, so it is never under what the pods have."""
    sizes = [found.template, *(each.resources.size for pod in found.pods if (each := pod.container(found.container)))]
    usages = [usage for reading in found.readings for usage in reading.usage.values()]
    used = math.ceil(1000 * max((usage.cores for usage in usages), default=0))
    cpu = max(4 * found.template.cpu.request, 2 * used, 1000)
    cpu = min(cpu, found.largest_node * 3 // 4 or cpu)
    most: dict[str, Quantity] = {
        "cpu": spell("cpu", max(cpu, *(max(size.cpu.request, size.cpu.limit) for size in sizes)))
    }
    if memory := max(max(size.memory.request, size.memory.limit) for size in sizes):
        in_use = max((usage.memory or 0 for usage in usages), default=0)
        most["memory"] = spell("memory", 2 * max(memory, math.ceil(in_use / _MEBIBYTE) * _MEBIBYTE))
    return most


def _count(found: Findings, wishes: Wishes) -> dict[str, Any]:
    """Nothing, unless an HPA or the user says that the workload can be scaled: a second Redis has none of the data."""
    if found.hpa_bounds is None and wishes.min_replicas is None and wishes.max_replicas is None:
        return {}
    present = len(found.pods)
    usual_least, usual_most = found.hpa_bounds or (present, max(3 * present, 10))
    least = wishes.min_replicas or min(usual_least, wishes.max_replicas or usual_least)
    most = wishes.max_replicas or max(usual_most, least)
    count: dict[str, Any] = {"minReplicas": least, "maxReplicas": most}
    if least == present == 1:  # by default an SLA keeps a pod to spare, which would double a lone one at no load
        count["survive"] = "None"
    return count


def _obstacles_to_count(found: Findings, service: Service) -> Iterator[str]:
    if operator := found.operator:
        yield f"The {operator.kind} {operator.name} owns it, and may set its count back."
    sharing = (pod for pod in found.others if service.selects(pod.metadata.labels) and pod.container(found.container))
    workloads = {each for each in map(presumed_scale_target_of, sharing) if each and each[0] not in WITHOUT_A_COUNT}
    if workloads:
        names = ", ".join(sorted(map("/".join, workloads)))
        yield f"The Service {service.key.name} also selects the pods of {names}, so the SLA cannot set the count."


def _metric(found: Findings, target: float | None) -> tuple[dict[str, Any], list[str]]:
    containers = {pod.key.name: each for pod in found.pods if (each := pod.container(found.container))}
    load = judge(found.readings, {pod: each.resources.size.cpu.limit for pod, each in containers.items()})
    notes = []
    if load.overload:
        notes.append(f"It {'was overloaded at times' if load.rate else 'is overloaded'}: {load.overload}.")
    if found.source and (target or load.rate >= _FEWEST_REQUESTS):
        seconds = target or _target_for(load)
        now = f"{duration.spell(load.response_time)} at {load.rate:,.0f} requests/s" if load.rate else "unknown"
        why = "as given" if target else "at least twice that; set what your users need"
        metric = {"responseTime": f"{1000 * seconds:f}".rstrip("0").rstrip(".") + "m"}
        metric |= found.export.fields if found.export else {"source": found.source}
        notes += _about_export(found)
        return metric, [*notes, f"The mean response time is {now}. The target is {duration.spell(seconds)}, {why}."]
    if target:
        remedy = f"leave --target out, or {_TO_BE_MEASURED}"
        raise InputError("--target", "no source has the response times of these pods", remedy)

    if not found.source:
        why, remedy = "no response time was found", ""
    elif load.overload:
        why, remedy = "an overload's response time makes no target", "give --target, or ask again at a calmer time"
    else:
        why, remedy = "it had too few requests to judge its response time", "give --target, or ask again under load"
    if not any(reading.usage for reading in found.readings):
        remedy = remedy or "install metrics-server or give --prometheus-url, and let the pods run for a minute"
        raise InputError(str(found.key), f"{why}, and its CPU usage cannot be read", remedy)
    remedy = remedy or _TO_BE_MEASURED
    notes.append(f"The target is CPU utilisation, since {why}. For a latency target, {remedy}.")
    return {"cpuUtilization": _UTILISATION}, notes


def _about_export(found: Findings) -> Iterator[str]:
    if found.export and found.export.scrape.histogram:
        yield f"Check that {found.export.scrape.histogram} times incoming requests: it was chosen by its name."
    if found.export and found.measuring_sidecar:
        yield f"The pods export their own latency, so this SLA does not need the sidecar {found.measuring_sidecar}."


def _target_for(load: Load) -> float:
    """Twice the usual response time, and none that a calm reading would have missed."""
    return _rounded_up(min(max(2 * load.response_time, load.slowest, _SHORTEST_TARGET), 1000))


def _rounded_up(seconds: float) -> float:
    decade = 10.0 ** math.floor(math.log10(seconds))
    return next(step * decade for step in (1, 1.5, 2, 3, 5, 10) if step * decade >= seconds)


def _is_jvm(found: Findings) -> bool:
    return any(map(_JVM.search, found.words))


def _warnings(found: Findings) -> Iterator[str]:
    for name in _FIXED_THREADS:
        if name in found.words:
            yield f"{name} is read once, at the start. Set it for maxResources, or the pod cannot use more CPU."
    if _is_jvm(found):
        yield "A JVM sizes its pools and heap at the start. Set -XX:ActiveProcessorCount for maxResources."
    if obstacle := obstacle_to(found.pods[0], found.container):
        yield f"Its pods cannot be resized in place: {obstacle.message}."
    if down := sum(map(is_down, found.pods)):
        yield f"{down} of its {len(found.pods)} pods are not ready, so the figures may not be its usual ones."
    yield from found.rivals
