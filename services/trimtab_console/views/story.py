"""One object's decisions, as the lines that `trimtab explain` prints."""

from collections.abc import Sequence
from datetime import datetime

from trimtab.messages.decisions import Decision
from trimtab.messages.narration import lines_of
from trimtab_console.views.view import View

_MOST_LINES = 200


class Line(View, frozen=True):
    decision: Decision
    others: int  # siblings for which the same was decided


class Story(View, frozen=True):
    headline: str
    lines: list[Line]  # newest first
    earlier: int  # lines that were left out


def told(headline: str, decisions: Sequence[Decision], since: datetime) -> Story:
    """The headline is where things stand, however long ago that was decided."""
    lines = [Line(*line) for line in lines_of(decisions) if line.time >= since]
    return Story(headline, lines[:_MOST_LINES], max(len(lines) - _MOST_LINES, 0))
