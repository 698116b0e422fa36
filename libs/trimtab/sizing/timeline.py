"""Values over time, to be averaged over the window of a measurement."""

from collections import deque
from typing import NamedTuple

KEPT_SECONDS = 300  # longer than any window and its delay


class Span(NamedTuple):
    start: float
    end: float
    value: float


class Timeline:
    """A value that changes now and then, and is looked at once a period."""

    def __init__(self) -> None:
        self._values: deque[tuple[float, float]] = deque()  # since when, what
        self._looked_at = -float("inf")

    @property
    def last(self) -> tuple[float, float]:
        return self._values[-1]

    def note(self, now: float, value: float, since: float = 0) -> None:
        """A change with no date of its own is dated to the previous look, which a resize follows closely."""
        if not self._values or self._values[-1][1] != value:
            self._values.append((max(min(since, now), self._looked_at) if self._values else self._looked_at, value))
        while len(self._values) > 1 and self._values[1][0] < now - KEPT_SECONDS:
            self._values.popleft()
        self._looked_at = now

    def mean(self, start: float, end: float) -> float:
        since, value = self._values[-1]
        return value if since <= start < end else mean_of(self.spans(start, end), start, end)

    def least(self, start: float, end: float) -> float:
        return min(span.value for span in self.spans(start, end))

    def spans(self, start: float, end: float) -> list[Span]:
        """Those that reach into this stretch, the newest first. The first value stands for all time before it."""
        spans, until = [], float("inf")
        for since, value in reversed(self._values):
            if since < end:
                spans.append(Span(since, until, value))
            if since <= start:
                break
            until = since
        return spans or [Span(start, end, self._values[0][1])]


def mean_of(spans: list[Span], start: float, end: float) -> float:
    """Each span counts for as long as it lies in the stretch."""
    if len(spans) == 1:
        return spans[0].value
    total = weighted = 0.0
    for since, until, value in spans:
        if (weight := min(end, until) - max(start, since)) > 0:
            total, weighted = total + weight, weighted + weight * value
    return weighted / total if total else spans[-1].value
