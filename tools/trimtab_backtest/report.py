"""The report: one HTML file that loads nothing and runs nothing."""

from collections.abc import Iterable, Sequence
from html import escape

from trimtab_backtest import charts, summary
from trimtab_backtest.contest import Name, Result, best_of
from trimtab_backtest.demand import Demand
from trimtab_backtest.scenario import Scenario

_OVER_TIME: tuple[Name, ...] = ("hpa", "usage", "trimtab")
_SIGNALS = {"agent": "The node agent, at once", "prometheus": "Prometheus, half a minute late"}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
svg { width: 100%; height: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left }
pre { background: #f4f4f4; padding: 1rem; overflow-x: auto }
.shown { font-weight: 600 }
.verdict { font-size: 1.2rem } .warning { border-left: 4px solid #d55e00; padding-left: .8rem }
"""


def report(
    name: str, results: Sequence[Result], by_signals: Sequence[Result], demand: Demand, scenario: Scenario, price: float
) -> str:
    """`by_signals` has trimtab's run on each kind of signals."""
    shown = [best for policy in _OVER_TIME if (best := best_of(policy, results))] or results[:1]
    ours = best_of("trimtab", results)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>Backtest of {escape(name)}</title><style>{_STYLE}</style><h1>Backtest of {escape(name)}</h1>",
        f'<p class="verdict">{escape(summary.verdict(results))}</p><p>{escape(summary.setting(demand, scenario))}</p>',
        *(f'<p class="warning">{escape(warning)}</p>' for warning in demand.warnings),
        "<h2>Over time</h2>",
        _figure(charts.over_time(demand, shown, scenario.target), "Load, response time and cores over time"),
        "<h2>Cost against late requests</h2>",
        _figure(charts.cost_against_lateness(results), "Mean cores against late share, for each policy and setting"),
        f"<table>{_row('th', map(str.capitalize, summary.HEADERS))}",
        *(
            _row("td", row, bold=result in shown)
            for result, row in zip(results, summary.rows(results, demand, price), strict=True)
        ),
        f"</table><p>{summary.FOOTNOTE}",
        f"A month is {summary.HOURS_IN_A_MONTH} hours at {price:g} for a core and hour.</p>",
        *(_signals(by_signals, results) if by_signals else []),
        *([f"<h2>The SLA to apply</h2><pre>{escape(summary.agreement(scenario, ours))}</pre>"] if ours else []),
        "</html>\n",
    ]
    return "\n".join(parts)


def _signals(by_signals: Sequence[Result], results: Sequence[Result]) -> list[str]:
    peers = [result for result in results if result.entrant.policy != "trimtab"]
    return [
        "<h2>By where trimtab's signals come from</h2>",
        *(
            f"<h3>{_SIGNALS[ours.entrant.setting]}</h3><p>{escape(summary.verdict([ours, *peers]))}</p>"
            for ours in by_signals
        ),
    ]


def _figure(svg: str, label: str) -> str:
    return f'<div role="img" aria-label="{label}">{svg}</div>'


def _row(tag: str, cells: Iterable[str], *, bold: bool = False) -> str:
    opening = '<tr class="shown">' if bold else "<tr>"
    return f"{opening}{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
