"""Picks some metrics' lines from a page in Prometheus's text format or in OpenMetrics, piece by piece. No I/O.

A page is mostly about other things. One regular expression passes over those lines, so they cost no Python.
"""

import re
from collections.abc import Iterable, Iterator

from trimtab.metrics.source import MalformedError, OversizeError

_LONGEST_LINE = 64 * 1024

_VALUE = rb'[^"\\\n]*+(?:\\.[^"\\\n]*+)*+'
_OTHER_LABELS = rb'(?:(?!le\b)\w++[ \t]*+=[ \t]*+"' + _VALUE + rb'"[ \t]*+,?[ \t]*+)*+'
_EDGE = rb'(?:le[ \t]*+=[ \t]*+"([^"\n]*+)"[ \t]*+,?[ \t]*+)?'
_LABELS = rb"(?:\{[ \t]*+(" + _OTHER_LABELS + rb")" + _EDGE + rb"(" + _OTHER_LABELS + rb")\})?"
# A timestamp and an exemplar may follow the value.
_REST = rb"[ \t]*+" + _LABELS + rb"[ \t]*+([-+.\w]++)(?:[ \t]++[-+.\deE]++)?[ \t]*+(?:#[^\n]*+)?\r?(?=\n)"
_LABEL = re.compile(r'(\w+)[ \t]*=[ \t]*"(' + _VALUE.decode() + ')"')
_ESCAPE = re.compile(r"\\(.)")
_OPENING = re.compile(rb"\s*+(?:#|[A-Za-z_:][\w:]*+[ \t]*+(?:\{|[ \t]*+(?<=[ \t])[-+.\dNI]))")

Line = tuple[bytes, bytes, bytes, float]  # the metric's name, its labels but `le`, its `le` or nothing, and its value


class LinePicker:
    def __init__(self, names: Iterable[str]) -> None:
        wanted = "|".join(map(re.escape, names)).encode()
        # A wanted line that is malformed matches too, with no value.
        self._pattern = re.compile(rb"\n[ \t]*+(" + wanted + rb")(?![\w:])(?:" + _REST + rb")?")
        self._unfinished = b"\n"
        self._has_opened = False

    def feed(self, piece: bytes) -> Iterator[Line]:
        """The wanted lines that end in this piece. Raises MalformedError."""
        text = self._unfinished + piece
        end = text.rindex(b"\n")
        self._unfinished = text[end:]
        if len(self._unfinished) > _LONGEST_LINE:
            raise OversizeError(f"the page has a line longer than {_LONGEST_LINE // 1024} KiB")
        if not self._has_opened and text[:end].strip():
            if not _OPENING.match(text):
                raise MalformedError("the page is malformed: it is not in Prometheus's text format")
            self._has_opened = True
        for name, before, edge, after, value in self._pattern.findall(text, 0, end + 1):
            yield name, before + after, edge, number(value, name)


def number(text: bytes, metric: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        raise MalformedError(f"the page is malformed in a line of {metric.decode()}") from None


def labels_in(text: bytes) -> dict[str, str]:
    """Without those that are empty, which is the same as absent."""
    pairs = _LABEL.findall(text.decode(errors="replace"))
    return {name: _ESCAPE.sub(_unescaped, value) if "\\" in value else value for name, value in pairs if value}


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "\\": "\\", '"': '"'}.get(escape[1], escape[0])
