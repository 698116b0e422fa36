"""Targets other than a mean response time, put in the terms that the laws know."""

import math

from trimtab.messages.samples import Sample, Usage

_UNIT_OF_WORK = 0.001  # CPU seconds


def mean_target(target: float, percentile: float, sample: Sample) -> float:
    """The mean at which this percentile would just meet the target. The two targets are missed together.

    Waits in a queue are about exponential, so each millisecond more in the mean adds `stretch` to the percentile.
    """
    stretch = max(-math.log(1 - percentile / 100), 1)
    if not (sample.percentile_time and sample.response_time):
        return target / stretch
    if sample.percentile_time > target:
        return sample.response_time * target / sample.percentile_time
    return sample.response_time + (target - sample.percentile_time) / stretch


def sample_of(usage: Usage) -> Sample:
    """For a service with no latency metric: its usage, as a stream of small requests that are never late."""
    return Sample(usage.time, usage.window, response_time=0, throughput=usage.cores / _UNIT_OF_WORK)
