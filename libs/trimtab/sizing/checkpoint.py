"""A workload's state as it is stored, and when it is worth a write.

Two states join into one that guards as much as either: the higher peak, the later hold. The order does not matter, and
neither does a repeat. So every replica can add what it has learned, and read back the whole.
"""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import Enum

from msgspec.structs import replace

from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import FirstSize, Floor, HourlyPeak, Learned
from trimtab.sizing import constants
from trimtab.sizing.floors import floor_at
from trimtab.sizing.peak import Peak
from trimtab.sizing.state import WorkloadState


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
        failover=max(
            filter(None, (own.failover, stored.failover)), key=lambda each: (each.since, each.rate), default=None
        ),
        failed=_higher(own.failed, stored.failed),
        slowed=max(filter(None, (own.slowed, stored.slowed)), key=lambda each: (each.since, each.cpu), default=None),
        oom_killed_at=max(filter(None, (own.oom_killed_at, stored.oom_killed_at)), default=None),
        rollback=max(
            filter(None, (own.rollback, stored.rollback)), key=lambda each: (each.time, each.symptom), default=None
        ),
    )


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


def _higher(one: Floor | None, other: Floor | None) -> Floor | None:
    floors = list(filter(None, (one, other)))
    now = max((floor.since.timestamp() for floor in floors), default=0)
    return max(floors, key=lambda floor: (floor_at(floor, now, math.inf), floor.since), default=None)
