"""Memory follows its peak. Too little of it kills, so it grows at once and shrinks only on a day's evidence."""

import math
from datetime import datetime

from trimtab.api.size import UNBOUNDED, Amount
from trimtab.messages.samples import Usage
from trimtab.sizing.constants import OOM_FLOOR_SECONDS, RECENT_KILL_SECONDS, SAME_KILL_SECONDS, UNBOUNDED_MEMORY_GROWTH
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.state import PodState

MARGIN = 1.2  # over the peak
_NEARLY_FULL = 0.9  # of the request
_WASTEFUL = 1.5  # times the peak
_AFTER_A_KILL = 1.5  # times the limit, since the peak that killed was never measured
_MI = 2**20
_LEAST_RESCUE = 100 * _MI


def note_memory(container: ContainerFacts, usage: Usage | None, state: PodState, now: datetime, period: float) -> None:
    kernel = state.kernel_memory
    kernel.note(container, usage, now.timestamp(), period)
    if usage and (needed := kernel.needed(container, usage)):
        state.working_set.note(now.timestamp(), needed)
        state.workload.working_set.note(now.timestamp(), needed)
    killed_at = container.ended_at if container.was_oom_killed else None
    if killed_at and killed_at != state.oom_killed_at:
        is_recent = (now - killed_at).total_seconds() < RECENT_KILL_SECONDS
        is_answered = abs(killed_at.timestamp() - kernel.killed_at) < SAME_KILL_SECONDS
        state.oom_killed_at = killed_at
        state.oom_limit = container.size.memory.limit if is_recent and not is_answered else 0
    if now.timestamp() - kernel.killed_at < RECENT_KILL_SECONDS:  # a worker can die while its container lives on
        state.oom_limit = max(state.oom_limit, kernel.killed_under)


def wanted_memory(seen: Observation, state: PodState, time: float) -> Amount:
    policy, now, template = seen.policy, seen.container.size.memory, state.template.memory
    if policy.memory_policy == "Fixed":
        return now
    # A pod grows by its own peak, so that one leak enlarges one pod. It shrinks only as far as all would fit.
    request, of_all = (
        memory_for(now, state.working_set.highest, killed_at=state.oom_limit).request,
        state.workload.working_set,
    )
    if policy.memory_policy == "GrowAndShrink" and seen.is_loaded and of_all.complete:
        request = min(request, memory_for(now, of_all.highest, killed_at=state.oom_limit, may_shrink=True).request)
    if ahead := state.kernel_memory.ahead:
        request = max(request, _whole(MARGIN * ahead.amount))
    if state.is_joining and now.request:
        request = max(request, seen.cohort.memory)
    killed_at = state.workload.holds.oom_killed_at
    if killed_at and time - killed_at.timestamp() < OOM_FLOOR_SECONDS:
        request = max(request, template.request)
    if policy.memory.most == UNBOUNDED:
        # Until its first size has loaded, the present one stands in for it, and a cap on that would rise with it.
        known = template if state.first_size else seen.container.template.memory
        request = min(request, max(now.request, UNBOUNDED_MEMORY_GROWTH * max(known.request, known.limit)))
    return Amount(request, now.limit and max(now.limit, request))


def memory_for(now: Amount, peak: float, *, killed_at: int = 0, may_shrink: bool = False) -> Amount:
    """`killed_at` is the limit under which the container was lately killed for want of memory, or 0."""
    request = now.request
    if request and peak and (peak > _NEARLY_FULL * request or (may_shrink and request > _WASTEFUL * peak)):
        request = _whole(MARGIN * peak)
    rescue = killed_at and _whole(max(_AFTER_A_KILL * killed_at, killed_at + _LEAST_RESCUE))
    request = max(request, rescue)
    return Amount(request, now.limit and max(now.limit, request))


def _whole(amount: float) -> int:
    return math.ceil(amount / _MI) * _MI
