"""`trimtab backtest`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, get_args

from cyclopts import Parameter

from trimtab.api import duration as durations
from trimtab.api import quantity
from trimtab.api.duration import read_duration
from trimtab.api.sla import Survive
from trimtab.errors import InputError
from trimtab.forecasting.series import HOUR
from trimtab_backtest import summary
from trimtab_backtest.contest import Name, Result, best_of, entrants, result_of
from trimtab_backtest.demand import Demand, demand_of
from trimtab_backtest.scenario import STEP, Mishap, Scenario, Signals
from trimtab_cli.backtest_usage import NO_USAGE, UsageFlags, backtest_usage
from trimtab_cli.output import Output, print_json, progress, stdout, table
from trimtab_cli.trace_source import DEFAULT, TraceSource, read_load


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Service:
    service_time: str = "20ms"
    """The CPU time of one request."""
    target: str = "200ms"
    """The mean response time to meet."""
    wait: str = "0"
    """The time for which each request waits on something else, such as a database."""
    start_up: str = "60s"
    """From a pod's creation until it serves."""
    metric_delay: str = "0"
    """How late every policy's metrics are."""
    signals: Signals | None = None
    """Where trimtab's signals come from. Otherwise it has a sidecar's latency, and metrics-server's usage."""
    pod_cpu: str = "1"
    """The CPU that a pod starts with."""
    max_cpu: str = "4"
    """The CPU that a pod may grow to."""
    survive: Survive = "Pod"
    """The loss that trimtab keeps enough replicas for."""
    mishap: tuple[Mishap, ...] = ()
    """A way in which the service differs from the model. It may be repeated."""
    seed: Annotated[int, Parameter(help="Of the arrivals.")] = 0


_REFERENCE = Service()


def backtest(
    csv: Path | None = None,
    /,
    *,
    source: TraceSource = DEFAULT,
    service: Service = _REFERENCE,
    duration: str = "48h",
    mean_rate: float = 1000,
    price: float = 0.04,
    policy: tuple[Name, ...] = (),
    report: Path | None = None,
    usage: UsageFlags = NO_USAGE,
    output: Output = "table",
) -> None:
    """Run a load through trimtab's own functions and through models of other autoscalers.

    Args:
        csv: A file of times and loads.
        duration: How much of the end of the load to run. What comes before is history.
        mean_rate: The requests per second that the load is scaled to, on average. 0 takes it as requests per second.
        price: Of one core for an hour.
        policy: Run only this one. It may be repeated.
        report: Write an HTML report to this file.
    """
    if usage != NO_USAGE:
        if usage.usage and (csv or policy or report or service != _REFERENCE):
            raise InputError("--usage", "the options of a load's backtest are given too", "run the two apart")
        backtest_usage(usage, source, output)
        return
    scenario, span = _scenario(service), read_duration("--duration", duration, "10m", "31d")
    for flag, value in (("--mean-rate", mean_rate), ("--price", price)):
        if not 0 <= value <= 1e9:
            raise InputError(flag, f"{value:g} is not between 0 and a billion")
    if report and (report.is_dir() or not report.parent.is_dir() or (csv and report.resolve() == csv.resolve())):
        raise InputError("--report", f"{report} cannot be written", "name a new file in a folder that exists")
    name, trace = csv.name if csv else source.query or "", read_load(csv, source)
    demand = demand_of(trace, str(csv or "--query"), scenario, span, mean_rate or None)
    for warning in demand.warnings:
        progress(f"warning: {warning}")
    demand = replace(demand, warnings=trace.warnings + demand.warnings)

    field, results = entrants(demand, scenario, policy), []
    for number, entrant in enumerate(field, 1):
        if number == 1 or entrant.policy != field[number - 2].policy:
            progress(f"Running {entrant.policy} ({number} of {len(field)} runs)")
        results.append(result_of(entrant, demand, scenario))

    if output == "json":
        print_json(_figures(results, demand, price))
    else:
        stdout.print(summary.setting(demand, scenario), "", sep="\n")
        stdout.print(table(summary.HEADERS, summary.rows(results, demand, price)))
        stdout.print(summary.FOOTNOTE, "", summary.verdict(results), sep="\n")
    if report:
        from trimtab_backtest.report import report as html  # matplotlib is slow to import

        by_signals = _by_signals(results, demand, scenario)
        try:
            report.write_text(html(name, results, by_signals, demand, scenario, price), "utf-8", "replace")
        except OSError as error:
            raise InputError("--report", f"{report}: {error.strerror}") from error
        progress(f"Wrote {report}")


def _by_signals(results: list[Result], demand: Demand, scenario: Scenario) -> list[Result]:
    """trimtab's run on each kind of signals, if it is among the policies."""
    if (ours := best_of("trimtab", results)) is None:
        return []

    def run_on(signals: Signals) -> Result:
        progress(f"Running trimtab on {signals} signals, for the report")
        other = replace(scenario, signals=signals)
        (entrant,) = entrants(demand, other, ["trimtab"])
        return result_of(entrant, demand, other)

    return [ours if signals == scenario.signals else run_on(signals) for signals in get_args(Signals)]


def _figures(results: list[Result], demand: Demand, price: float) -> dict[str, object]:
    runs = [
        {
            "policy": result.entrant.policy,
            "setting": result.entrant.setting,
            "default": result.entrant.default,
            "lateShare": result.run.late_share,
            "meanCores": result.mean_cores,
            "writes": result.run.writes,
            "monthlyCost": result.mean_cores * price * summary.HOURS_IN_A_MONTH,
        }
        for result in results
    ]
    hours = len(demand.rates) * STEP / HOUR
    return {"hours": hours, "workCores": float(demand.work.mean()), "runs": runs, "warnings": demand.warnings}


def _scenario(service: Service) -> Scenario:
    if service.seed < 0:
        raise InputError("--seed", f"{service.seed} is negative")
    scenario = Scenario(
        service_time=read_duration("--service-time", service.service_time, "1us", "1m"),
        target=read_duration("--target", service.target, "0.1ms", "1h"),
        wait=read_duration("--wait", service.wait, "0", "1h"),
        start_up=read_duration("--start-up", service.start_up, "0", "1h"),
        metric_delay=read_duration("--metric-delay", service.metric_delay, "0", "2m"),
        pod_cores=_cores("--pod-cpu", service.pod_cpu),
        max_cores=_cores("--max-cpu", service.max_cpu),
        survive=service.survive,
        mishaps=frozenset(service.mishap),
        seed=service.seed,
        signals=service.signals,
    )
    if {"quota-bursts", "bursting"} <= scenario.mishaps:
        raise InputError("--mishap", "quota-bursts needs a CPU limit, and bursting has none", "choose one of them")
    if scenario.pod_cores > scenario.max_cores:
        raise InputError("--pod-cpu", f"{service.pod_cpu} is above --max-cpu ({service.max_cpu})", "raise that too")
    if (unloaded := scenario.wait + scenario.service_time / min(scenario.max_cores, 1)) >= scenario.target:
        cause = f"{service.target} cannot be met, since a request takes {durations.spell(unloaded)} on an idle pod"
        raise InputError("--target", cause, "raise it, or lower --service-time or --wait")
    return scenario


def _cores(flag: str, text: str) -> float:
    try:
        cores = math.ceil(quantity.parse(text) * 1000) / 1000
    except ValueError as error:
        raise InputError(flag, str(error), "write it like 500m or 2") from error
    if not 0.01 <= cores <= 1000:
        raise InputError(flag, f"{text} is not between 10m and 1000 cores")
    return cores
