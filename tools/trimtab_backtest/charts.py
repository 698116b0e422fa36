"""The report's pictures, as SVG. No text of the user's is drawn."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import HOUR
from trimtab_backtest.contest import LATE_BUDGET, Result
from trimtab_backtest.demand import Demand
from trimtab_backtest.scenario import STEP

_COLOURS = {"trimtab": "#0072b2", "hpa": "#d55e00", "vpa": "#cc79a7", "kosmos": "#009e73", "usage": "#7f7f7f"}
_POINTS = 720  # on a line
_NEVER_LATE = 1e-6  # where a share of zero is drawn


def over_time(demand: Demand, shown: Sequence[Result], target: float) -> str:
    """Load, latency and cores. Latency is the worst of each stretch, so that thinning hides no miss."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    load, latency, cores = figure.subplots(3, sharex=True)
    hours = _hours(demand)
    load.plot(hours, _thinned(demand.rates), color="black", linewidth=1)
    for result in shown:
        worst = 1000 * _thinned(result.run.response_times, np.maximum)
        latency.plot(hours, worst, color=_COLOURS[result.entrant.policy], linewidth=1)
    latency.axhline(1000 * target, color="black", linestyle="--", linewidth=1, label="the target")
    load.set(ylabel="requests/s", ylim=0)
    latency.set(ylabel="response time, ms", yscale="log")
    _plain_numbers(latency.yaxis)
    _draw_cores(cores, demand, shown)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return _svg(figure)


def cores_over_time(demand: Demand, shown: Sequence[Result]) -> str:
    figure = Figure(figsize=(9, 3), layout="constrained")
    _draw_cores(figure.subplots(), demand, shown)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return _svg(figure)


def cost_against_lateness(results: Sequence[Result]) -> str:
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    axes = figure.subplots()
    for policy, colour in _COLOURS.items():
        if own := [result for result in results if result.entrant.policy == policy]:
            late = [100 * max(result.run.late_share, _NEVER_LATE) for result in own]
            style = "o-" if policy in ("hpa", "usage") else "*" if policy == "trimtab" else "s"
            size = 16 if policy == "trimtab" else 5
            axes.plot(late, [result.mean_cores for result in own], style, color=colour, markersize=size, label=policy)
            if policy in ("hpa", "usage"):
                for share, result in zip(late, own, strict=True):
                    point = share, result.mean_cores
                    axes.annotate(
                        result.entrant.setting, point, (4, 3), textcoords="offset points", color=colour, size=8
                    )
    axes.axvline(100 * LATE_BUDGET, color="black", linestyle="--", linewidth=1, label=f"{LATE_BUDGET:.1%} late")
    axes.set(xscale="log", yscale="log", xlabel="late requests, %", ylabel="mean cores")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}" if value > 200 * _NEVER_LATE else "0")
    _plain_numbers(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    return _svg(figure)


def _draw_cores(axes: Axes, demand: Demand, shown: Sequence[Result]) -> None:
    hours = _hours(demand)
    axes.fill_between(hours, _thinned(demand.work), color="#dddddd", label="the work itself")
    for result in shown:
        policy, setting = result.entrant.policy, result.entrant.setting
        name = policy if policy == "trimtab" else f"{policy}, {setting}"
        axes.plot(hours, _thinned(result.run.cores), color=_COLOURS[policy], linewidth=1, label=name)
    axes.set(ylabel="cores requested", xlabel="hours", xlim=(0, hours[-1]), ylim=0)


def _plain_numbers(logarithmic: Axis) -> None:
    logarithmic.set_major_formatter("{x:g}")
    logarithmic.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")


def _hours(demand: Demand) -> Floats:
    return _thinned(STEP * np.arange(len(demand.rates)) / HOUR)


def _thinned(series: Floats, combine: np.ufunc = np.add) -> Floats:
    starts = np.arange(0, len(series), max(len(series) // _POINTS, 1))
    combined: Floats = combine.reduceat(series, starts)
    return combined / np.diff(starts, append=len(series)) if combine is np.add else combined


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "trimtab"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
