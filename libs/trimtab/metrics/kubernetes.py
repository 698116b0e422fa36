"""Samples from custom.metrics.k8s.io, and usage from metrics.k8s.io."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw

from trimtab.api import duration, quantity
from trimtab.api.meta import Model, ObjectMeta, Time
from trimtab.api.size import ResourceList
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, Query, ignoring
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics.sidecar_format import KOSMOS_WINDOW, SidecarReply
from trimtab.metrics.source import Answer, SourceError, checked

_RESOURCE_VERSIONS = ("v1beta1", "v1")  # they have the same fields
CUSTOM_VERSIONS = ("v1beta2", "v1beta1")
MALFORMED = (msgspec.DecodeError, ValueError, KeyError, OverflowError)


class _List(Model, frozen=True):
    items: list[Raw] | None = None


class _Named(Model, frozen=True):
    name: str


class MetricValue(Model, frozen=True):
    described_object: _Named
    timestamp: Time
    value: quantity.Quantity
    window_seconds: float | None = None
    window: float | None = None  # its name in v1beta1


class _ContainerMetrics(Model, frozen=True):
    name: str
    usage: ResourceList


class PodMetrics(Model, frozen=True):
    metadata: ObjectMeta
    timestamp: Time
    window: str
    containers: tuple[_ContainerMetrics, ...] = ()


async def resource_usage(kube: Kube, namespace: str, container: str, known: Mapping[str, Usage] = {}) -> Answer[Usage]:
    """`known` is an earlier answer. The server measures less often than it is asked, so most of that still stands."""
    answer = Answer[Usage]()
    for item in await pod_metrics(kube, namespace):
        name = "(unnamed)"
        try:
            pod = msgspec.json.decode(item, type=PodMetrics)
            name = pod.metadata.name
            if (same := known.get(name)) and same.time == pod.timestamp:
                answer.found[name] = same
                continue
            for used in (each.usage for each in pod.containers if each.name == container):
                memory = quantity.units("memory", used["memory"]) if "memory" in used else None
                usage = Usage(pod.timestamp, duration.seconds(pod.window), float(quantity.parse(used["cpu"])), memory)
                answer.found[name] = checked(usage)
        except MALFORMED as error:
            answer.refuse(name, f"metrics.k8s.io gave malformed usage: {error}")
    return answer


async def pod_metrics(kube: Kube, namespace: str, query: Query | None = None) -> list[Raw]:
    """The namespace's PodMetrics, from whichever version answers. An upgrade can leave a dead one registered."""
    failure = None
    for version in _RESOURCE_VERSIONS:
        path = f"/apis/metrics.k8s.io/{version}/namespaces/{quote(namespace, safe='')}/pods"
        try:
            with ignoring(404):
                return await items_at(kube, path, query)
        except SourceError as error:
            failure = failure or error
    raise failure or SourceError("metrics.k8s.io is not installed")


async def custom_samples(kube: Kube, namespace: str) -> Answer[Sample]:
    """KOSMOS's exposer mislabels `throughput` by a factor of 1,000, so the rate comes from `request_count`."""
    answer = Answer[Sample]()
    metrics: dict[str, dict[str, MetricValue]] = {}
    for metric in ("response_time", "request_count", "error_count", "in_flight"):
        for item in await _custom_items(kube, namespace, metric, required=metric in ("response_time", "request_count")):
            try:
                value = msgspec.json.decode(item, type=MetricValue)
                metrics.setdefault(value.described_object.name, {})[metric] = value
            except msgspec.DecodeError as error:
                answer.problems["(unnamed)"] = f"custom.metrics.k8s.io gave a malformed {metric}: {error}"
    for pod, values in metrics.items():
        try:
            answer.found[pod] = _sample(values)
        except KeyError as missing:  # each metric is a request of its own, and a pod may appear between two
            answer.problems[pod] = f"custom.metrics.k8s.io has no {missing.args[0]} for it yet"
        except MALFORMED as error:
            answer.refuse(pod, f"custom.metrics.k8s.io gave a malformed sample: {error}")
    return answer


def _sample(values: dict[str, MetricValue]) -> Sample:
    count = values["request_count"]
    time: datetime = min(count.timestamp, values["response_time"].timestamp)
    figures: dict[str, Any] = {name: float(quantity.parse(value.value)) for name, value in values.items()}
    figures["response_time"] *= 1000
    figures["throughput"] = figures["request_count"] / (count.window_seconds or count.window or KOSMOS_WINDOW)
    return msgspec.convert(figures, SidecarReply).sample(time)


async def _custom_items(kube: Kube, namespace: str, metric: str, *, required: bool) -> list[Raw]:
    for version in CUSTOM_VERSIONS:
        with ignoring(404):
            root = f"/apis/custom.metrics.k8s.io/{version}/namespaces/{quote(namespace, safe='')}"
            return await items_at(kube, f"{root}/pods/*/{metric}")
    if required:
        raise SourceError(f"custom.metrics.k8s.io does not serve {metric} for pods")
    return []


async def items_at(kube: Kube, path: str, query: Query | None = None) -> list[Raw]:
    """Raises ApiError if the path is not served, and SourceError for any other failure."""
    api = path.split("/")[2]
    try:
        return msgspec.json.decode(await kube.request("GET", path, query=query), type=_List).items or []
    except UnavailableError as error:
        if isinstance(error, ApiError) and error.code == 404:
            raise
        raise SourceError(f"{api}: {error}") from error
    except msgspec.DecodeError as error:
        raise SourceError(f"{api} gave a malformed list: {error}") from error
