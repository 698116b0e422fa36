"""Builds one SLA's query, and reads its result. No I/O."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from string import Template

import msgspec

from trimtab.api import duration
from trimtab.api.meta import Model
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics.buckets import bucket_ratio
from trimtab.metrics.config import Queries
from trimtab.metrics.name_patterns import query_naming
from trimtab.metrics.source import Answer, Scope, checked

_SIGNAL = "trimtab_signal"
_LAST_TIME = 2**33  # Unix seconds; a later one is in some other unit
_CONTAINER = '{namespace="$namespace",pod=~"$pods",container="$container"}'


def _container_rate(metric: str) -> str:
    # `max`, since a restarted container leaves a second series behind.
    return f"max by (pod) (rate(container_cpu_{metric}_total{_CONTAINER}[$window]))"


_USAGE = {
    "cores": _container_rate("usage_seconds"),
    "throttled": f"{_container_rate('cfs_throttled_periods')} / {_container_rate('cfs_periods')}",
    "memory": f"max by (pod) (container_memory_working_set_bytes{_CONTAINER})",
    "usageTime": f"max by (pod) (timestamp(container_cpu_usage_seconds_total{_CONTAINER}))",
}


class Series(Model, frozen=True):
    metric: dict[str, str]
    value: tuple[float, str]


def query_for(scope: Scope, queries: Queries | None, usage_window: str | None) -> str:
    """All signals in one query, each marked by a label."""
    groups = [(_signals(queries, scope), queries.window)] if queries else []
    groups += [(_USAGE, usage_window)] if usage_window else []
    values = {
        "namespace": _quoted(scope.namespace),
        "container": _quoted(scope.container),
        "quantile": f"{scope.percentile / 100:.6g}",
    }

    def build(pods: str) -> str:
        parts, quoted_pods = [], _quoted(pods)
        for signals, window in groups:
            milliseconds = f"{round(duration.seconds(window) * 1000)}ms"
            for name, template in signals.items():
                query = Template(template).safe_substitute(values, pods=quoted_pods, window=milliseconds)
                parts.append(f'label_replace(({query}\n), "{_SIGNAL}", "{name}", "", "")')  # a comment ends at \n
        return " or ".join(parts)

    return query_naming(scope.pods, build)


def samples_in(result: list[Series], scope: Scope, queries: Queries) -> Answer[Sample]:
    answer, window = Answer[Sample](), duration.seconds(queries.window)
    edges = (series.metric.get("le", "") for series in result if series.metric.get(_SIGNAL) == "buckets")
    ratio = bucket_ratio(map(_number, edges), scope.target) if "buckets" in _signals(queries, scope) else None
    for pod, signals in _by_pod(result, scope, queries.signals().keys() - {"buckets"}, answer.problems).items():
        if "requestRate" not in signals and _is_time(signals.get("sampleTime")):
            answer.without_rate[pod] = signals["sampleTime"]
        try:
            rate = signals["requestRate"]
            sample = Sample(
                time=datetime.fromtimestamp(signals["sampleTime"], UTC),
                window=window,
                response_time=signals["responseTime"] if rate else 0.0,  # 0 / 0 with no requests
                throughput=rate,
                error_rate=signals.get("errorRate", 0.0) if queries.error_rate else None,  # no errors, no series
                in_flight=signals.get("inFlight"),
                percentile_time=(signals["percentileTime"] if rate else 0.0) if scope.percentile else None,
                bucket_ratio=ratio,
            )
            answer.found[pod] = checked(sample)
        except KeyError as error:
            answer.problems[pod] = f"the query {error.args[0]} gave no series"
        except (ValueError, OverflowError, OSError, msgspec.ValidationError) as error:
            answer.refuse(pod, f"Prometheus gave a malformed sample: {error}")
    return answer


def usage_in(result: list[Series], scope: Scope, window: str) -> Answer[Usage]:
    answer = Answer[Usage]()
    for pod, signals in _by_pod(result, scope, _USAGE.keys(), answer.problems).items():
        if "cores" not in signals and _is_time(signals.get("usageTime")):
            answer.without_rate[pod] = signals["usageTime"]
        if not {"cores", "usageTime"} <= signals.keys():
            continue  # a rate needs two scrapes
        try:
            throttled = signals.get("throttled", math.nan)
            usage = Usage(
                time=datetime.fromtimestamp(signals["usageTime"], UTC),
                window=duration.seconds(window),
                cores=signals["cores"],
                memory=int(signals["memory"]) if "memory" in signals else None,
                throttled=None if math.isnan(throttled) else throttled,
            )
            answer.found[pod] = checked(usage)
        except (ValueError, OverflowError, OSError, msgspec.ValidationError) as error:
            answer.refuse(pod, f"Prometheus gave malformed usage: {error}")
    return answer


def _signals(queries: Queries, scope: Scope) -> dict[str, str]:
    """A histogram is many series, and a mean does not depend on it. So it is read only for a percentile."""
    unneeded = ("percentileTime", "buckets") if queries.percentile_time and not scope.percentile else ()
    return {name: query for name, query in queries.signals().items() if name not in unneeded}


def _is_time(seconds: float | None) -> bool:
    return seconds is not None and 0 < seconds < _LAST_TIME


def _quoted(text: str) -> str:
    """Text for the inside of a PromQL string, whichever quotes surround it."""
    return re.sub(r"[^\w|.()?:*+-]", lambda match: f"\\U{ord(match[0]):08x}", text, flags=re.ASCII)


def _by_pod(
    result: list[Series], scope: Scope, names: Iterable[str], problems: dict[str, str]
) -> dict[str, dict[str, float]]:
    ours, wanted = set(scope.pods), set(names)
    pods: dict[str, dict[str, float]] = {}
    for series in result:
        pod, signal = series.metric.get("pod", ""), series.metric.get(_SIGNAL, "")
        if (
            pod not in ours
            or signal not in wanted
            or series.metric.get("namespace", scope.namespace) != scope.namespace
        ):
            continue
        if signal in pods.setdefault(pod, {}):
            problems[pod] = f"the query {signal} gave several series for one pod; aggregate it by (pod)"
        pods[pod][signal] = _number(series.value[1])
    return {pod: signals for pod, signals in pods.items() if pod not in problems}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
