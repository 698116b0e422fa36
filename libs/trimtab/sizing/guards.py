"""Every rule that stands between a law's wish and a container's CPU request, in one ordered table.

A row gives a reason, a least and a most. A later row overrides an earlier one, and the last row whose bound the size
has reached is the size's reason. So a size and its reason cannot disagree.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from trimtab.messages.nodescales import Binding
from trimtab.sizing import constants
from trimtab.sizing.decision import Findings
from trimtab.sizing.laws import LAWS
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState


class Situation(NamedTuple):
    seen: Observation
    state: PodState
    now: float
    period: float
    current: int  # the request in force
    urgency: float
    found: Findings  # all false with no decision
    decided_from: int  # the request in force when the law decided; a sample may stand for several periods


Bound = Callable[[Situation], float | None]  # None where the rule does not apply


class Guard(NamedTuple):
    reason: Binding | None  # None for a rule that only sets the pace at which the law has its way
    least: Bound | None = None
    most: Bound | None = None


def _hold(applies: Callable[[Situation], object]) -> Bound:
    """No shrinking on the strength of this sample."""
    return lambda it: it.decided_from if applies(it) else None


def _keep(applies: Callable[[Situation], object]) -> Bound:
    """No shrinking under what it has now."""
    return lambda it: it.current if applies(it) else None


def _largest_decrease(it: Situation) -> float | None:
    # A preview shows where the size would end up. A paused pod's does not, or resuming would be a jump.
    if it.seen.container.is_preview and not it.seen.container.is_paused:
        return None
    decrease = constants.SPARSE_DECREASE if it.found.sparse else constants.LARGEST_DECREASE
    return math.floor(it.decided_from * (1 - decrease) + 1e-6)


def _largest_growth(it: Situation) -> float:
    return max(constants.LARGEST_GROWTH * it.decided_from, it.decided_from + constants.LARGEST_SMALL_GROWTH)


def _justified_growth(it: Situation) -> float | None:
    decision = it.state.decision
    return None if decision is None or math.isnan(decision.justified) else max(decision.justified, it.decided_from)


def _idle_usage(it: Situation) -> float | None:
    decision = it.state.decision
    if decision is None or not it.found.idle or math.isnan(decision.reading.usage):
        return None
    return min(1000 * constants.IDLE_MARGIN * decision.reading.usage, it.decided_from)


def _is_learning(it: Situation) -> bool:
    return it.found.learning and LAWS[it.seen.policy.law].models_the_queue


def _is_unproven(it: Situation) -> bool:
    """Under a quota short requests run at full speed, so latency alone makes a new pod look cheaper than it is."""
    if (decision := it.state.decision) is None:
        return False
    since, reading = it.seen.container.ready_since, decision.reading
    proving = reading.window if it.found.measured else max(reading.window, constants.USAGE_ARRIVES_PERIODS * it.period)
    return since is None or since.timestamp() > reading.time - proving


def _is_throttled(it: Situation) -> bool:
    return it.state.decision is not None and it.state.decision.reading.throttled > constants.THROTTLED_HOLD


def _is_unsettled(it: Situation) -> bool:
    return it.found.slow and not it.found.settled


def _is_not_cpu_bound(it: Situation) -> bool:
    """Usage says so or, with no usage, growth has not helped."""
    if it.found.measured:
        return it.found.slow and it.found.settled and not it.found.cpu_bound
    return it.found.slow and _justified_growth(it) == it.decided_from


def _is_rebalancing(it: Situation) -> bool:
    """Until the balancer has caught up, fewer pods with the old share each look like less load."""
    return it.now - it.state.thinned_at < constants.REBALANCING_PERIODS * it.period


def _can_wait(it: Situation, *, shrinking: bool) -> bool:
    """Each resize costs every service some work, which would make the next samples later still."""
    decision = it.state.decision
    if not it.seen.hurried or decision is None or it.seen.container.is_preview or it.urgency > 1:
        return False
    is_trim = abs(decision.millicores / it.current - 1) <= constants.TRIM
    return is_trim or (shrinking and not it.seen.crowded)  # on a full node a neighbour may need the room


def _kept_peak(it: Situation) -> float | None:
    kept = math.ceil(1000 * it.seen.policy.kept_peak * it.state.need.highest)
    return min(kept, it.current) if kept else None


def _joining_size(it: Situation) -> float | None:
    """A pod with no samples of its own to go by takes its siblings' size."""
    if not it.state.is_joining:
        return None
    siblings = 0 if it.seen.container.is_preview else it.seen.cohort.millicores
    return max(it.seen.policy.warm_up_cpu, siblings) or None


def _is_rolling(it: Situation) -> bool:
    return it.seen.cohort.rolling and not it.seen.container.is_preview and _would_shrink(it)


def _is_crowded(it: Situation) -> bool:
    """On a full node the room given up is taken, the count rises to make up for it, and the pods shrink again."""
    return it.seen.crowded and it.seen.cohort.counted and not it.seen.container.is_preview and _would_shrink(it)


def _would_shrink(it: Situation) -> bool:
    return it.state.decision is not None and it.state.decision.millicores < it.current


GUARDS = (
    Guard(None, least=_largest_decrease, most=_largest_growth),
    Guard(None, least=_idle_usage, most=_justified_growth),
    Guard(None, least=_hold(lambda it: it.found.slow)),
    Guard(
        None,
        least=_keep(lambda it: _can_wait(it, shrinking=True)),
        most=_keep(lambda it: _can_wait(it, shrinking=False)),
    ),
    # Too little is known to shrink.
    Guard(Binding.OPEN_REQUESTS, least=_hold(lambda it: it.found.unfinished)),
    Guard(Binding.LEARNING, least=_hold(_is_learning)),
    Guard(Binding.REBALANCING, least=_keep(lambda it: _is_rebalancing(it) and _would_shrink(it))),
    Guard(Binding.CROWDED, least=_keep(_is_crowded)),
    Guard(Binding.ROLLOUT, least=_keep(_is_rolling)),
    Guard(Binding.RECENT_PEAK, least=_kept_peak),
    Guard(Binding.SUDDEN_DROP, least=_hold(lambda it: it.found.failed_over)),
    Guard(Binding.STARTING, least=_hold(_is_unproven)),
    Guard(Binding.STARTING, least=_joining_size),
    Guard(Binding.THROTTLED, least=_hold(_is_throttled)),
    # It misses its target, and more CPU is not known to help.
    Guard(Binding.RESIZING, least=_hold(_is_unsettled)),
    Guard(Binding.NOT_CPU_BOUND, least=_hold(_is_not_cpu_bound)),
    Guard(
        Binding.ERRORS,
        least=_hold(lambda it: it.found.failing),
        most=_hold(lambda it: it.found.failing and not it.found.saturated),
    ),
    Guard(Binding.THREAD_BOUND, most=lambda it: it.state.threads.usable),
    Guard(None, least=lambda _: constants.SMALLEST_CPU),
)


def guarded(millicores: float, reason: Binding, situation: Situation) -> tuple[int, Binding]:
    """The wish within every guard, and the reason that bound it."""
    for guard in GUARDS:
        if guard.least and (least := guard.least(situation)) is not None and millicores <= least:
            millicores, reason = least, guard.reason or reason
        if guard.most and (most := guard.most(situation)) is not None and millicores >= most:
            millicores, reason = most, guard.reason or reason
    return math.ceil(millicores), reason
