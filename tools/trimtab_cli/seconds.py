"""Flags that take a duration."""

from collections.abc import Sequence

from cyclopts import Token

from trimtab.api import duration


def as_seconds(_: type, tokens: Sequence[Token]) -> float:
    """A converter for flags that also take a plain number of seconds."""
    text = tokens[0].value
    return float(text) if text.replace(".", "", 1).isdecimal() else duration.seconds(text)
