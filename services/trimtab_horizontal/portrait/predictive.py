"""The Predictive portrait's built-in algorithm: gathers history, and has `trimtab.forecasting` plan from it.

Its metrics are positional, as Kapacity's are: the one with the per-pod target, the count of ready pods, then traffic.
Only the first is needed.
"""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from trimtab.api import duration
from trimtab.api.cron import zone_named
from trimtab.api.duration import read_duration
from trimtab.api.horizontal.fields import MOST_REPLICAS
from trimtab.api.horizontal.metric import MetricSpec, MetricTarget, ResourceSource
from trimtab.api.horizontal.portrait import Forecast, HorizontalPortrait, Point, PortraitData, TimeSeries
from trimtab.errors import InputError
from trimtab.forecasting.errors import PredictionError
from trimtab.forecasting.pipeline import History, Prediction, Settings, predict
from trimtab.forecasting.series import Series
from trimtab.metrics.queries import ExternalQuery, Query, ResourceQuery
from trimtab.metrics.source import SourceError
from trimtab_horizontal.measuring import Meter, query_for
from trimtab_horizontal.portrait.generator import Outcome
from trimtab_horizontal.portrait.history import STEP, Record
from trimtab_horizontal.portrait.start_up import start_up_seconds
from trimtab_horizontal.targets import MetricError, inputs_of, target_of
from trimtab_horizontal.workload import Workload

_SETTINGS = "spec.algorithm.forecast"
_DEFAULT_METRIC = MetricSpec(
    "Resource", resource=ResourceSource("cpu", MetricTarget("Utilization", average_utilization=80))
)
_REPLAN = 300  # seconds, at most
_LEAST_HISTORY = 3 * 3600  # seconds. With less, a bound is mostly ignorance, and would only add pods
_READY_PODS = 1  # its place among the metrics

# One fit at a time, so that the reconcilers keep their share of the interpreter.
_FITTING = ThreadPoolExecutor(max_workers=1, thread_name_prefix="forecast")


class Predictive:
    def __init__(self, portrait: HorizontalPortrait, *, meter: Meter, retry: float) -> None:
        settings = portrait.spec.algorithm.forecast or Forecast()
        self._meter, self._retry = meter, retry
        self._inputs = inputs_of(portrait.spec.metrics or (_DEFAULT_METRIC,), "spec.metrics")
        self._target = target_of(self._inputs[0])
        if self._target.kind == "value":
            raise InputError(self._inputs[0].place, "its target must be per pod", "set averageValue")
        self._settings = Settings(
            target=1,
            horizon=read_duration(f"{_SETTINGS}.horizon", settings.horizon, "10m", "1d"),
            bucket=read_duration(f"{_SETTINGS}.interval", settings.interval, "1m", "1d"),
            quantile=settings.coverage_percent / 100,
            zone=zone_named(settings.time_zone, f"{_SETTINGS}.timeZone"),
        )
        self._lead = read_duration(f"{_SETTINGS}.lead", settings.lead, "0", "1d") if settings.lead else None
        self._length = read_duration(f"{_SETTINGS}.history", settings.history, "1h", "90d")
        self._records = [Record(meter.reader, self._length) for _ in self._inputs]
        self._start_up = self._per_pod = 0.0  # as the pods last showed them
        self._outcome: Outcome | None = None
        self._planned_at, self._has_planned = 0.0, False

    @property
    def period(self) -> float:
        return STEP if self._outcome else self._retry

    async def run(self, portrait: HorizontalPortrait, now: datetime) -> Outcome:
        last, self._outcome = self._outcome, None
        workload = await self._meter.workloads.read(portrait.key.namespace, portrait.spec.scale_target_ref)
        for index, (metric, record) in enumerate(zip(self._inputs, self._records, strict=True)):
            try:
                await record.update(self._query(index, workload), now)
            except SourceError as error:
                raise MetricError(f"{metric}: {error}") from error
        self._start_up = start_up_seconds(workload.pods) or self._start_up
        if last is None or now.timestamp() - self._planned_at >= min(self._settings.bucket, _REPLAN) - 1:
            last = self._inherited(portrait, now) or await self._plan(workload, now)
            self._planned_at = now.timestamp()
        self._outcome = last
        return last

    @property
    def _is_learning(self) -> bool:
        return self._records[0].span < min(_LEAST_HISTORY, self._length)

    def _inherited(self, portrait: HorizontalPortrait, now: datetime) -> Outcome | None:
        """A schedule from before a restart knew more than we do yet, so it runs its course."""
        data, status = portrait.status.portrait_data, portrait.status
        lasts = data and data.expire_time and (data.expire_time - now).total_seconds() > _REPLAN + STEP
        if (
            lasts
            and self._is_learning
            and not self._has_planned
            and status.observed_generation == portrait.metadata.generation
        ):
            return Outcome(data, "the history was lost, so the last schedule holds until it ends")
        return None

    def _query(self, index: int, workload: Workload) -> Query:
        # Where ready pods can be counted, Prometheus can also tell their usage from the others'.
        ready_only = len(self._inputs) > _READY_PODS
        pods = self._meter.pods_ever(workload, ready_only=ready_only)
        query = query_for(self._inputs[index].source, workload.key.namespace, pods)
        if isinstance(query, ExternalQuery) and index == _READY_PODS:
            return replace(query, pods=pods)
        return replace(query, ready_only=ready_only) if isinstance(query, ResourceQuery) else query

    async def _plan(self, workload: Workload, now: datetime) -> Outcome:
        lead = self._start_up if self._lead is None else self._lead
        settings = msgspec.structs.replace(self._settings, target=self._per_pod_target(workload), lead=lead)
        if self._is_learning:
            settings = msgspec.structs.replace(settings, quantile=0.5)
        series = {
            metric.spec.name or metric.place: each.series
            for metric, each in zip(self._inputs, self._records, strict=True)
        }
        try:
            prediction, caveat = await asyncio.get_running_loop().run_in_executor(
                _FITTING, _predict, series, settings, now.timestamp()
            )
        except PredictionError as error:
            raise MetricError(f"{error.reason}: {error}") from error
        self._has_planned = True
        points = tuple(Point(time, min(replicas, MOST_REPLICAS)) for time, replicas in prediction.points)
        expires = datetime.fromtimestamp(prediction.expires, UTC)
        notes = [prediction.summary.rstrip("."), caveat, f"increases come {duration.spell(lead)} early" if lead else ""]
        if not all(record.is_stored for record in self._records):
            notes.append("no Prometheus has the history, so it is kept in memory and a restart loses it")
        data = PortraitData("TimeSeries", time_series=TimeSeries(points), expire_time=expires)
        return Outcome(data, "; ".join(filter(None, notes)))

    def _per_pod_target(self, workload: Workload) -> float:
        target = self._target
        if target.kind == "averageValue":
            return float(target.amount)
        if requests := [target.metric.request_of(pod) for pod in workload.online]:
            self._per_pod = float(target.amount) / 100 * sum(requests) / len(requests) / 1000
        if not self._per_pod:
            raise MetricError(f"{target.metric}: no online pod shows a request")
        return self._per_pod


def _predict(series: Mapping[str, Series], settings: Settings, now: float) -> tuple[Prediction, str]:
    """If traffic does not explain the usage, the usage itself is forecast."""
    (_, usage), *others = series.items()
    replicas = others[0][1] if others else None
    try:
        return predict(History(usage, replicas, dict(others[1:])), settings, now), ""
    except PredictionError as error:
        if error.reason not in ("PoorFit", "NoData") or not others:
            raise
        return predict(History(usage, None, {}), settings, now), f"traffic is not used, as {error}"
