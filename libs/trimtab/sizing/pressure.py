"""Whether a container's CPU limit holds it back, by the kernel's counters alone.

Usage at the limit hides the demand, so no law can size for it. The answer is a large step, and another look.
"""

import math
from typing import NamedTuple

from trimtab.capacity import throttling
from trimtab.messages.samples import Usage
from trimtab.sizing import constants
from trimtab.sizing.floors import default_floor
from trimtab.sizing.observation import Observation
from trimtab.sizing.timeline import Timeline


class Pressure(NamedTuple):
    limit: int  # under which it was held back
    wanted: int  # the limit to try next
    is_stall: bool  # its work hardly gets done


def pressure_on(seen: Observation, usage: Usage, limits: Timeline, template: int) -> Pressure | None:
    """It goes by the limits of the usage's own window, so that one spell of throttling is answered once."""
    end = usage.time.timestamp()
    mean, throttled = limits.mean(end - usage.window, end), usage.throttled or 0
    if not mean:
        return None
    used = 1000 * usage.cores / max(mean, constants.SMALLEST_QUOTA)
    is_at_limit = used >= max(constants.AT_LIMIT, (1 + seen.policy.utilisation) / 2)
    if not is_at_limit and (throttled < throttling.HEAVY or is_harmless(seen, used)):
        return None

    least = round(limits.least(end - usage.window, end))
    is_stall = is_at_limit or throttled >= constants.STALLED
    growth = constants.STALL_GROWTH if is_stall else constants.THROTTLED_GROWTH
    wanted = math.ceil(growth * (mean if is_at_limit else least))
    # Doubling a tiny limit once a window would take longer than its probes allow.
    if is_at_limit or least < default_floor(template):
        wanted = max(wanted, template)
    return Pressure(least, wanted, is_stall)


def is_harmless(seen: Observation, used: float) -> bool:
    """A request that takes more than one period's quota is throttled at any load. Its latency says if that matters."""
    sample = seen.sample
    if sample is None or not sample.throughput or sample.error_rate:
        return False
    return used < constants.MOSTLY_IDLE and (sample.percentile_time or sample.response_time) <= seen.policy.target
