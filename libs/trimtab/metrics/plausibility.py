"""Refuses figures that no pod can have produced. A law would divide by them, and remember the result."""

from msgspec.structs import replace

from trimtab.messages.samples import Sample, Usage
from trimtab.metrics.source import MalformedError

_TINY = 1e-9
_MOST_SECONDS = 1e7  # four months
_MOST_REQUESTS = 1e9  # in a second, or at once
_MOST_CORES = 1e5
_MOST_BYTES = 2**50


def plausible_sample(sample: Sample) -> Sample:
    """A moving average of errors or of requests in flight decays without end, so there a tiny figure is zero."""
    _check("window", sample.window, _MOST_SECONDS)
    _check("request rate", sample.throughput, _MOST_REQUESTS)
    if not sample.throughput and 0 < sample.response_time < _TINY:
        sample = replace(sample, response_time=0.0)
    _check("response time", sample.response_time, _MOST_SECONDS)
    _check("percentile", sample.percentile_time, _MOST_SECONDS)
    errors = _faded("error rate", sample.error_rate, _MOST_REQUESTS)
    return replace(
        sample, error_rate=errors, in_flight=_faded("count of requests in flight", sample.in_flight, _MOST_REQUESTS)
    )


def plausible_usage(usage: Usage) -> Usage:
    _check("window", usage.window, _MOST_SECONDS)
    _check("working set", usage.memory, _MOST_BYTES)
    cores = _faded("CPU usage", usage.cores, _MOST_CORES) or 0.0
    return replace(usage, cores=cores, throttled=usage.throttled and min(usage.throttled, 1.0))


def plausible_kernel_usage(usage: Usage) -> Usage:
    if not (usage.window and usage.is_from_agent):
        raise MalformedError("its agent's figures are incomplete")
    _check("busiest second", usage.peak_cores, _MOST_CORES)
    _check("quota", usage.quota, _MOST_CORES)
    _check("time throttled", usage.throttled_time, _MOST_CORES)
    _check("memory", usage.memory_needed, _MOST_BYTES)
    _check("count of OOM kills", usage.oom_kills, _MOST_REQUESTS)
    for share in (usage.cpu_pressure, usage.memory_pressure, usage.node_busy):
        _check("pressure", share, 1)
    return plausible_usage(usage)


def _faded(name: str, figure: float | None, most: float) -> float | None:
    if figure is not None and 0 < figure < _TINY:
        return 0.0
    _check(name, figure, most)
    return figure


def _check(name: str, figure: float | None, most: float) -> None:
    if figure and not _TINY <= figure <= most:
        raise MalformedError(f"its {name} is too {'small' if figure < _TINY else 'large'} to be a measurement")
