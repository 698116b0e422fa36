"""What monitoring systems export that is not yet one series of load: counters, and several series at once."""

import re
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from trimtab.api.decoding import decode, within
from trimtab.errors import InputError
from trimtab.forecasting.series import Floats
from trimtab.metrics.completeness import Completeness
from trimtab_workload.csv_table import Column, quoted

_COUNTER_NAME = re.compile(r"\w_(total|count|sum)\b")
_RATE_FUNCTION = re.compile(r"(rate|increase|delta|deriv)\(")
_SERIES_NAME = re.compile(r"series|metric|name|pod|container|instance|host|node|job|service", re.IGNORECASE)


class _Range(Struct):
    metric: dict[str, str]
    values: list[tuple[Annotated[float, Meta(ge=0, le=1e11)], str]]  # Unix seconds, and the value


class _Matrix(Struct):
    result: list[_Range]


class _Reply(Completeness, frozen=True, kw_only=True):
    data: _Matrix


def as_load(name: str, times: Floats, values: Floats, warnings: list[str]) -> tuple[Floats, Floats]:
    """A counter's rate over the step that ends at each time. Any other series is returned as it is."""
    rises = np.diff(values)
    # A name alone proves nothing: request_count is often a count for each row. A counter falls only at a restart.
    is_counter = _COUNTER_NAME.search(name) and not _RATE_FUNCTION.search(name) and len(rises) >= 10
    if not (is_counter and rises.any() and 10 * (rises < 0).sum() <= (rises > 0).sum()):
        return times, values
    warnings.append(f"{quoted(name)} is a counter; took its rate per second")
    return times[1:], np.where(rises < 0, values[1:], rises) / np.diff(times)


def read_range_reply(text: str, warnings: list[str]) -> tuple[Floats, Floats]:
    """The sum of the series in a reply of Prometheus's query_range, by Unix time."""
    reply, series = decode(text.encode(), _Reply), []
    if reply.gap:
        warnings.append(f"the reply is partial, so its load may be too low: {quoted(reply.gap)}")
    for index, each in enumerate(reply.data.result):
        with within(f"data.result[{index}]"):
            series.append(as_load(each.metric.get("__name__", ""), *_samples(each), warnings))
    times, values = np.hstack([np.empty((2, 0)), *series])
    moments, groups = np.unique(times, return_inverse=True)
    if len(moments) < 2:
        raise InputError("", f"a trace needs at least two samples, and this has {len(moments)}", "query a longer range")
    if len(series) > 1:
        warnings.append(f"it has {len(series):,} series; summed them")
    return moments, np.bincount(groups, values).astype(float)


def _samples(series: _Range) -> tuple[Floats, Floats]:
    try:
        points = np.array(series.values, dtype=float).reshape(-1, 2)
    except ValueError as error:
        raise InputError("", "a value is not a number", "save the reply as it came") from error
    times, values = points[~np.isnan(points[:, 1])].T
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("", "a value is negative or infinite", "load must be 0 or more")
    if (np.diff(times.round(3)) <= 0).any():
        raise InputError("", "its times do not rise", "save the reply as it came")
    return times.round(3), values  # Prometheus counts in milliseconds


def refuse_interleaved(columns: Iterable[Column], seconds: Floats) -> None:
    """Refuse rows that a column shows to be several series, each with times of its own."""
    order = np.argsort(seconds, kind="stable")
    for column in columns:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(column.cells))}
        if "" in numbers or not 1 < len(numbers) <= len(seconds) / 2:
            continue
        labels, times = np.array([numbers[cell] for cell in column.cells])[order], seconds[order]
        if np.count_nonzero(np.diff(labels)) < max(len(numbers), len(labels) / 10):
            continue  # one follows another, as when a pod is replaced
        # Labels that only take turns in one even series, such as weekdays, each come once in as many steps.
        own_step = _short_step(np.concatenate([np.diff(times[labels == number]) for number in numbers.values()]))
        if _SERIES_NAME.fullmatch(column.name) or own_step > 1.5 * len(numbers) * _short_step(np.diff(times)):
            cause = f"the rows are {len(numbers):,} series, told apart by the column {quoted(column.name or '?')}"
            raise InputError(f"line {column.lines[0]}", cause, "export their sum, or just one of them")


def _short_step(steps: Floats) -> float:
    return float(np.quantile(steps[steps > 0], 0.25)) if steps.any() else 0.0
