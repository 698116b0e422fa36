"""How many pods of the template's size carry the load that resized pods carry now. CPU is in cores. No I/O."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from trimtab.api import duration
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.capacity.queueing import cpu_time

_BUSIEST = 0.8  # of a pod, now that nothing will grow it
_BUSIEST_IN_DOUBT = 0.5
_AT_EASE = 1 / 3  # under this share, few requests wait for another, so more pods would hardly be faster
_STALENESS = 0.15  # of the target: how far the latency moves before the SLA's status says so
_MOST_GROWTH = 4  # times the fewest pods that carry the load


def carries_with_ease(count: int, used: float, template: float) -> bool:
    """Whether the load needs no more pods than these, whatever the target."""
    return used <= _AT_EASE * count * template


def headcount(sla: ServiceLevelAgreement | None, sizes: Sequence[float], used: float, template: float) -> int | None:
    """None if no sensible number meets the target. `sizes` and `used` are the serving pods'."""

    def pods_at(utilisation: float) -> int:
        return max(math.ceil(used / (utilisation * template)), 1)

    if sla is None:
        return pods_at(_BUSIEST_IN_DOUBT)
    busiest = min(_BUSIEST, (sla.spec.metric.cpu_utilization or 100) / 100)
    if sla.spec.metric.response_time is None:
        return pods_at(busiest)
    observed, target = _latency(sla)
    if not 0 < observed <= target:  # a backlog tells nothing of what one request costs
        return pods_at(min(busiest, _BUSIEST_IN_DOUBT))

    # All of the latency is put down to CPU, which errs toward more pods.
    slowdown = cpu_time(np.array(sizes), np.array(used / len(sizes)), np.array(1.0)).mean()
    service = min(observed + _STALENESS * target, target) / slowdown
    counts = np.arange(pods_at(busiest), _MOST_GROWTH * pods_at(busiest) + 1)
    enough = counts[cpu_time(np.full(len(counts), template), used / counts, service) <= target]
    return int(enough[0]) if enough.size else None


def _latency(sla: ServiceLevelAgreement) -> tuple[float, float]:
    with suppress(ValueError):
        return duration.seconds(sla.status.observed), duration.seconds(sla.status.target)
    return 0, 0
