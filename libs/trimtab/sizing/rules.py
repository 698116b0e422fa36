"""The cells of the guard table. Each gives a bound in millicores or None, or says whether a hold applies."""

import math
from typing import NamedTuple

from trimtab.capacity import throttling
from trimtab.capacity.cohort import carriers
from trimtab.sizing import constants
from trimtab.sizing.decision import Findings
from trimtab.sizing.failover import awaited
from trimtab.sizing.floors import default_floor, floor_at, room_between_stalls, room_for_bursts
from trimtab.sizing.laws import LAWS
from trimtab.sizing.observation import Observation
from trimtab.sizing.stalls import is_node_busy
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


def largest_decrease(it: Situation) -> float | None:
    # A preview shows where the size would end up. A paused pod's does not, or resuming would be a jump.
    if it.seen.container.is_preview and not it.seen.container.is_paused:
        return None
    decrease = constants.SPARSE_DECREASE if it.found.sparse else constants.LARGEST_DECREASE
    return math.floor(it.decided_from * (1 - decrease) + 1e-6)


def largest_growth(it: Situation) -> float:
    return max(constants.LARGEST_GROWTH * it.decided_from, it.decided_from + constants.LARGEST_SMALL_GROWTH)


def justified_growth(it: Situation) -> float | None:
    decision = it.state.decision
    return None if decision is None or math.isnan(decision.justified) else max(decision.justified, it.decided_from)


def measured_growth(it: Situation) -> float | None:
    """To a trend filter, a step and the draining of its backlog look like the start of a steep climb."""
    policy, usage = it.seen.policy, it.seen.usage
    if policy.has_latency or usage is None or not usage.is_from_agent:
        return None
    if _is_draining(it):
        return it.decided_from
    cohort = it.seen.cohort
    share = cohort.peers / min(cohort.peers, carriers(cohort, it.seen.container.domain))
    use = 1000 * max(it.state.use.cores, usage.cores) * share
    return max(constants.WATCHED_GROWTH * use / policy.utilisation, it.decided_from)


def _is_draining(it: Situation) -> bool:
    """If what it was given for its stall is too little, the next stall will say so."""
    return it.seen.container.is_guaranteed and it.state.kernel.is_draining(it.now, it.period)


def background_work(it: Situation) -> float | None:
    """Usage is its own evidence where requests do not account for it, as when there are none."""
    decision = it.state.decision
    if decision is None or not decision.background:
        return None
    work = 1000 * max(decision.background, decision.demand / it.seen.cohort.peers)
    least, most = constants.BACKGROUND_BAND
    if least * work <= it.current <= most * work:
        return it.current
    return min(constants.IDLE_MARGIN * work, largest_growth(it))


def is_learning(it: Situation) -> bool:
    return it.found.learning and LAWS[it.seen.policy.law].models_the_queue


def is_unproven(it: Situation) -> bool:
    """Under a quota short requests run at full speed, so latency alone makes a new pod look cheaper than it is."""
    if (decision := it.state.decision) is None:
        return False
    since, reading = it.seen.container.ready_since, decision.reading
    proving = reading.window if it.found.measured else max(reading.window, constants.USAGE_ARRIVES_PERIODS * it.period)
    return since is None or since.timestamp() > reading.time - proving


def is_throttled(it: Situation) -> bool:
    return it.state.decision is not None and it.state.decision.reading.throttled > throttling.NOTICEABLE


def is_unsettled(it: Situation) -> bool:
    return it.found.slow and not it.found.settled


def is_not_cpu_bound(it: Situation) -> bool:
    """Usage says so or, with no usage, growth has not helped."""
    if it.found.measured:
        return it.found.slow and it.found.settled and not it.found.cpu_bound
    return it.found.slow and justified_growth(it) == it.decided_from


def size_before_futile_growth(it: Situation) -> float | None:
    """Until usage arrives, a slow pod is grown on suspicion. What it was given in vain is taken back."""
    decision = it.state.decision
    if decision is None or not it.found.measured or not is_not_cpu_bound(it):
        return None
    work = 1000 * max(decision.demand / it.seen.cohort.peers + decision.reserve, it.state.use.cores)
    enough = max(it.state.size_on_target, it.state.template.cpu.request, constants.FUTILE_MARGIN * work)
    if it.decided_from <= constants.FUTILE_BEYOND * enough:
        return None
    return max(enough, (1 - constants.LARGEST_DECREASE) * it.decided_from)


def is_rebalancing(it: Situation) -> bool:
    """Until the balancer has caught up, fewer pods with the old share each look like less load."""
    return it.now - it.state.thinned_at < constants.REBALANCING_PERIODS * it.period and _would_shrink(it)


def can_wait_to_grow(it: Situation) -> bool:
    decision = it.state.decision
    return decision is not None and _can_wait(it) and abs(decision.millicores / it.current - 1) <= constants.TRIM


def can_wait_to_shrink(it: Situation) -> bool:
    """On a full node a neighbour may need the room."""
    return can_wait_to_grow(it) or (_can_wait(it) and not it.seen.crowded)


def _can_wait(it: Situation) -> bool:
    """Each resize costs every service some work, which would make the next samples later still."""
    return it.seen.hurried and it.urgency <= 1 and not it.seen.container.is_preview


def kept_peak(it: Situation) -> float | None:
    return it.seen.policy.kept_peak * it.state.workload.need.highest or None


def joining_size(it: Situation) -> float | None:
    """A pod with no samples of its own to go by takes its siblings' size."""
    if not it.state.is_joining:
        return None
    siblings = 0 if it.seen.container.is_preview else it.seen.cohort.millicores
    return max(it.seen.policy.warm_up_cpu, siblings) or None


def is_rolling(it: Situation) -> bool:
    return it.seen.cohort.rolling and not it.seen.container.is_preview and _would_shrink(it)


def is_crowded(it: Situation) -> bool:
    """On a full node the room given up is taken, the count rises to make up for it, and the pods shrink again."""
    return it.seen.crowded and it.seen.cohort.counted and not it.seen.container.is_preview and _would_shrink(it)


def _would_shrink(it: Situation) -> bool:
    return it.state.decision is not None and it.state.decision.millicores < it.current


def size_before_failover(it: Situation) -> float | None:
    """A pod that has come since, as in a rollout, gets what its forerunners had."""
    if (failover := awaited(it.state, it.now)) is None:
        return None
    ready_since = it.seen.container.ready_since
    return max(it.decided_from, failover.cpu if ready_since and ready_since > failover.since else 0)


def size_before_silence(it: Situation) -> float | None:
    lull = it.state.lull
    return min(lull.usual_size, it.current) if lull.is_silent(it.now, it.period) else None


def size_for_a_return(it: Situation) -> float | None:
    lull, decision = it.state.lull, it.state.decision
    if decision is None or it.found.slow or decision.millicores <= it.current or not lull.is_within_the_usual:
        return None
    return max(constants.RETURN_MARGIN * lull.usual_size, it.current)


def floor(it: Situation) -> float | None:
    """An explicit minimum takes its place, even a lower one."""
    if it.seen.policy.cpu.least:
        return None
    template = it.state.template.cpu.request
    return default_floor(template) if it.seen.container.is_guaranteed else min(constants.BURSTABLE_FLOOR_CPU, template)


def template_limit(it: Situation) -> float | None:
    """A node is paid for by requests, and it is limits that hurt."""
    return None if it.seen.container.is_guaranteed else it.state.template.cpu.limit


def bursts(it: Situation) -> float | None:
    state = it.state
    if _is_draining(it):
        return None
    if state.kernel.is_watched(it.now):
        spread = constants.WATCHED_BURST_SPREAD if it.seen.container.is_guaranteed else constants.BURST_SPREAD
        return room_between_stalls(state.use.cores, spread) or None
    return room_for_bursts(state.use.cores, state.template.cpu.limit, sees_throttling=state.sees_throttling) or None


def above_throttling(it: Situation) -> float | None:
    return floor_at(it.state.throttled, it.now, it.state.use.cores) if it.state.throttled else None


def relief(it: Situation) -> float | None:
    """Until the usage shows the new limit, that is kept."""
    pressure = it.state.pressure
    return max(pressure.wanted, it.seen.container.size.cpu.limit) if pressure else None


def limit_after_stall(it: Situation) -> float | None:
    return it.state.kernel.limit.amount if it.state.kernel.limit else None


def request_after_stall(it: Situation) -> float | None:
    return it.state.kernel.request.amount if it.state.kernel.request else None


def above_crowding(it: Situation) -> float | None:
    """A request is only a weight, which counts for nothing once the node has CPU to spare."""
    kernel = it.state.kernel
    if kernel.crowded and kernel.newest and kernel.is_watched(it.now) and is_node_busy(kernel.newest):
        return floor_at(kernel.crowded, it.now, it.state.use.cores)
    return None


def above_harm(it: Situation) -> float | None:
    state, holds = it.state, it.state.workload.holds
    floors = [floor_at(floor, it.now, state.use.cores) for floor in (holds.failed, holds.slowed) if floor]
    if it.now < state.restored_until:
        floors.append(state.restored)
    return max(floors, default=None)


def is_unhealthy(it: Situation) -> bool:
    container = it.seen.container
    if container.is_down:
        return bool(container.ended_at or container.lost_readiness_at)
    failed_at = container.probe_failed_at
    return failed_at is not None and it.now - failed_at.timestamp() < constants.PROBE_FAILURE_SECONDS
