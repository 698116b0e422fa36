"""Requests that finished in some span of time, and their percentiles. No I/O."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import add

Edges = tuple[float, ...]  # in seconds and rising; the last is infinite


@dataclass(slots=True)
class Tally:
    count: float = 0
    seconds: float = 0
    errors: float = 0
    # Requests up to each edge. One histogram's series need not share their edges.
    buckets: dict[Edges, Sequence[float]] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.seconds += other.seconds
        self.errors += other.errors
        for edges, counts in other.buckets.items():
            self.add_buckets(edges, counts)

    def add_buckets(self, edges: Edges, counts: Iterable[float]) -> None:
        known = self.buckets.get(edges)
        self.buckets[edges] = array("d", map(add, known, counts) if known else counts)

    @property
    def mean(self) -> float:
        return self.seconds / self.count if self.count else 0.0

    def slower_than(self, seconds: float) -> float:
        """How many surely were: those in the buckets that lie wholly above."""
        return sum(counts[-1] - counts[bisect_left(edges, seconds)] for edges, counts in self.buckets.items())

    def quantile(self, share: float) -> float:
        """As Prometheus estimates it, with requests spread evenly in each bucket.

        Beyond the last edge Prometheus answers that edge, which would meet a target there however slow the pod is.
        """
        rank = share * sum(counts[-1] for counts in self.buckets.values())
        if not rank:
            return 0.0
        lower, below = 0.0, 0.0
        for upper in sorted({edge for edges in self.buckets for edge in edges if 0 <= edge < math.inf}):
            within = sum(_up_to(upper, edges, counts) for edges, counts in self.buckets.items())
            if within >= rank:
                return lower + (upper - lower) * (rank - below) / (within - below)
            lower, below = upper, within
        return max(1.01 * lower, self.mean)


def _up_to(seconds: float, edges: Edges, counts: Sequence[float]) -> float:
    at = bisect_left(edges, seconds)
    if edges[at] == seconds:
        return counts[at]
    lower, below = (edges[at - 1], counts[at - 1]) if at else (0, 0)
    return below + (counts[at] - below) * (seconds - lower) / (edges[at] - lower)
