"""A load trace: demand over time, read from a file as `docs/traces.md` describes."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from msgspec import Struct

from trimtab.api.decoding import within
from trimtab.errors import InputError
from trimtab.forecasting.series import Floats
from trimtab_workload.csv_table import Column, read_text
from trimtab_workload.numerals import read_quantities
from trimtab_workload.series import as_load, read_range_reply, refuse_interleaved
from trimtab_workload.timestamps import read_times
from trimtab_workload.trace_columns import find_columns

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Trace(Struct, frozen=True, eq=False):
    seconds: Floats  # since the first row, strictly increasing
    values: Floats  # finite and not negative
    start: datetime | None = None  # in UTC; None when the file gives plain offsets
    warnings: tuple[str, ...] = ()  # rows that were skipped or moved

    @property
    def duration(self) -> float:
        return float(self.seconds[-1])

    def at(self, second: float) -> float:
        """The load at a moment: linear between rows, and level beyond both ends."""
        return float(np.interp(second, self.seconds, self.values))

    def busiest(self, span: float) -> "Trace":
        """The `span` seconds centred on the peak, shifted to fit inside the trace and rebased to 0."""
        if not span > 0:
            raise ValueError(f"the span must be positive, not {span}")
        if span >= self.duration:
            return self
        peak = float(self.seconds[self.values.argmax()])
        begin = min(max(peak - span / 2, 0.0), self.duration - span)
        rebased = self.seconds - begin
        seconds = np.unique(np.concatenate(([0.0, span], rebased[(rebased > 0) & (rebased < span)])))
        start = self.start + timedelta(seconds=begin) if self.start else None
        return Trace(seconds, np.interp(seconds, rebased, self.values), start, self.warnings)


def read_trace(path: Path, column: str | None = None) -> Trace:
    """Read a trace, or raise an `InputError` that names the line, the cause and the remedy."""
    warnings: list[str] = []
    with within(str(path)):
        if path.suffix.lower() == ".json":
            if column:
                raise InputError("", "a reply of Prometheus has no columns", "leave out --column")
            (times, values), dated = read_range_reply(read_text(path), warnings), True
        else:
            times, values, dated = _read_csv(read_text(path), column, warnings)
    start = EPOCH + timedelta(seconds=float(times[0])) if dated else None
    said = tuple(f"{path}: {warning}" for warning in dict.fromkeys(warnings))
    return Trace((times - times[0]).round(6), values, start, said)


def _read_csv(text: str, column: str | None, warnings: list[str]) -> tuple[Floats, Floats, bool]:
    """Rising times, the load at each, and whether the times count from the Unix epoch."""
    time_column, value_column, others, plain_csv, skipped = find_columns(text, column)
    warnings += skipped
    moments, dated = read_times(time_column, plain_csv=plain_csv)
    values, unit = read_quantities(value_column, plain_csv=plain_csv)
    if unit.endswith(("/m", "/min", "pm")):
        values /= 60
        warnings.append(f"the values are in {unit}; took them per second")
    if (negative := values < 0).any():
        raise value_column.error(int(negative.argmax()), "is negative", "load must be 0 or more")

    # A float holds Unix time to a quarter of a microsecond, so anything finer is noise.
    seconds = (moments - moments.min()).round(6)
    refuse_interleaved(others, seconds)
    moves = np.flatnonzero(np.diff(seconds))
    forward = np.diff(seconds)[moves] > 0
    if forward.any() and not forward.all():
        index = int(moves[(forward != (forward.mean() >= 0.5)).argmax()]) + 1
        if not dated:  # small numbers in no order are more likely not times at all
            remedy = "sort the rows by time, and check that the time column is named timestamp"
            raise time_column.error(index, "is out of order", remedy)
        warnings.append(f"line {time_column.lines[index]}: rows are out of order; sorted them by time")

    seconds, values = _merge_repeats(time_column, seconds, values, warnings)
    return *as_load(value_column.name, moments.min() + seconds, values, warnings), dated


def _merge_repeats(column: Column, seconds: Floats, values: Floats, warnings: list[str]) -> tuple[Floats, Floats]:
    """One row for each time, in order. Exports overlap, and a local clock repeats an hour each year."""
    times, firsts, groups = np.unique(seconds, return_index=True, return_inverse=True)
    if len(times) == len(seconds):
        return times, values[firsts]
    repeats, deviations = firsts[groups] != np.arange(len(seconds)), values - values[firsts[groups]]
    again = int((deviations != 0).argmax() if deviations.any() else repeats.argmax())
    cause = f"is the same time as line {column.lines[firsts[groups[again]]]}"
    # As the rule and not the exception, repeats are several series, or times that have lost their seconds.
    if len(times) < 2 or 2 * len(np.unique(groups[deviations != 0])) > len(times):
        remedy = "export one series, summed if need be, and the times with their seconds"
        raise column.error(again, f"{cause}, and most times repeat", remedy)
    done = "took the mean of the rows for each time" if deviations.any() else "kept one row for each time"
    warnings.append(str(column.error(again, cause, f"{done}, {repeats.sum():,} fewer in all")))
    return times, values[firsts] + np.bincount(groups, deviations) / np.bincount(groups)
