"""Files of many workloads' CPU and memory, as `docs/right-sizing.md` describes: usage, owners' sizes and requests."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trimtab.api.decoding import within
from trimtab.errors import InputError
from trimtab.forecasting.series import DAY, Floats
from trimtab.sizing.slow.law import Resources
from trimtab_workload.csv_table import Column
from trimtab_workload.named_columns import CodedColumn, Indices, NamedColumns, read_columns
from trimtab_workload.numerals import read_quantities
from trimtab_workload.timestamps import read_times

LEAST_STEP, MAX_STEPS, MAX_CELLS = 60, 150_000, 20_000_000
_WORKLOAD, _CPU, _MEMORY = "workload(name|id)?", "cpu|(cpu)?cores", "mem(ory)?(bytes)?"
_USAGE = {
    "workload": _WORKLOAD,
    "time": "(date|time|datetime|timestamp)(utc|s|seconds|ms)?",
    "cpu_cores": _CPU,
    "memory_bytes": _MEMORY,
}
_OWNERS = {"workload": _WORKLOAD, "owner_cpu_cores": f"owner({_CPU})", "owner_memory_bytes": f"owner({_MEMORY})"}
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_MOST_CORES, _MOST_BYTES = 1e6, 1e18


@dataclass(frozen=True)
class Samples:
    """A row for each step and a column for each workload. NaN is a missing sample."""

    workloads: list[str]
    start: float
    step: float
    used: Resources


@dataclass(frozen=True)
class UsageFile:
    samples: Samples
    columns: dict[str, CodedColumn]
    steps: Indices  # of each of the file's rows
    warnings: list[str]


def read_usage(path: Path) -> UsageFile:
    with within(str(path)):
        table = read_columns(path, _USAGE, required=("workload", "time"))
        names, times, warnings = _filled(table, "workload"), _filled(table, "time"), table.warnings
        cores, memory = _resources(table, "cpu_cores", "memory_bytes")
        seconds = read_times(times.distinct, plain_csv=table.plain_csv)[0][times.codes]
        start, step = float(seconds.min()), _usual_step(names.codes, seconds)
        shape = round((seconds.max() - start) / step) + 1, len(names.distinct.cells)
        if shape[0] > MAX_STEPS or shape[0] * shape[1] > MAX_CELLS:
            cause = f"{shape[1]:,} workloads over {shape[0]:,} steps of {step:g}s are too many"
            limits = f"the limits are {MAX_STEPS:,} steps, and {MAX_CELLS:,} for all workloads together"
            raise InputError("", cause, f"look for a stray time, or split the file ({limits})")

    steps = np.round((seconds - start) / step).astype(np.intp)
    cells = np.ravel_multi_index((steps, names.codes), shape)
    if shared := len(cells) - np.count_nonzero(np.bincount(cells)):
        warnings.append(f"{shared:,} rows share a step of {step:g}s with another; took mean CPU and highest memory")
    warnings += [f"no column is named {name}, so it is left out" for name in _USAGE if name not in table.columns]
    used = Resources(_means(cells, cores, shape), _peaks(cells, memory, shape))
    samples = Samples(names.distinct.cells, start, step, used)
    return UsageFile(samples, table.columns, steps, [f"{path}: {warning}" for warning in warnings])


def read_owners(path: Path, workloads: Sequence[str]) -> Resources:
    """The size that each workload's owner set, or NaN."""
    with within(str(path)):
        table = read_columns(path, _OWNERS, required=("workload",))
        names, sizes = _filled(table, "workload"), np.array(_resources(table, "owner_cpu_cores", "owner_memory_bytes"))
        by_name: dict[str, Floats] = {}
        for code, size in zip(names.codes, sizes.T, strict=True):
            if not np.array_equal(by_name.setdefault(names.distinct.cells[code], size), size, equal_nan=True):
                raise names.distinct.error(code, "has another size further down", "keep one row for each workload")
    return Resources(*np.array([by_name.get(name, np.full(2, np.nan)) for name in workloads]).T)


def rows_of(samples: Samples) -> tuple[dict[str, CodedColumn], Indices]:
    """The columns and steps of a file that would hold the samples."""
    workloads, steps = np.nonzero(~np.isnan(samples.used).all(axis=0).T)
    times = [f"{samples.start + index * samples.step:.0f}" for index in range(len(samples.used.cores))]
    columns = {"workload": CodedColumn(Column("", [], samples.workloads), workloads)}
    return columns | {"time": CodedColumn(Column("", [], times), steps)}, steps


def write_requests(path: Path, columns: dict[str, CodedColumn], steps: Indices, requests: dict[str, Floats]) -> None:
    """A row for each row of usage, with its workload and time as they were written. Raises OSError."""
    names, times = columns["workload"], columns["time"]
    cells = [np.array(each.distinct.cells, object)[each.codes] for each in (names, times)]
    for request in requests.values():
        amounts, codes = np.unique(request[steps, names.codes], return_inverse=True)
        cells.append(np.array([f"{amount:.15g}" for amount in amounts], object)[codes])
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["workload", "time", *requests])
        writer.writerows(zip(*cells, strict=True))


def _filled(table: NamedColumns, name: str) -> CodedColumn:
    column = table.columns[name].distinct
    if "" in column.cells:
        line = column.lines[column.cells.index("")]
        raise InputError(f"line {line}", f"it has no {name}", "fill it in or delete the row")
    return table.columns[name]


def _resources(table: NamedColumns, cpu: str, memory: str) -> Resources:
    if not {cpu, memory} & table.columns.keys():
        raise InputError("", f"no column is named {cpu} or {memory}", "name one so in the header")
    return Resources(_amounts(table, cpu, "", _MOST_CORES), _amounts(table, memory, "B", _MOST_BYTES))


def _amounts(table: NamedColumns, name: str, unit: str, most: float) -> Floats:
    """Each row's, or NaN. Kubernetes' 250m and 512Mi are read too."""
    if name not in table.columns:
        return np.full(len(table.columns["workload"].codes), np.nan)
    distinct, codes = table.columns[name]
    amounts = np.full(len(distinct.cells), np.nan)
    if given := [index for index, cell in enumerate(distinct.cells) if cell.lower() not in _MISSING]:
        column = Column(name, [distinct.lines[i] for i in given], [distinct.cells[i] for i in given])
        in_thousandths = [not unit and cell.endswith("m") and cell[:-1].isdecimal() for cell in column.cells]
        cells = [cell[:-1] if milli else cell for cell, milli in zip(column.cells, in_thousandths, strict=True)]
        numbers, found = read_quantities(column._replace(cells=cells), plain_csv=table.plain_csv)
        numbers /= np.where(in_thousandths, 1000, 1)
        if found not in ("", unit):
            raise column.error(0, f"is in {found}", "give CPU in cores and memory in bytes")
        if (wrong := (numbers < 0) | (numbers > most)).any():
            raise column.error(int(wrong.argmax()), f"is not between 0 and {most:g}", "correct it or empty the cell")
        amounts[given] = numbers
    return amounts[codes]


def _usual_step(workloads: Indices, seconds: Floats) -> float:
    """The median time between two samples of one workload, in whole seconds."""
    order = np.lexsort((seconds, workloads))
    gaps = np.diff(seconds[order])[np.diff(workloads[order]) == 0]
    if not gaps.any():
        raise InputError("", "no workload has samples at two times", "export a longer period")
    if (step := round(np.quantile(gaps[gaps > 0], 0.5, method="lower"))) > DAY:
        raise InputError("", "most samples are over a day apart", "check the times, or export a shorter step")
    return float(max(step, LEAST_STEP))


def _means(cells: Indices, values: Floats, shape: tuple[int, int]) -> Floats:
    known, size = ~np.isnan(values), shape[0] * shape[1]
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells[known], values[known], size) / np.bincount(cells[known], minlength=size)
    return means.reshape(shape)


def _peaks(cells: Indices, values: Floats, shape: tuple[int, int]) -> Floats:
    peaks = np.full(shape[0] * shape[1], np.nan)
    np.fmax.at(peaks, cells, values)
    return peaks.reshape(shape)
