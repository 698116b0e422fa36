"""`trimtab top`."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Annotated

from cyclopts import Parameter
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from trimtab.api import duration
from trimtab.api.meta import find_condition
from trimtab.errors import UnavailableError
from trimtab.messages.nodescales import GRANTED
from trimtab.runtime.cache import Cache
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.jobs import until_first
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.problems import Problems
from trimtab.runtime.reflector import reflect
from trimtab.runtime.telemetry import configure_logs
from trimtab_cli.connecting import connected
from trimtab_cli.finding.flags import ReadingFlags, bus_of
from trimtab_cli.output import Output, print_json, printable, progress, stdout, table
from trimtab_console.views.overview import KINDS, Standing, standings, totals_of

_HEADERS = ("NAMESPACE", "SLA", "LOAD", "OBSERVED", "TARGET", "PODS", "CORES", "TEMPLATES", "SHORT", "BINDING", "STATE")
_AROUND_THE_ROWS = 5  # lines
_WIDE = 110  # characters, with which all columns fit


async def top(
    *,
    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None,
    once: bool = False,
    output: Output = "table",
    flags: ReadingFlags = ReadingFlags(),
) -> None:
    """Show every SLA against its target, live. Those that miss it come first.

    Args:
        namespace: Only this namespace.
        once: Print the table once, as is done for JSON and wherever the output is not a terminal.
    """
    configure_logs("cli", "critical")  # the table itself says what is wrong
    cache, grants, problems = Cache(KINDS), NodeScalesCache(GRANTED), Problems()
    by_sla = GrantsBySla(grants)

    def look() -> list[Standing]:
        found = standings(cache, by_sla.entries)
        return [each for each in found if namespace in (None, each.namespace)]

    async def show() -> None:
        while not (cache.caught_up and grants.caught_up):
            if found := problems.current():
                raise UnavailableError(found[0])
            await asyncio.sleep(0.02)
        if output == "table" and stdout.is_terminal and not once:
            await _keep_showing(look, lambda: connection.problem or cache.stale_reason(KINDS))
        if stale_reason := cache.stale_reason(KINDS):
            progress(f"warning: {stale_reason}")
        rows = look()
        if output == "json":
            print_json({"totals": totals_of(rows), "agreements": rows})
        else:
            if not stdout.is_terminal:
                stdout.width = 1000  # so that no name is cut
            stdout.print(_picture(rows, len(rows)))

    async with bus_of(flags) as settings, connected(settings) as connection:
        await until_first(show(), reflect(connection, cache, problems), reflect(connection, grants, problems))


async def _keep_showing(look: Callable[[], list[Standing]], stale_reason: Callable[[], str]) -> None:
    with Live(console=stdout, screen=True, auto_refresh=False) as live:
        while True:
            banner = (
                Text(printable(f"Out of date: {problem}"), "bold yellow") if (problem := stale_reason()) else Text()
            )
            live.update(Group(_picture(look(), stdout.height - _AROUND_THE_ROWS), banner), refresh=True)
            await asyncio.sleep(1)


def _picture(rows: Sequence[Standing], most: int) -> RenderableType:
    if not rows:
        return Text("There is no SLA here. `trimtab suggest` writes one for a running workload.")
    totals = totals_of(rows)
    summary = (
        f"{totals.missing} of {totals.agreements} SLAs miss their target. Their {totals.pods:,} pods hold "
        f"{totals.cores:,.1f} cores, and their templates ask for {totals.template_cores:,.1f}.\n"
    )
    shown = [stdout.width >= _WIDE or header not in ("LOAD", "TEMPLATES", "STATE") for header in _HEADERS]
    grid = table([*compress(_HEADERS, shown)], ([*compress(_row(each), shown)] for each in rows[:most]))
    for column in grid.columns:
        column.no_wrap = True
    return Group(Text(summary), grid, *([Text(f"and {len(rows) - most:,} more", "dim")] if len(rows) > most else []))


def _row(of: Standing) -> list[str | Text]:
    def spelled(figure: float | None) -> str:
        return "-" if figure is None else duration.spell(figure) if of.measure == "latency" else f"{figure:.0%}"

    ready = find_condition(of.conditions, "Ready")
    return [
        *(of.namespace, of.name, f"{of.rate:,.0f}/s" if of.measure == "latency" else "-"),
        Text(spelled(of.observed), {True: "green", False: "bold red", None: "dim"}[of.met]),
        spelled(of.target),
        f"{of.pods}" if of.desired_replicas in (None, of.pods) else f"{of.pods} of {of.desired_replicas}",
        *(f"{of.cores:.2f}", f"{of.template_cores:.2f}", f"{of.shortfall:.2f}" if of.shortfall else "-"),
        *(of.binding or "-", ready.reason if ready else "-"),
    ]
