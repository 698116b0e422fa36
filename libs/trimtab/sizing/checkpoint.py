"""A workload's state as it is stored, and when it is worth a write.

Two states join into one that guards as much as either: the higher peak, the later hold. The order does not matter, and
neither does a repeat. So every replica can add what it has learned, and read back the whole.
"""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from enum import Enum
from typing import Any, TypeVar

from msgspec.structs import replace

from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import FirstSize, Floor, HourlyPeak, Learned
from trimtab.sizing import constants
from trimtab.sizing.peak import Peak
from trimtab.sizing.state import WorkloadState

_T = TypeVar("_T")


class News(Enum):
    NONE = "None"
    SLOW = "Slow"  # it can wait for the next checkpoint
    URGENT = "Urgent"  # it holds a size up now


def learned_in(state: WorkloadState) -> Learned:
    return replace(state.holds, cpu_peaks=_hours_of(state.need), memory_peaks=_hours_of(state.working_set))


def absorb(state: WorkloadState, stored: Learned) -> None:
    for peak, hours in ((state.need, stored.cpu_peaks), (state.working_set, stored.memory_peaks)):
        for each in hours:
            peak.note(each.hour.timestamp(), each.value)
    own = state.holds
    state.holds = Learned(
        first_sizes=largest_by_revision((*own.first_sizes, *stored.first_sizes)),
        failover=_greater(own.failover, stored.failover, lambda each: (each.since, each.rate, each.cpu)),
        failed=_greater(own.failed, stored.failed, lambda each: (_height(each), each.since, -each.use)),
        slowed=_greater(own.slowed, stored.slowed, lambda each: (each.since, each.cpu, -each.use)),
        oom_killed_at=_greater(own.oom_killed_at, stored.oom_killed_at, lambda time: (time,)),
        rollback=_greater(own.rollback, stored.rollback, lambda each: (each.time, each.symptom, repr(each.size))),
    )


def after_deletion(state: WorkloadState) -> WorkloadState:
    """Whoever deletes what is stored wants its floors and peaks gone. First sizes could not be learned again."""
    return WorkloadState(Learned(first_sizes=state.holds.first_sizes), law_states=state.law_states)


def join(one: Learned, other: Learned) -> Learned:
    state = WorkloadState()
    absorb(state, one)
    absorb(state, other)
    return learned_in(state)


def news_in(state: WorkloadState, stored: Learned, *, keeps_peak: bool, shrinks_memory: bool) -> News:
    """What the state has that the stored one lacks. The state has absorbed that."""
    if state.holds != replace(stored, cpu_peaks=(), memory_peaks=()):
        return News.URGENT
    peaks = ((state.need, stored.cpu_peaks, keeps_peak), (state.working_set, stored.memory_peaks, shrinks_memory))
    news = News.NONE
    for peak, hours, holds_a_size in peaks:
        known = {each.hour.timestamp(): each.value for each in hours}
        if holds_a_size and peak.highest > constants.NOTABLE_PEAK * max(known.values(), default=0):
            return News.URGENT
        if any(value > constants.NOTABLE_PEAK * known.get(hour, -1) for hour, value in peak.hours()):
            news = News.SLOW
    return news


def largest_by_revision(sizes: Iterable[FirstSize]) -> tuple[FirstSize, ...]:
    """Pods of one revision may differ, and floors are safer from the largest. Only the latest revisions are kept."""
    largest: dict[str, FirstSize] = {}
    for each in sizes:
        old = largest.get(each.revision, each)
        size = Size(_larger(old.size.cpu, each.size.cpu), _larger(old.size.memory, each.size.memory))
        largest[each.revision] = FirstSize(each.revision, size, max(old.seen, each.seen))
    return tuple(sorted(largest.values(), key=lambda each: (each.seen, each.revision))[-constants.KEPT_REVISIONS :])


def _larger(one: Amount, other: Amount) -> Amount:
    return Amount(max(one.request, other.request), max(one.limit, other.limit))


def _hours_of(peak: Peak) -> tuple[HourlyPeak, ...]:
    return tuple(HourlyPeak(datetime.fromtimestamp(hour, UTC), value) for hour, value in peak.hours())


def _greater(one: _T | None, other: _T | None, rank: Callable[[_T], tuple[Any, ...]]) -> _T | None:
    """No two may share a rank. Replicas that each kept their own would send it again and again."""
    return max(filter(None, (one, other)), key=rank, default=None)


def _height(floor: Floor) -> float:
    """Floors fade alike, so which is higher does not depend on the time. This is the logarithm of one at the epoch."""
    return math.log(max(floor.cpu, 1)) - floor.since.timestamp() / 3600 * math.log(constants.FLOOR_KEPT_EACH_HOUR)
