"""Serves the pods' measurements as metrics.k8s.io, as custom.metrics.k8s.io, and for Prometheus to scrape."""

import math
from collections.abc import Iterator

import msgspec
from aiohttp import web

from trimtab.api.core import Node
from trimtab.api.crd import Json
from trimtab.api.meta import Key, Object
from trimtab.api.selector import LabelSelector
from trimtab.api.selector_text import parse_selector
from trimtab.capacity.accounting import lifelong
from trimtab.runtime import clock
from trimtab_sandbox.manifests import METRICS_APIS
from trimtab_sandbox.nodes.application import Application
from trimtab_sandbox.nodes.applications import Applications
from trimtab_sandbox.nodes.informer import Informer
from trimtab_workload.cpu import CFS_PERIOD

_RESOURCE, CUSTOM, EXTERNAL = METRICS_APIS
BY_HAND = "metrics.sandbox.trimtab.io/"  # and the metric's name, as an annotation of a pod or a Service
_POD_METRICS = ("response_time", "request_count", "throughput", "error_count", "in_flight")


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


def set_by_hand(item: Object, metric: str) -> str | None:
    return item.metadata.annotations.get(BY_HAND + metric)


def selector_in(request: web.Request) -> LabelSelector:
    try:
        return parse_selector(request.query.get("labelSelector", ""))
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


def metric_value(kind: str, key: Key, metric: str, value: str, window: float = 1) -> Json:
    return {
        "describedObject": {"apiVersion": "v1", "kind": kind, "namespace": key.namespace, "name": key.name},
        "metric": {"name": metric},
        "timestamp": clock.now(),
        "windowSeconds": max(round(window), 1),
        "value": value,
    }


def value_list(api: str, items: list[Json]) -> web.Response:
    kind = "ExternalMetricValueList" if api == EXTERNAL else "MetricValueList"
    return json_response({"kind": kind, "apiVersion": api, "metadata": {}, "items": items})


class MetricsApi:
    def __init__(self, nodes: Informer[Node], apps: Applications) -> None:
        self._nodes, self._apps = nodes, apps

    def routes(self) -> list[web.RouteDef]:
        in_namespace = "namespaces/{namespace}/pods"
        return [
            *(web.get(f"/apis/{api}", self._discovery) for api in METRICS_APIS),
            *(
                web.get(f"/apis/{_RESOURCE}/{path}", self._pod_usage)
                for path in ("pods", in_namespace, in_namespace + "/{name}")
            ),
            *(web.get(f"/apis/{_RESOURCE}/{path}", self._node_usage) for path in ("nodes", "nodes/{name}")),
            web.get(f"/apis/{CUSTOM}/{in_namespace}/{{name}}/{{metric}}", self._custom),
        ]

    async def exposition(self, _: web.Request) -> web.Response:
        """The series that Istio's proxies, cAdvisor and kube-state-metrics would expose. Scrape with `honor_labels`."""
        return web.Response(text="".join(line for app in self._apps for line in _series(app)))

    async def _discovery(self, request: web.Request) -> web.Response:
        api = request.path.removeprefix("/apis/")
        resources = [("pods", "PodMetrics"), ("nodes", "NodeMetrics")]
        if api == CUSTOM:
            resources = [(f"pods/{metric}", "MetricValueList") for metric in _POD_METRICS]
            resources.append(("services/throughput", "MetricValueList"))
        elif api == EXTERNAL:
            resources = [("throughput", "ExternalMetricValueList")]
        listed = [
            {"name": name, "singularName": "", "kind": kind, "namespaced": name != "nodes", "verbs": ["get", "list"]}
            for name, kind in resources
        ]
        return json_response({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": listed})

    async def _pod_usage(self, request: web.Request) -> web.Response:
        items = []
        for app in self._selected(request):
            if usage := app.usage:
                containers = [
                    {"name": each.name, "usage": _usage([app] if each.name == app.container else [])}
                    for each in lifelong(app.pod)
                ]
                metadata = {
                    "name": app.pod.key.name,
                    "namespace": app.pod.key.namespace,
                    "labels": app.pod.metadata.labels,
                }
                items.append(
                    {
                        "metadata": metadata,
                        "timestamp": usage.time,
                        "window": f"{usage.window}s",
                        "containers": containers,
                    }
                )
        return _items(request, "PodMetrics", items)

    async def _node_usage(self, request: web.Request) -> web.Response:
        names = [node.key.name for node in self._nodes if request.match_info.get("name") in (None, node.key.name)]
        used = {name: _usage([app for app in self._apps if app.pod.spec.node_name == name]) for name in names}
        items = [
            {"metadata": {"name": name}, "timestamp": clock.now(), "window": "15s", "usage": used[name]}
            for name in names
        ]
        return _items(request, "NodeMetrics", items)

    async def _custom(self, request: web.Request) -> web.Response:
        metric, items = request.match_info["metric"], []
        for app in self._selected(request):
            value = set_by_hand(app.pod, metric)
            if value is None and (figure := app.report().get(metric)) is not None:
                value = f"{round(figure * (1e3 if metric == 'response_time' else 1e6))}u"  # seconds, not ms
            if value is not None:
                items.append(metric_value("Pod", app.pod.key, metric, value, app.window.length))
        return value_list(CUSTOM, items)

    def _selected(self, request: web.Request) -> Iterator[Application]:
        path, selector = request.match_info, selector_in(request)
        for app in self._apps:
            namespace, name = app.pod.key
            named = path.get("namespace") in (None, namespace) and path.get("name") in (None, "*", name)
            if named and selector.matches(app.pod.metadata.labels):
                yield app


def _usage(apps: list[Application]) -> Json:
    usages = [app.usage for app in apps if app.usage]
    return {"cpu": f"{round(sum(u.cores for u in usages) * 1e9)}n", "memory": str(sum(u.memory or 0 for u in usages))}


def _items(request: web.Request, kind: str, items: list[Json]) -> web.Response:
    if "name" not in request.match_info:
        return json_response({"kind": f"{kind}List", "apiVersion": _RESOURCE, "metadata": {}, "items": items})
    if items:
        return json_response({"kind": kind, "apiVersion": _RESOURCE, **items[0]})
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404}
    return json_response(status | {"message": f"no metrics for {request.match_info['name']} yet"}, 404)


def _series(app: Application) -> Iterator[str]:
    totals, pod = app.totals, f'namespace="{app.pod.key.namespace}",pod="{app.pod.key.name}"'
    for code, count, seconds in (("200", totals.finished, totals.request_seconds), ("503", totals.failed, 0)):
        labels = f'{{{pod},reporter="destination",response_code="{code}"}}'
        yield f"istio_request_duration_milliseconds_count{labels} {count}\n"
        yield f"istio_request_duration_milliseconds_sum{labels} {seconds * 1000}\n"
    for edge, count in totals.buckets.items():
        le = f"{1000 * edge:g}".replace("inf", "+Inf")
        yield f'istio_request_duration_milliseconds_bucket{{{pod},reporter="destination",le="{le}"}} {count}\n'
    yield f'kube_pod_status_ready{{{pod},condition="true"}} {int(app.pod.ready_since is not None)}\n'
    if app.model.process is None:
        return
    labels = f'{{{pod},container="{app.container}"}}'
    yield f"container_cpu_usage_seconds_total{labels} {totals.cpu_seconds}\n"
    yield f"container_memory_working_set_bytes{labels} {app.memory}\n"
    if math.isfinite(app.cgroups.quota(app.container)):
        yield f"container_cpu_cfs_periods_total{labels} {totals.seconds / CFS_PERIOD}\n"
        yield f"container_cpu_cfs_throttled_periods_total{labels} {totals.throttled_seconds / CFS_PERIOD}\n"
