"""A workload's figures over time: from memory as far back as that goes, and before that from Prometheus."""

import asyncio
import json
from typing import Any

from trimtab.api.kinds import SLA, Kind
from trimtab.api.meta import Key
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.ranges import query_range
from trimtab.metrics.source import SourceError
from trimtab_console.history import Figures, History, Points, thinned
from trimtab_console.survey import LONGEST_INTERVAL
from trimtab_console.views.view import View

_MOST_POINTS = 360
_PATIENCE = 3  # seconds
_EXPORTED = {  # by the aggregator
    "observed": "trimtab_sla_response_seconds",
    "cores": "trimtab_sla_cpu_cores",
    "replicas": "trimtab_sla_pods",
}


class Chart(View, frozen=True):
    start: float
    end: float
    gap: float  # points that are further apart than this have no line between them
    series: dict[str, Points]
    warning: str


class Charts:
    def __init__(self, history: History, prometheus: Prometheus | None) -> None:
        self._history, self._prometheus = history, prometheus

    async def of(self, kind: Kind[Any], key: Key, start: float, end: float) -> Chart:
        step, warning = max((end - start) / _MOST_POINTS, 1), ""
        series = {figure: self._history.points((kind, key), figure, start) for figure in Figures._fields}
        gap = 3 * max(step, LONGEST_INTERVAL)
        until = series["cores"][0][0] if series["cores"] else end
        if self._prometheus and kind is SLA and until - start > gap:
            try:
                async with asyncio.timeout(_PATIENCE):
                    for figure, metric in _EXPORTED.items():
                        series[figure][:0] = await _earlier(self._prometheus, metric, key, start, until, step)
            except (SourceError, TimeoutError) as error:
                warning = str(error) or f"Prometheus gave no answer within {_PATIENCE} s"
        return Chart(start, end, gap, {_camel(name): thinned(each, step) for name, each in series.items()}, warning)


async def _earlier(prometheus: Prometheus, metric: str, sla: Key, start: float, end: float, step: float) -> Points:
    """Steps fall on fixed times, so that a chart does not shimmer as it moves."""
    promql = f"max({metric}{{sla_namespace={json.dumps(sla.namespace)},sla={json.dumps(sla.name)}}})"
    ranges = await query_range(prometheus, promql, sla.namespace, (start // step + 1) * step, end, step)
    return [point for each in ranges for point in zip(each.times.tolist(), each.values.tolist(), strict=True)]


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
