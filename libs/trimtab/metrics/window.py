"""Finished requests over a rolling window, as a sidecar keeps them."""

import math
from collections import deque
from dataclasses import dataclass


@dataclass(slots=True)
class _Bucket:
    number: int
    count: float = 0
    errors: float = 0
    seconds: float = 0


class RollingWindow:
    def __init__(self, length: float, granularity: float) -> None:
        self._granularity = granularity
        self._span = max(round(length / granularity), 1)
        self._buckets: deque[_Bucket] = deque()
        self.length = self._span * granularity

    def record(self, now: float, seconds: float, *, count: float = 1, failed: bool = False) -> None:
        """Note `count` requests that finished now and took `seconds` each."""
        number = self._expire(now)
        if not self._buckets or self._buckets[-1].number != number:
            self._buckets.append(_Bucket(number))
        bucket = self._buckets[-1]
        bucket.count += count
        bucket.errors += count * failed
        bucket.seconds += count * seconds

    def report(self, now: float, in_flight: float) -> dict[str, float]:
        """KOSMOS's three keys, and our two."""
        self._expire(now)
        count = math.fsum(bucket.count for bucket in self._buckets)
        return {
            "response_time": 1000 * math.fsum(bucket.seconds for bucket in self._buckets) / count if count else 0.0,
            "request_count": count,
            "throughput": count / self.length,
            "error_count": math.fsum(bucket.errors for bucket in self._buckets),
            "in_flight": in_flight,
        }

    def _expire(self, now: float) -> int:
        number = math.floor(now / self._granularity + 1e-9)
        while self._buckets and self._buckets[0].number <= number - self._span:
            self._buckets.popleft()
        return number
