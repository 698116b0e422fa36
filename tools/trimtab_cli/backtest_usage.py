"""`trimtab backtest --usage`."""

import asyncio
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cyclopts import Parameter

from trimtab.api.duration import read_duration
from trimtab.errors import InputError
from trimtab.forecasting.series import DAY
from trimtab.sizing.slow import cpu, memory
from trimtab.sizing.slow.law import Resources, walk
from trimtab_backtest.sizing import peers
from trimtab_backtest.sizing.score import Score, default_warm_up, score
from trimtab_cli.output import Output, print_json, progress, stdout, table
from trimtab_cli.trace_source import DEFAULT, TraceSource, read_time
from trimtab_workload.usage_file import Samples, UsageFile, read_owners, read_usage, rows_of, write_requests

_PROMETHEUS = Path("prometheus")
_HEADERS = "POLICY", "WORKLOADS", "CPU/USED", "OVER", "MEMORY/USED", "EVENTS", "RESIZES"
_FOOTNOTE = """CPU/USED and MEMORY/USED are requests over use. OVER is the CPU work above the request.
EVENTS are memory crossing its request. They and RESIZES are per workload and day."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class UsageFlags:
    usage: Path | None = None
    """Size many workloads by their use: a CSV file of workload,time,cpu_cores,memory_bytes, or the word prometheus."""
    requests: Path | None = None
    """With --usage: write the request in force for each sample to this CSV file."""
    owners: Path | None = None
    """With --usage: a CSV file of the sizes that owners set. Otherwise a workloads.csv beside the usage."""
    warm_up: str | None = None
    """With --usage: the first part, which is not scored. Otherwise 14d of three weeks or more, or else up to 3d."""
    namespace: str | None = None
    """With --usage prometheus: read only this namespace."""


NO_USAGE = UsageFlags()


def backtest_usage(flags: UsageFlags, source: TraceSource, output: Output) -> None:
    if flags.usage is None:
        raise InputError("--usage", "it is missing, and --requests, --owners, --warm-up and --namespace need it")
    warm_up = read_duration("--warm-up", flags.warm_up, "0") if flags.warm_up is not None else None
    beside = flags.usage.parent / "workloads.csv"
    _check_destination(flags.requests, flags.usage, flags.owners or beside)
    file, owners, warnings = None, None, []
    if flags.usage == _PROMETHEUS:
        samples, owners = _from_prometheus(source, flags.namespace)
    elif source != DEFAULT or flags.namespace:
        raise InputError(str(flags.usage), "Prometheus's options are given too", "drop them, or use --usage prometheus")
    else:
        file = read_usage(flags.usage)
        samples, warnings = file.samples, file.warnings
    if flags.owners:
        owners = read_owners(flags.owners, samples.workloads)
        if np.isnan(owners).all():
            warnings.append(f"{flags.owners}: it has a size for none of the workloads")
    elif file and beside.is_file() and not beside.samefile(flags.usage):
        try:
            owners = read_owners(beside, samples.workloads)
        except InputError as error:  # nobody asked for this file
            warnings.append(f"left out the owners' sizes: {error}")
    for warning in warnings:
        progress(f"warning: {warning}")

    used, step = samples.used, samples.step
    steps = len(used.cores)
    first = math.floor((default_warm_up(steps * step) if warm_up is None else warm_up) / step)
    if first >= steps:
        raise InputError("--warm-up", f"it leaves none of the {steps * step / DAY:.3g} days to score", "shorten it")
    ours = Resources(*(each[:-1] for each in walk(used, samples.start, step)))
    if flags.requests:
        _write(flags.requests, samples, file, ours)
    scores = [score("trimtab", used, ours, step, first)]
    if owners is not None and not np.isnan(owners).all():
        sizes = Resources(*(np.broadcast_to(each, used.cores.shape) for each in owners))
        scores.append(score("owners", used, sizes, step, first))
    for name, peer in (("vpa", peers.vpa), ("krr", peers.krr)):
        scores.append(score(name, used, peer(used, step), step, first))

    count, days, scored = len(samples.workloads), steps * step / DAY, (steps - first) * step / DAY
    if output == "json":
        setting = {"workloads": count, "days": days, "scoredDays": scored, "stepSeconds": step}
        print_json(setting | {"runs": scores, "warnings": warnings})
    else:
        stdout.print(f"{count:,} workloads, {days:.3g} days in steps of {step:g}s, the last {scored:.3g} scored\n")
        stdout.print(table(_HEADERS, map(_row, scores)))
        stdout.print("", _FOOTNOTE, sep="\n", soft_wrap=True)


def _from_prometheus(source: TraceSource, namespace: str | None) -> tuple[Samples, Resources]:
    from trimtab_cli.usage_source import fetch_usage  # reading a file needs no client

    if source.query or source.column:
        raise InputError("--usage", "it makes its own queries", "leave out --query and --column")
    history = read_duration("--history", source.history or "28d")
    step = round(read_duration("--step", source.step or "5m", "1m", "1d"))
    until = read_time("--until", source.until) if source.until else None
    found = asyncio.run(fetch_usage(source.prometheus_url, source.metrics_config, namespace, history, step, until))
    return Samples(["/".join(each) for each in found.containers], found.start, step, found.used), found.requested


def _check_destination(path: Path | None, *inputs: Path) -> None:
    if path is None:
        return
    is_input = path.exists() and any(each.exists() and path.samefile(each) for each in inputs)
    if is_input or path.is_dir() or not path.parent.is_dir():
        raise InputError("--requests", f"{path} cannot be written", "name a new file in a folder that exists")


def _write(path: Path, samples: Samples, file: UsageFile | None, requests: Resources) -> None:
    """With no template, a workload starts at the least that the law gives."""
    amounts = {
        "cpu_cores": np.nan_to_num(requests.cores, nan=cpu.LEAST),
        "memory_bytes": np.nan_to_num(requests.memory, nan=memory.LEAST),
    }
    columns, steps = (file.columns, file.steps) if file else rows_of(samples)
    try:
        write_requests(path, columns, steps, {name: amounts[name] for name in amounts if not file or name in columns})
    except OSError as error:
        raise InputError("--requests", f"{path}: {error.strerror}") from error
    progress(f"Wrote {path}")


def _row(result: Score) -> list[str]:
    figures = (
        (result.cpu_requested_per_used, ".3f"),
        (result.cpu_over_share, ".2%"),
        (result.memory_requested_per_used, ".3f"),
        (result.memory_events_per_day, ".4f"),
        (result.resizes_per_day, ".1f"),
    )
    return [result.policy, str(result.workloads), *("-" if x is None else format(x, form) for x, form in figures)]
