"""Which second of a container's is worth a message at once. No I/O and no clock.

A stall is told when it begins, when it gets worse, and when it has outlasted a resize by a whole second. A container
that always runs at its limit is thus told once, and then only in the periodic reports.
"""

from enum import Enum, auto

from trimtab.messages.samples import Usage
from trimtab_agent.counters import Counters, Limits, busy_share

_THROTTLED, _STARVED = 0.3, 0.7  # of the quota's periods
_THROTTLED_SECONDS = 0.03  # a second; a quiet container has so few periods that one short wait is a large share
_CROWDED = 0.25  # of the time, spent waiting and not behind a quota
_FULL_NODE, _SURGE, _SURGE_CORES = 0.95, 1.5, 0.05  # the only sign of crowding where there are no pressure files
_MEMORY_PRESSURE = 0.05
_FULL_MEMORY = 0.9
_CALM_SECONDS = 4  # after which the same stall is news again
_USUAL_SECONDS = 10


class Stall(Enum):
    THROTTLED = auto()
    STARVED = auto()
    CROWDED = auto()
    MEMORY_PRESSURE = auto()
    MEMORY_FULL = auto()
    OOM_KILL = auto()


class StallDetector:
    def __init__(self) -> None:
        self._usual_cores: float | None = None
        self._told: dict[Stall, float] = {}  # with the time that each was last seen
        self._limits: Limits | None = None  # in force at the last second that had a stall
        self._stalled_at: float | None = None

    def suspects(self, before: Counters, now: Counters, limits: Limits) -> bool:
        """A cheap look at each second. Only a suspect's limits are read, and its usage worked out."""
        seconds = now.at - before.at
        if self._surges(before, now) or now.oom_kills != before.oom_kills or _is_full(now, limits):
            return True
        for old, new in zip(before.throttling, now.throttling, strict=True):
            if new.seconds - old.seconds >= _THROTTLED_SECONDS * seconds:
                return True
        return (now.cpu_pressure or 0) - (before.cpu_pressure or 0) >= _CROWDED * seconds or (
            (now.memory_pressure or 0) - (before.memory_pressure or 0) >= _MEMORY_PRESSURE * seconds
        )

    def is_news(self, before: Counters, now: Counters, second: Usage, limits: Limits) -> bool:
        stalls = self._stalls(before, now, second, limits)
        if not stalls:
            return False
        was_resized, was_stalled = limits != self._limits, self._stalled_at == before.at
        self._limits, self._stalled_at = limits, now.at
        if was_resized:
            self._told.clear()
            if was_stalled and Stall.OOM_KILL not in stalls:
                return False  # part of this second was under the old limits
        known = {stall for stall, seen in self._told.items() if now.at - seen <= _CALM_SECONDS}
        self._told |= dict.fromkeys(stalls - {Stall.OOM_KILL}, now.at)
        return not stalls <= known

    def note(self, before: Counters, now: Counters) -> None:
        """Call it last, each second."""
        if now.cpu_pressure is None:
            seconds = now.at - before.at
            cores = (now.cpu - before.cpu) / seconds
            usual = cores if self._usual_cores is None else self._usual_cores
            self._usual_cores = usual + (cores - usual) * min(seconds / _USUAL_SECONDS, 1)

    def _stalls(self, before: Counters, now: Counters, second: Usage, limits: Limits) -> set[Stall]:
        behind_quota = second.throttled_time or 0
        throttled = (second.throttled or 0) if behind_quota >= _THROTTLED_SECONDS else 0
        signs = {
            Stall.THROTTLED: throttled >= _THROTTLED,
            Stall.STARVED: throttled >= _STARVED,
            Stall.CROWDED: (second.cpu_pressure or 0) - behind_quota >= _CROWDED or self._surges(before, now),
            Stall.MEMORY_PRESSURE: (second.memory_pressure or 0) >= _MEMORY_PRESSURE,
            Stall.MEMORY_FULL: _is_full(now, limits),
            Stall.OOM_KILL: (now.oom_kills or 0) > (before.oom_kills or 0),
        }
        return {stall for stall, shows in signs.items() if shows}

    def _surges(self, before: Counters, now: Counters) -> bool:
        if self._usual_cores is None:
            return False
        cores = (now.cpu - before.cpu) / (now.at - before.at)
        if cores < max(_SURGE * self._usual_cores, self._usual_cores + _SURGE_CORES):
            return False
        return (busy_share(before.node, now.node) or 0) >= _FULL_NODE


def _is_full(now: Counters, limits: Limits) -> bool:
    return bool(now.memory and limits.memory and now.memory.needed >= _FULL_MEMORY * limits.memory)
