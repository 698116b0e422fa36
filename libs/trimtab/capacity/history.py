"""Lines up one pod's measurements in time.

Samples and usage come from different sources, late, and over different windows, while the pod's size changes.
Dividing one by another is right only for the same stretch of time.
"""

from collections import deque
from math import nan
from typing import NamedTuple

from trimtab.capacity.columns import Reading
from trimtab.messages.samples import Sample, Usage

_KEPT_SECONDS = 300


class _Span(NamedTuple):
    start: float
    end: float
    value: float


class History:
    def __init__(self) -> None:
        self._sizes: deque[tuple[float, float]] = deque()  # since when, cores
        self._served: deque[_Span] = deque()  # successful requests per second
        self._looked_at = self._costed_at = -float("inf")

    def note_size(self, now: float, cores: float) -> None:
        """A change is dated to the previous look, since a resize follows its decision closely."""
        if not self._sizes or self._sizes[-1][1] != cores:
            self._sizes.append((self._looked_at, cores))
        while len(self._sizes) > 1 and self._sizes[1][0] < now - _KEPT_SECONDS:
            self._sizes.popleft()
        self._looked_at = now

    def read(self, sample: Sample, usage: Usage | None) -> Reading[float] | None:
        """None if the sample was read before, or tells nothing about the present size."""
        end = sample.time.timestamp()
        if self._served and end <= self._served[-1].end:
            return None
        start = end - sample.window
        self._served.append(_Span(start, end, max(sample.throughput - (sample.error_rate or 0), 0)))
        while self._served[0].end < end - _KEPT_SECONDS:
            self._served.popleft()
        resized_at, size = self._sizes[-1]
        if end <= resized_at:
            return None
        # Throttling under an earlier limit would be answered twice.
        recent = usage is not None and usage.time.timestamp() - usage.window / 2 >= resized_at
        return Reading(
            time=end,
            window=sample.window,
            size=size,
            mean_size=size if resized_at <= start else self._mean_size(start, end),
            response_time=sample.response_time,
            throughput=sample.throughput,
            error_rate=nan if sample.error_rate is None else sample.error_rate,
            in_flight=nan if sample.in_flight is None else sample.in_flight,
            usage=usage.cores if usage else nan,
            throttled=usage.throttled if usage and recent and usage.throttled is not None else nan,
            cost=self._cost(usage) if usage else nan,
            rough_cost=self._rough_cost(usage) if usage else nan,
        )

    def _mean_size(self, start: float, end: float) -> float:
        _, *ends = *(since for since, _ in self._sizes), end
        spans = [_Span(since, until, cores) for (since, cores), until in zip(self._sizes, ends, strict=True)]
        return _mean(spans, start, end)

    def _rough_cost(self, usage: Usage) -> float:
        """Usage from before the first sample is taken to belong to that sample."""
        end = usage.time.timestamp()
        spans = [span for span in self._served if span.start < end] or [self._served[0]]
        served = _mean(spans, end - usage.window, end)
        return usage.cores / served if served > 0 and usage.cores > 0 else nan

    def _cost(self, usage: Usage) -> float:
        """Usage over the throughput of the same stretch, once for each usage."""
        end = usage.time.timestamp()
        start, slack = end - usage.window, usage.window / 4
        if end <= self._costed_at or end > self._served[-1].end + slack:
            return nan
        spans = [span for span in self._served if span.end > start + slack and span.start < end - slack]
        if not spans or spans[0].start > start + slack:
            return nan
        self._costed_at = end
        served = _mean(spans, start, end)
        # Samples that reach far outside the stretch speak for it only if traffic was steady.
        aligned = spans[-1].end - spans[0].start <= 1.7 * usage.window
        steady = len(spans) > 1 and all(abs(span.value - served) <= 0.1 * served for span in spans)
        return usage.cores / served if served > 0 and usage.cores > 0 and (aligned or steady) else nan


def _mean(spans: list[_Span], start: float, end: float) -> float:
    weights = [max(min(span.end, end) - max(span.start, start), 0) for span in spans]
    total = sum(weights)
    return sum(w * span.value for w, span in zip(weights, spans, strict=True)) / total if total else spans[-1].value
