"""The options that say which load a command is about, and the reading of it from a CSV file or from Prometheus."""

import asyncio
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from cyclopts import Parameter

from trimtab.api.duration import read_duration
from trimtab.errors import InputError, UnavailableError
from trimtab.forecasting.series import DAY, Floats, Series
from trimtab_cli.output import progress
from trimtab_workload.trace import EPOCH, Trace, read_trace

_HISTORY, _STEP = 28 * DAY, 60.0  # of a query
_TIMEOUT = 130  # seconds for a page: a little over Prometheus's own limit for a query


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TraceSource:
    column: str | None = None
    """The CSV column that holds the load, where several could."""
    query: str | None = None
    """PromQL for the load, in place of a CSV file. Several series are summed."""
    prometheus_url: str | None = None
    """The Prometheus to ask, such as http://localhost:9090."""
    metrics_config: Path | None = None
    """The services' file of metrics sources, for Prometheus's address and credentials."""
    history: str | None = None
    """How much of the load to read. Otherwise all of a file, or 28d of a query."""
    step: str | None = None
    """The time between two points. Otherwise a file's own, or 1m for a query."""
    until: str | None = None
    """Where the history ends, such as 2024-01-31T18:30:00Z. Otherwise at a file's end, or now."""


DEFAULT = TraceSource()


def read_load(csv: Path | None, source: TraceSource) -> Trace:
    """Read the file or run the query, and print any warnings."""
    history = read_duration("--history", source.history) if source.history is not None else None
    step = read_duration("--step", source.step) if source.step is not None else None
    until = read_time("--until", source.until) if source.until is not None else None
    if csv and (source.query or source.prometheus_url or source.metrics_config):
        raise InputError(str(csv), "Prometheus's options are given too", "read either a file or a --query")
    if csv:
        trace = _narrowed(str(csv), read_trace(csv, source.column), history, step, until)
    elif source.column:
        raise InputError("--column", "there is no CSV file to choose it from", "give one")
    elif source.query:
        trace = asyncio.run(_queried(source.query, source, history or _HISTORY, step or _STEP, until))
    else:
        raise InputError("the load", "none is given", "name a CSV file, or give --query and --prometheus-url")
    for warning in trace.warnings:
        progress(f"warning: {warning}")
    return trace


def as_series(place: str, trace: Trace, step: float | None = None) -> Series:
    """The trace on a regular grid. Plain offsets count from the Unix epoch."""
    try:
        series = Series.of(trace.seconds, trace.values, step)
    except ValueError as error:
        raise InputError(place, str(error), "look for a stray time, or give a longer --step") from error
    return Series(_first_time(trace) + series.start, series.step, series.values)


def _first_time(trace: Trace) -> float:
    return trace.start.timestamp() if trace.start else 0.0


def read_time(flag: str, text: str) -> float:
    try:
        moment = EPOCH + timedelta(seconds=float(text)) if float(text) > 1e8 else None
    except (ValueError, OverflowError):
        moment = None
    try:
        moment = moment or datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(flag, f"{text[:60]!r} is not a time", "write 2024-01-31T18:30:00Z or Unix seconds") from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _narrowed(place: str, trace: Trace, history: float | None, step: float | None, until: float | None) -> Trace:
    if until is not None and not trace.start:
        raise InputError("--until", f"{place} has offsets and no dates", "cut the file instead")
    end = trace.duration if until is None else until - _first_time(trace)
    kept = (trace.seconds <= end) & (trace.seconds >= end - (history or math.inf))
    seconds, values = trace.seconds[kept], trace.values[kept]
    if step and len(seconds):
        series = as_series(place, Trace(seconds, values), step)
        known = ~np.isnan(series.values)
        seconds, values = series.times[known], series.values[known]
    return _trace(place, trace.start, seconds, values, trace.warnings)


def _trace(place: str, zero: datetime | None, seconds: Floats, values: Floats, warnings: tuple[str, ...]) -> Trace:
    if len(seconds) < 2:
        cause = "fewer than two points lie in the time that was asked for"
        raise InputError(place, cause, "check --history, --step and --until")
    return Trace(seconds - seconds[0], values, zero + timedelta(seconds=seconds[0]) if zero else None, warnings)


async def _queried(query: str, source: TraceSource, history: float, step: float, until: float | None) -> Trace:
    # Imported here, since reading a file needs no client.
    import aiohttp

    from trimtab.metrics.config import load_config
    from trimtab.metrics.prometheus import Prometheus, RefusedQueryError
    from trimtab.metrics.ranges import MAX_STEPS, query_range, total
    from trimtab.metrics.source import SourceError

    if not (config := load_config(source.metrics_config, source.prometheus_url).prometheus):
        raise InputError("--query", "there is no Prometheus to ask", "give --prometheus-url")
    if (steps := history // step) >= MAX_STEPS:
        raise InputError("--history", f"it has more than {MAX_STEPS:,} steps", "shorten it or give a longer --step")
    end = (time.time() if until is None else until) // step * step
    progress(f"Asking {config.url} for {steps + 1:,.0f} points")
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_TIMEOUT)) as session:
            ranges = await query_range(Prometheus(config, session), query, "", end - steps * step, end, step)
    except RefusedQueryError as error:
        raise InputError("--query", str(error)) from error
    except SourceError as error:
        raise UnavailableError(str(error)) from error
    if not ranges:
        raise InputError("--query", "it gives no samples", "check its names and labels, --history and --until")
    _, times, values = total(ranges)
    if values.min() < 0:
        raise InputError("--query", f"it gives {values.min():g}, and load must be 0 or more", "wrap it in clamp_min")
    warnings = (f"--query: it gives {len(ranges):,} series; summed them",) if len(ranges) > 1 else ()
    return _trace("--query", EPOCH, times, values, warnings)
