"""Lines up one pod's measurements in time.

Samples and usage come from different sources, late, and over different windows, while the pod's size changes.
Dividing one by another is right only for the same stretch of time.
"""

from collections import deque
from math import nan

from trimtab.capacity.columns import Reading
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.timeline import KEPT_SECONDS, Span, Timeline, mean_of

_SLACK = 0.25  # of a usage's window, by which its edges may be off
_MATCHING = 1.5  # the most that the throughput may change when they are moved by that


class History:
    def __init__(self) -> None:
        self._sizes, self._shares = Timeline(), Timeline()
        self._served: deque[Span] = deque()  # successful requests per second
        self._in_flight: deque[tuple[float, float]] = deque()  # when, how many; back to the start of the last window
        self._now = self._costed_at = -float("inf")

    def note(self, now: float, cores: float, peers: int = 1, *, resized_at: float = 0, joined_at: float = 0) -> None:
        self._sizes.note(now, cores, resized_at)
        self._shares.note(now, 1 / peers, joined_at)
        self._now = now

    def read(self, sample: Sample, usage: Usage | None, *, even_outdated: bool = False) -> Reading[float] | None:
        """None if the sample was read before, or tells nothing about the present size."""
        end = sample.time.timestamp()
        if self._served and end <= self._served[-1].end:
            return None
        start = end - sample.window
        self._served.append(Span(start, end, max(sample.throughput - (sample.error_rate or 0), 0)))
        while self._served[0].end < end - KEPT_SECONDS:
            self._served.popleft()
        in_flight = nan if sample.in_flight is None else sample.in_flight
        piled_up = self._piled_up(start, end, in_flight)
        resized_at, size = self._sizes.last
        if end <= resized_at and not even_outdated:
            return None
        # Throttling under an earlier limit would be answered twice.
        recent = usage is not None and usage.time.timestamp() - usage.window / 2 >= resized_at
        return Reading(
            time=end,
            window=sample.window,
            size=size,
            mean_size=self._sizes.mean(start, end),
            response_time=sample.response_time,
            throughput=sample.throughput,
            error_rate=nan if sample.error_rate is None else sample.error_rate,
            in_flight=in_flight,
            usage=usage.cores if usage else nan,
            throttled=usage.throttled if usage and recent and usage.throttled is not None else nan,
            cost=self._cost(usage) if usage else nan,
            rough_cost=self._rough_cost(usage) if usage else nan,
            peers=1 / self._shares.mean(start, end),
            age=max(self._now - end, 0),
            outdated=end <= resized_at,
            piled_up=piled_up,
        )

    def size_during(self, usage: Usage) -> float:
        return self._sizes.mean(usage.time.timestamp() - usage.window, usage.time.timestamp())

    def size_before(self, since: float, millicores: int) -> int:
        """The millicores from which it was shrunk to these, if that was since this time."""
        earlier = (round(1000 * span.value) for span in self._sizes.spans(since, self._now))
        return next((size for size in earlier if size > millicores), millicores)

    def _piled_up(self, start: float, end: float, in_flight: float) -> float:
        counts = self._in_flight
        counts.append((end, in_flight))
        while len(counts) > 2 and counts[1][0] <= start:
            counts.popleft()
        if len(counts) <= 2:
            return nan
        (before, earlier), (after, later) = counts[0], counts[1]
        return in_flight - earlier - (later - earlier) * max(start - before, 0) / (after - before)

    def _served_since(self, start: float) -> list[Span]:
        spans = []
        for span in reversed(self._served):
            if span.end <= start:
                break
            spans.append(span)
        return spans[::-1]

    def _rough_cost(self, usage: Usage) -> float:
        """It serves only until a cost has been measured, and is never learned."""
        end = usage.time.timestamp()
        served = self._served_during(end - usage.window, end)
        return usage.cores / served if served > 0 and usage.cores > 0 else nan

    def _served_during(self, start: float, end: float) -> float:
        """A stretch from before the first sample is taken to belong to that sample."""
        spans = [span for span in self._served_since(start) if span.start < end]
        return mean_of(spans or [self._served[0] if self._served[0].start >= end else self._served[-1]], start, end)

    def _served_around(self, usage: Usage) -> tuple[float, float]:
        """The least and the most throughput that the usage may belong to. Neither source dates its window exactly."""
        end, slack = usage.time.timestamp(), _SLACK * usage.window
        rates = [self._served_during(end + shift - usage.window, end + shift) for shift in (-slack, 0, slack)]
        return min(rates), max(rates)

    def _cost(self, usage: Usage) -> float:
        """Usage over the throughput of the same stretch, once for each usage."""
        end = usage.time.timestamp()
        start, slack = end - usage.window, _SLACK * usage.window
        if end <= self._costed_at or end > self._served[-1].end + slack:
            return nan
        spans = [span for span in self._served_since(start + slack) if span.start < end - slack]
        if not spans or spans[0].start > start + slack:
            return nan
        self._costed_at = end
        least, most = self._served_around(usage)
        if most > _MATCHING * least:
            return nan
        served = mean_of(spans, start, end)
        # Samples that reach far outside the stretch speak for it only if traffic was steady.
        aligned = spans[-1].end - spans[0].start <= 1.7 * usage.window
        steady = len(spans) > 1 and all(abs(span.value - served) <= 0.1 * served for span in spans)
        return usage.cores / served if served > 0 and usage.cores > 0 and (aligned or steady) else nan
