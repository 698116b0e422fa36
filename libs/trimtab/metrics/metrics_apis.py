"""The latest readings from metrics.k8s.io, custom.metrics.k8s.io and external.metrics.k8s.io."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw

from trimtab.api import duration, quantity
from trimtab.api.meta import Model, Time
from trimtab.api.selector import LabelSelector
from trimtab.api.selector_text import spell_selector
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.discovery import Discovery, UnknownKindError, is_path_segment
from trimtab.metrics.kubernetes import CUSTOM_VERSIONS, MALFORMED, MetricValue, PodMetrics, items_at, pod_metrics
from trimtab.metrics.queries import ExternalQuery, Members, ObjectQuery, Query, Reading, ResourceQuery
from trimtab.metrics.source import SourceError

_OLDEST = timedelta(minutes=5)  # as far as Prometheus looks back

Item = TypeVar("Item")


class _ExternalValue(Model, frozen=True):
    value: quantity.Quantity
    timestamp: Time | None = None
    metric_labels: dict[str, str] | None = None
    window: float | None = None


class MetricsApis:
    def __init__(self, kube: Kube, discovery: Discovery) -> None:
        self._kube, self._discovery = kube, discovery

    async def latest(self, query: Query, now: datetime) -> list[Reading]:
        match query:
            case ResourceQuery():
                readings = _of(query.pods, await self._usage(query))
            case ObjectQuery():
                readings = _of(query.objects, await self._custom(query))
            case ExternalQuery():
                readings = await self._external(query, now)
        return [reading for reading in readings if now - reading.time <= _OLDEST]

    async def _usage(self, query: ResourceQuery) -> list[Reading]:
        def read(pod: PodMetrics) -> Reading:
            containers = [each for each in pod.containers if query.container in ("", each.name)]
            if not containers:
                raise KeyError(query.container)
            total = sum(quantity.parse(each.usage[query.resource]) for each in containers)
            return Reading(float(total), pod.timestamp, pod.metadata.name, duration.seconds(pod.window))

        selection = {"labelSelector": query.pods.selector or ""}
        return _readings(await pod_metrics(self._kube, query.namespace, selection), PodMetrics, read)

    async def _custom(self, query: ObjectQuery) -> list[Reading]:
        def read(item: MetricValue) -> Reading:
            window = item.window_seconds or item.window or 0
            return Reading(float(quantity.parse(item.value)), item.timestamp, item.described_object.name, window)

        path = f"namespaces/{_segment(query.namespace)}/{await self._objects(query)}/{_segment(query.metric)}"
        selection = {"labelSelector": query.objects.selector or "", "metricLabelSelector": _spelt(query.selector)}
        for version in CUSTOM_VERSIONS:
            with ignoring(404):
                at = f"/apis/custom.metrics.k8s.io/{version}/{path}"
                return _readings(await items_at(self._kube, at, selection), MetricValue, read)
        raise SourceError(f"no Prometheus rule and no custom.metrics.k8s.io serves {query.metric[:100]}")

    async def _objects(self, query: ObjectQuery) -> str:
        if (query.group, query.kind) == ("", "Namespace"):
            return "metrics"
        try:
            kind = (await self._discovery.find(query.api, query.kind)).kind
        except UnknownKindError as error:
            raise SourceError(str(error)) from error
        name = _segment(query.objects.names[0]) if query.objects.selector is None else "*"
        return f"{kind.plural}.{kind.group}/{name}" if kind.group else f"{kind.plural}/{name}"

    async def _external(self, query: ExternalQuery, now: datetime) -> list[Reading]:
        def read(item: _ExternalValue) -> Reading:
            value = float(quantity.parse(item.value))
            return Reading(value, item.timestamp or now, "", item.window or 0, item.metric_labels or {})

        if query.pods is None:  # this API cannot narrow a metric to some pods
            with ignoring(404):
                root = f"/apis/external.metrics.k8s.io/v1beta1/namespaces/{_segment(query.namespace)}"
                selection = {"labelSelector": _spelt(query.selector)}
                items = await items_at(self._kube, f"{root}/{_segment(query.metric)}", selection)
                return _readings(items, _ExternalValue, read)
        raise SourceError(f"no Prometheus rule and no external.metrics.k8s.io serves {query.metric[:100]}")


def _readings(items: list[Raw], type_: type[Item], read: Callable[[Item], Reading]) -> list[Reading]:
    """A malformed item counts as missing."""
    readings = []
    for item in items:
        with suppress(*MALFORMED):
            readings.append(read(msgspec.json.decode(item, type=type_)))
    return readings


def _of(members: Members, readings: list[Reading]) -> list[Reading]:
    names = set(members.names)
    return [reading for reading in readings if reading.name in names]


def _segment(name: str) -> str:
    if not is_path_segment(name):
        raise SourceError(f"{name[:60]!r} is not a name that the metrics APIs can have")
    return quote(name, safe="|:")


def _spelt(selector: LabelSelector | None) -> str:
    try:
        return spell_selector(selector)
    except ValueError as error:
        raise SourceError(str(error)) from error
