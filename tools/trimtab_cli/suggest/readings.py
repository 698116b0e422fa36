"""From several looks at a workload's metrics to its usual response time, and whether it is overloaded. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median

from trimtab.api import duration
from trimtab.capacity import throttling
from trimtab.messages.samples import Sample, Usage

_AT_LIMIT = 0.85  # of the CPU limit
_FAILING = 0.05  # of requests
_CLIMB = 3  # times the first response time
_SLOW = 0.1  # seconds, under which a climb is noise


@dataclass(frozen=True)
class Reading:
    """One look at every pod. Each figure covers the window that its source keeps."""

    samples: Mapping[str, Sample] = field(default_factory=dict)
    usage: Mapping[str, Usage] = field(default_factory=dict)

    @property
    def rate(self) -> float:
        return sum(sample.throughput for sample in self.samples.values())

    @property
    def response_time(self) -> float:
        """The mean; 0 with no request."""
        busy = sum(sample.response_time * sample.throughput for sample in self.samples.values())
        return busy / self.rate if self.rate else 0


@dataclass(frozen=True)
class Load:
    rate: float = 0  # these two are medians of the readings that show no overload; 0 if too few do
    response_time: float = 0
    slowest: float = 0  # of those readings
    overload: str = ""  # its sign, if any reading shows one


def judge(readings: Sequence[Reading], limits: Mapping[str, int]) -> Load:
    """`limits` are the pods' CPU limits in millicores, or 0. An overload's response time says nothing of a target."""
    if backlog := _backlog(readings):
        return Load(overload=backlog)
    signs = [_sign_of_overload(reading, limits) for reading in readings]
    overload = next(filter(None, signs), "")
    calm = [reading for reading, sign in zip(readings, signs, strict=True) if not sign]
    measured = [reading for reading in calm if reading.rate]
    if 2 * len(calm) <= len(readings) or not measured:
        return Load(overload=overload)
    times = [reading.response_time for reading in measured]
    return Load(median(reading.rate for reading in measured), median(times), max(times), overload)


def _sign_of_overload(reading: Reading, limits: Mapping[str, int]) -> str:
    shares = [1000 * usage.cores / limits[pod] for pod, usage in reading.usage.items() if limits.get(pod)]
    if shares and fmean(shares) >= _AT_LIMIT:
        return f"it uses {fmean(shares):.0%} of its CPU limit"
    throttled = [usage.throttled for usage in reading.usage.values() if usage.throttled is not None]
    if throttled and fmean(throttled) >= throttling.HEAVY:
        return f"it is throttled in {fmean(throttled):.0%} of periods"
    errors = sum(sample.error_rate or 0 for sample in reading.samples.values())
    if reading.rate and errors / reading.rate >= _FAILING:
        return f"{errors / reading.rate:.0%} of its requests fail"
    return ""


def _backlog(readings: Sequence[Reading]) -> str:
    """A pool of workers can be full with its CPU idle. Then each request waits longer than the one before."""
    times = [reading.response_time for reading in readings if reading.rate]
    is_climbing = len(times) > 2 and all(earlier <= later for earlier, later in pairwise(times))
    if is_climbing and times[-1] >= max(_CLIMB * times[0], _SLOW):
        return f"its response time climbed from {duration.spell(times[0])} to {duration.spell(times[-1])}"
    return ""
