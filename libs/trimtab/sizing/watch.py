"""Notes in a pod's state what holds whether or not there is a new sample."""

import math
from datetime import datetime

from trimtab.capacity import throttling
from trimtab.capacity.in_flight import without_held
from trimtab.messages.samples import Usage
from trimtab.sizing import constants
from trimtab.sizing.floors import raised
from trimtab.sizing.harm import Shrink
from trimtab.sizing.history import History
from trimtab.sizing.memory import note_memory
from trimtab.sizing.observation import Observation
from trimtab.sizing.pressure import pressure_on
from trimtab.sizing.reading import is_joining
from trimtab.sizing.state import PodState
from trimtab.sizing.template import template_for


def watch(seen: Observation, state: PodState, now: datetime, period: float) -> Observation:
    """Returns the observation without the connections that are only held open, and with a whole period's usage."""
    newest, usage = seen.usage, state.kernel.for_the_laws(seen.usage, period)
    if usage is not newest:
        seen = seen._replace(usage=usage)
    if seen.sample:
        sample, state.held_connections = without_held(state.held_connections, seen.sample, seen.policy.target)
        seen = seen._replace(sample=sample)
    joining = is_joining(seen, now, period, first_sight=state.is_new)
    if joining != state.is_joining:  # what a pod shows as it joins is no guide to the rest of its life
        state.history, state.learned, state.has_joined, state.is_joining = History(), None, True, joining
    state.is_new, state.template = False, template_for(seen, state, now.timestamp())
    _note_size(seen, state, now.timestamp())
    _note_usage(seen, newest, state, now.timestamp(), period)
    note_memory(seen.container, newest, state, now, period)
    return seen


def _note_size(seen: Observation, state: PodState, now: float) -> None:
    container, cohort = seen.container, seen.cohort
    if state.proposed <= container.cpu < state.cpu:  # less than we asked for is a bound's doing, or a full node's
        decision = state.decision
        rate = decision.demand / decision.cost / cohort.peers if decision and decision.cost else 0
        was_slow_before = decision is not None and decision.found.slow
        state.shrink = None if was_slow_before else Shrink(now, rate, state.use.cores)
    elif container.cpu > state.cpu:
        state.shrink = None
    if cohort.peers <= constants.THINNED * state.peers:
        state.thinned_at = now
    state.cpu, state.peers = container.cpu, cohort.peers
    state.limits.note(now, container.size.cpu.limit, container.resized_at)
    state.kernel.note_time(now, container.cpu)
    state.history.note(
        now, container.cpu / 1000, cohort.peers, resized_at=container.resized_at, joined_at=cohort.changed_at
    )


def _periods_of_use(usage: Usage, state: PodState, now: float, period: float) -> int:
    if not usage.is_from_agent:
        return constants.RECENT_USE_PERIODS
    return 0 if state.kernel.is_draining(now, period) else constants.WATCHED_USE_PERIODS


def _note_usage(seen: Observation, usage: Usage | None, state: PodState, now: float, period: float) -> None:
    container, is_whole_period = seen.container, usage is seen.usage
    if state.up_since is None or (container.ended_at and container.ended_at >= state.up_since):
        state.up_since = container.ready_since
    state.pressure = None
    # What a process burns as it starts says nothing of its load.
    if not usage or not state.up_since:
        return
    if (usage.time - state.up_since).total_seconds() < usage.window + seen.policy.warm_up:
        return
    if is_whole_period:
        state.use.note(now, usage.cores, _periods_of_use(usage, state, now, period) * period)
    state.sees_throttling |= usage.throttled is not None
    if usage.is_from_agent:
        state.kernel.note(seen, usage, state.template.cpu.limit, state.use.cores, period)
        state.pressure = state.kernel.pressure
    else:
        state.pressure = pressure_on(seen, usage, state.limits, state.template.cpu.limit)
    if state.pressure and is_whole_period and (usage.throttled or 0) >= throttling.HEAVY:
        floor = math.ceil(constants.FLOOR_AFTER_THROTTLING * state.pressure.limit)
        state.throttled = raised(state.throttled, floor, now, state.use.cores)
