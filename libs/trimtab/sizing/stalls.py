"""What one reading of a node agent's says that a container is short of, and how much to try next.

Waiting behind its own quota needs a higher limit. Waiting behind its neighbours needs a higher request, which is its
weight among them. Each answer is measured from the size that the reading was taken under, so a late one adds nothing.
"""

import math

from trimtab.capacity import throttling
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing import constants
from trimtab.sizing.floors import default_floor, room_between_stalls
from trimtab.sizing.observation import Observation
from trimtab.sizing.pressure import Pressure, is_harmless


def is_moment(usage: Usage, period: float) -> bool:
    """Whether it is of the one second in which a stall began, and not of a period."""
    return usage.is_from_agent and usage.window < constants.MOMENT * period


def behind_quota(
    seen: Observation, usage: Usage, quota: int, template: int, period: float, *, goes_on: bool
) -> Pressure | None:
    """`quota` is the least that was enforced during the reading. A stall `goes_on` if it began under a lower one."""
    throttled, used = usage.throttled or 0, 1000 * usage.cores / quota
    waited = throttled if usage.throttled_time is None else usage.throttled_time
    hides_demand = throttled >= constants.STARVED and used >= constants.NEARLY_ALL
    if is_moment(usage, period):  # one costly request can fill a few periods, so only a busy second counts
        is_short = waited >= constants.LONG_WAIT and used >= constants.MOSTLY_IDLE
    else:
        is_short = waited >= constants.SHORT_WAIT and not is_harmless(seen, used)
    if not (hides_demand or (is_short and throttled >= throttling.HEAVY)):
        return None

    leap = constants.FURTHER_GROWTH if goes_on else constants.STALL_GROWTH
    growth = leap if hides_demand else constants.FLOOR_AFTER_THROTTLING
    wanted = max(math.ceil(growth * quota), room_between_stalls(usage.cores))
    if quota < default_floor(template):
        wanted = max(wanted, template)
    return Pressure(quota, wanted, is_stall=throttled >= constants.STALLED and not is_moment(usage, period))


def behind_neighbours(seen: Observation, usage: Usage, request: int, period: float) -> int | None:
    """The request to try next, if a busy node kept it waiting under this one."""
    used, sample = 1000 * usage.cores, seen.sample
    is_on_target = sample is not None and _meets(sample, seen.policy.target)
    is_of_that_time = sample is not None and (usage.time - sample.time).total_seconds() < period
    if is_on_target and is_of_that_time and not is_moment(usage, period):
        return None

    if (waited := waited_for_the_node(usage)) is None:
        # With no pressure files, all that shows is that it lives on CPU which a full node does not owe it.
        beyond = constants.UNSEEN_CROWDING_GROWTH if is_on_target else 1
        is_short = (usage.node_busy or 0) >= constants.FULL_NODE and used >= beyond * request
        gets_its_quota = (usage.throttled or 0) >= throttling.HEAVY
        return math.ceil(constants.UNSEEN_CROWDING_GROWTH * used) if is_short and not gets_its_quota else None
    if not is_node_busy(usage) or waited < (constants.STALLED if is_on_target else constants.CROWDED):
        return None
    # A request beyond what it would have used, had it never waited, buys it nothing.
    unhindered = max(used + 1000 * waited, used / max(1 - waited, 1e-3))
    wanted = math.ceil(min(constants.STALL_GROWTH * max(request, used), unhindered))
    return wanted if wanted > (1 + constants.TRIM) * request else None


def waited_for_the_node(usage: Usage) -> float | None:
    """The share of time. The kernel's pressure counts the wait behind a quota too."""
    return None if usage.cpu_pressure is None else max(usage.cpu_pressure - (usage.throttled_time or 0), 0)


def is_node_busy(usage: Usage) -> bool:
    """On a node with idle CPUs, a container's threads wait only for one another."""
    return usage.node_busy is None or usage.node_busy >= constants.BUSY_NODE


def _meets(sample: Sample, target: float) -> bool:
    if not sample.throughput or sample.error_rate:
        return False
    return (sample.percentile_time or sample.response_time) <= target
