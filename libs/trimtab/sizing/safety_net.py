"""Takes back a change that did harm, and leaves a floor so that it is not made again.

A container that is down or fails a probe gets its template's CPU whatever the cause; that is a guard. Here is decided
whether the fault was ours. It was if the container had less than its template and was short of CPU, or if it missed
its target soon after a shrink, under no more load. A crash with CPU to spare, a surge and a slow dependency were not.
"""

import math

from msgspec.structs import replace

from trimtab.api.workload_size import Rollback
from trimtab.capacity import throttling
from trimtab.messages.nodescales import Symptom
from trimtab.sizing import constants
from trimtab.sizing.floors import default_floor, raised, whole_second
from trimtab.sizing.harm import Incident
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState

_FATAL = (Symptom.RESTART, Symptom.LOST_READINESS, Symptom.FAILED_PROBE)


def judge(seen: Observation, state: PodState, now: float, period: float) -> Incident | None:
    """The harm that has just come to light, if any. Its floor is set on the workload."""
    failure = _new_failure(seen, state, now)
    if seen.container.is_preview or seen.container.is_pinned:  # its size is not ours
        state.suspected = None
        return None
    if failure and failure.symptom is Symptom.OOM_KILL:
        return _blame_memory(failure, state)
    if failure and state.suspected is None and failure.size.cpu.request < state.template.cpu.request:
        state.suspected = failure
    harm = _verdict(seen, state, now) or _slowdown(seen, state, now, period)
    if harm is None or now < state.restored_until:  # one fault shows in several ways
        return None
    _take_back(harm, state, now, period)
    return harm


def _new_failure(seen: Observation, state: PodState, now: float) -> Incident | None:
    container = seen.container
    times = {
        Symptom.OOM_KILL if container.was_oom_killed else Symptom.RESTART: container.ended_at,
        Symptom.LOST_READINESS: container.lost_readiness_at,
        Symptom.FAILED_PROBE: container.probe_failed_at,
    }
    since = max(state.failed_at, now - constants.VERDICT_SECONDS)
    new = [(symptom, time.timestamp()) for symptom, time in times.items() if time and time.timestamp() > since]
    if not new:
        return None
    state.failed_at = max(time for _, time in new)
    return Incident(*new[0], container.size)


def _verdict(seen: Observation, state: PodState, now: float) -> Incident | None:
    """Usage comes late, so a suspicion may have to wait for the measurement of its own moment."""
    if (suspected := state.suspected) is None:
        return None
    was_short = _was_short(suspected, seen, state)
    if was_short is None and now - suspected.at < constants.VERDICT_SECONDS:
        return None
    state.suspected = None
    return None if was_short is False else suspected


def _was_short(incident: Incident, seen: Observation, state: PodState) -> bool | None:
    """Whether it lacked CPU at the time. None if that is not known yet."""
    usage, request, is_guaranteed = seen.usage, incident.size.cpu.request, seen.container.is_guaranteed
    if is_guaranteed and request < default_floor(state.template.cpu.request):
        return True
    if usage is None:
        return None
    used = 1000 * usage.cores / max(request, 1)
    if incident.symptom is Symptom.RESTART:  # later usage is of its start, and no probe failed before it
        return state.pressure is not None or (not is_guaranteed and used >= 1)
    if not is_guaranteed:  # it relied on CPU that its node may not have had
        is_short = used >= 1
    elif usage.throttled is None:
        is_short = used >= constants.MOSTLY_IDLE
    else:
        is_short = usage.throttled > throttling.NOTICEABLE
    return True if is_short else False if usage.time.timestamp() >= incident.at else None


def _slowdown(seen: Observation, state: PodState, now: float, period: float) -> Incident | None:
    size, shrink, decision = seen.container.size, state.shrink, state.decision
    if shrink and now - shrink.at > constants.BLAME_PERIODS * period:
        shrink = None
    pressure = state.pressure
    if pressure and seen.container.is_guaranteed and size.cpu.limit <= pressure.limit:
        is_same_load = shrink is not None and state.use.cores <= constants.SAME_LOAD * shrink.use
        if (pressure.is_stall and is_same_load) or pressure.limit < default_floor(state.template.cpu.request):
            return Incident(Symptom.STALL, now, size)
    if shrink is None or decision is None or decision.reading.outdated:
        return None
    found = decision.found
    wants_cpu = found.slow and found.measured and found.cpu_bound and decision.millicores > seen.container.cpu
    is_same_load = decision.arrivals <= constants.SAME_LOAD * shrink.rate
    return Incident(Symptom.MISSED_TARGET, now, size) if wants_cpu and is_same_load else None


def _take_back(harm: Incident, state: PodState, now: float, period: float) -> None:
    harmful, template, holds = harm.size.cpu.request, state.template.cpu.request, state.workload.holds
    if harm.symptom in _FATAL or (harm.symptom is Symptom.STALL and harmful < default_floor(template)):
        # The load may have been gone when it was shrunk, so this floor holds at any load.
        restored = template
        floor = max(math.ceil(constants.FLOOR_AFTER_FAILURE * harmful), default_floor(template))
        holds = replace(holds, failed=raised(holds.failed, min(floor, template), now))
    else:
        restored = state.history.size_before(now - constants.BLAME_PERIODS * period, harmful)
        floor = min(math.ceil(constants.FLOOR_AFTER_SLOWDOWN * harmful), restored)
        holds = replace(holds, slowed=raised(holds.slowed, floor, now, state.use.cores))
    state.restored, state.restored_until = restored, now + constants.RESTORED_PERIODS * period
    state.shrink, state.workload.holds = None, replace(holds, rollback=_rollback(harm))


def _blame_memory(kill: Incident, state: PodState) -> Incident | None:
    """It is ours if we had lowered the limit. The workload's memory then does not go under its template's again."""
    if kill.size.memory.limit >= state.template.memory.limit:
        return None
    state.workload.holds = replace(state.workload.holds, rollback=_rollback(kill), oom_killed_at=whole_second(kill.at))
    return kill


def _rollback(harm: Incident) -> Rollback:
    return Rollback(harm.symptom.value, whole_second(harm.at), harm.size)
