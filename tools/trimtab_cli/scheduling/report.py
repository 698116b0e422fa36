"""The parts that the answers share, for people."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from trimtab.messages.answers import Explanation, Reason
from trimtab.scheduling import Cluster
from trimtab_cli.output import print_json, printable, stdout, table

_ROWS = 60
_PARAGRAPHS = 12
_NAMES = 3
_SCORED_NODES = 5


def say(text: str) -> None:
    stdout.print(printable(text), soft_wrap=True)


def print_answer(answer: Any, cluster: Cluster) -> None:
    """As JSON, with what was not read or is doubtful in the input."""
    print_json(msgspec.to_builtins(answer) | {"warnings": cluster.warnings})


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], total: int = 0) -> str:
    rest = max(total, len(names)) - _NAMES
    return ", ".join(names[:_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns that are empty throughout are left out."""
    if not rows:
        return
    used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    grid = table([headers[index] for index in used], ([row[index] for index in used] for row in rows[:_ROWS]))
    for column in grid.columns:
        column.overflow = "fold"  # half a name is of no use
    stdout.print()
    stdout.print(grid)
    if len(rows) > _ROWS:
        say(f"and {len(rows) - _ROWS:,} more; --output json has all")


def print_grouped(title: str, messages: Iterable[tuple[str, str]]) -> None:
    """Pods that share a message share a paragraph."""
    groups: dict[str, list[str]] = {}
    for pod, message in messages:
        groups.setdefault(message, []).append(pod)
    for message, pods in sorted(groups.items(), key=lambda group: -len(group[1]))[:_PARAGRAPHS]:
        stdout.print()
        say(f"{title}: {some(pods)}")
        say(f"  {message}")
    if len(groups) > _PARAGRAPHS:
        say(f"and {len(groups) - _PARAGRAPHS:,} more messages; --output json has all")


def print_reasons(reasons: Sequence[Reason]) -> None:
    if reasons:
        stdout.print()
    for each in reasons:
        say(f"{each.count:>5}  {each.reason}: {some(each.nodes, each.count)}" if each.count else f"  {each.reason}")
        if each.detail:
            say(f"       {each.detail}")


def print_scores(explanation: Explanation, chosen: str | None) -> None:
    totals = explanation.totals
    if best := sorted(totals, key=lambda node: (-totals[node], node != chosen))[:_SCORED_NODES]:
        scores = explanation.scores
        rows = [[plugin, *(str(scores[node][plugin]) for node in best)] for plugin in scores[best[0]]]
        print_table(["SCORE", *map(printable, best)], [*rows, ["total", *(str(totals[node]) for node in best)]])
