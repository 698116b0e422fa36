"""Every rule that stands between a law's wish and a container's CPU, in one ordered table.

A row gives a reason, a least and a most. A later row overrides an earlier one, and the last row whose bound the size
has reached is the size's reason. So a size and its reason cannot disagree.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from trimtab.messages.nodescales import Binding
from trimtab.sizing import rules
from trimtab.sizing.constants import SMALLEST_CPU
from trimtab.sizing.rules import Situation

Bound = Callable[[Situation], float | None]  # None where the rule does not apply
Test = Callable[[Situation], object]


class Guard(NamedTuple):
    reason: Binding | None  # None for a rule that only sets the pace at which the law has its way
    least: Bound | None = None
    most: Bound | None = None
    least_limit: Bound | None = None  # it bounds the request only where the two have to be equal
    is_firm: bool = False  # its least holds on a full node too
    is_for_the_limit: bool = False  # it is the reason while it raises the limit, whatever decides the request


class GuardedSize(NamedTuple):
    request: int
    reason: Binding
    least_limit: int
    floor: int


def _hold(applies: Test) -> Bound:
    """No change on the strength of this sample."""
    return lambda it: it.decided_from if applies(it) else None


def _keep(applies: Test) -> Bound:
    """No change from what it has now."""
    return lambda it: it.current if applies(it) else None


def _template(applies: Test) -> Bound:
    """What its owner would have given it, or more if it has more."""
    return lambda it: max(it.state.template.cpu.request, it.current) if applies(it) else None


GUARDS = (
    # Pace.
    Guard(None, least=rules.largest_decrease, most=rules.largest_growth),
    Guard(None, least=_hold(lambda it: it.found.slow), most=rules.justified_growth),
    Guard(None, most=rules.measured_growth),
    Guard(None, least=_keep(rules.can_wait_to_shrink), most=_keep(rules.can_wait_to_grow)),
    Guard(Binding.ERRORS, most=_hold(lambda it: it.found.failing and not it.found.saturated)),
    Guard(Binding.LULL, least=rules.size_before_silence, most=rules.size_for_a_return),
    # What it needs whatever its requests say.
    Guard(Binding.BACKGROUND, least=rules.background_work),
    Guard(Binding.FLOOR, least=rules.floor, least_limit=rules.template_limit, is_firm=True),
    Guard(Binding.BURSTS, least_limit=rules.bursts),
    Guard(Binding.RECENT_PEAK, least=rules.kept_peak),
    # Too little is known to shrink.
    Guard(Binding.OPEN_REQUESTS, least=_hold(lambda it: it.found.unfinished)),
    Guard(Binding.REBALANCING, least=_keep(rules.is_rebalancing)),
    Guard(Binding.CROWDED, least=_keep(rules.is_crowded)),
    Guard(Binding.ROLLOUT, least=_keep(rules.is_rolling)),
    Guard(Binding.LEARNING, least=_hold(rules.is_learning)),
    Guard(Binding.LEARNING, least=_keep(lambda it: not it.seen.is_loaded)),
    Guard(Binding.SUDDEN_DROP, least=rules.size_before_failover),
    Guard(Binding.STARTING, least=_hold(rules.is_unproven)),
    Guard(Binding.STARTING, least=rules.joining_size),
    Guard(Binding.THROTTLED, least=_hold(rules.is_throttled), least_limit=rules.above_throttling),
    Guard(Binding.NODE_BUSY, least=rules.above_crowding),
    # It misses its target, and more CPU is not known to help.
    Guard(Binding.RESIZING, least=_hold(rules.is_unsettled)),
    Guard(Binding.NOT_CPU_BOUND, least=_hold(rules.is_not_cpu_bound), most=rules.size_before_futile_growth),
    Guard(Binding.ERRORS, least=_hold(lambda it: it.found.failing)),
    # It is in trouble.
    Guard(Binding.THROTTLED, least=_keep(lambda it: it.state.pressure), least_limit=rules.relief),
    Guard(Binding.THROTTLED, least_limit=rules.limit_after_stall, is_for_the_limit=True),
    Guard(Binding.NODE_BUSY, least=rules.request_after_stall),
    Guard(Binding.THREAD_BOUND, most=lambda it: it.state.threads.usable),
    Guard(Binding.STARTING, least=_template(lambda it: it.seen.container.is_down)),
    Guard(Binding.UNHEALTHY, least=_template(rules.is_unhealthy)),
    Guard(Binding.ROLLED_BACK, least=rules.above_harm, is_firm=True),
    Guard(None, least=lambda _: SMALLEST_CPU),
)


def guarded(millicores: float, reason: Binding, situation: Situation) -> GuardedSize:
    """The wish within every guard, and the reason that bound it."""
    least_limit = floor = 0.0
    is_guaranteed = situation.seen.container.is_guaranteed
    kept = 0 if situation.seen.is_loaded else situation.current  # a floor may be stored, which no most would override
    for guard in GUARDS:
        least = (guard.least and guard.least(situation)) or 0
        if guard.least_limit and (limit := guard.least_limit(situation)):
            least, least_limit = (max(least, limit), 0) if is_guaranteed else (least, max(least_limit, limit))
            if guard.is_for_the_limit and limit > situation.seen.container.size.cpu.limit:
                reason = guard.reason or reason
        if least and millicores <= least:
            millicores, reason = least, guard.reason or reason
        if guard.most and (most := guard.most(situation)) and millicores >= most:
            millicores, reason = max(most, kept), guard.reason or reason
        if guard.is_firm:
            floor = max(floor, least)
    return GuardedSize(math.ceil(millicores), reason, math.ceil(least_limit), math.ceil(floor))
