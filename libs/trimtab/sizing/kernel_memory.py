"""Follows a node agent's readings of one container's memory: what it needs now, and what it is about to."""

import math
from dataclasses import dataclass, field

from trimtab.messages.samples import Usage
from trimtab.sizing import constants
from trimtab.sizing.kernel import Relief, larger, lasting
from trimtab.sizing.observation import ContainerFacts
from trimtab.sizing.timeline import Timeline


@dataclass
class KernelMemory:
    ahead: Relief | None = None  # the bytes that a need which is rising towards its limit will soon reach
    killed_at: float = -math.inf  # when the kernel last killed one of its processes
    killed_under: int = 0  # the limit then
    _newest: Usage | None = None
    _limits: Timeline = field(default_factory=Timeline)

    def note(self, container: ContainerFacts, usage: Usage | None, now: float, period: float) -> None:
        self._limits.note(now, container.size.memory.limit, since=now)
        self.ahead, before = lasting(self.ahead, now), self._newest
        if usage is None or usage.memory_needed is None or (before and usage.time <= before.time):
            return
        self._newest, end, limit = usage, usage.time.timestamp(), self._limit_during(usage)
        if before is None:
            return
        if before.oom_kills is not None and (usage.oom_kills or 0) > before.oom_kills:
            self.killed_at, self.killed_under = end, limit
        # What a process takes as it starts is no trend.
        if container.ready_since and container.ready_since < before.time and before.memory_needed:
            rise = (usage.memory_needed - before.memory_needed) / max(end - before.time.timestamp(), 1)
            soon = min(usage.memory_needed + rise * constants.MEMORY_LEAD_PERIODS * period, 2 * usage.memory_needed)
            if 0 < limit < soon:
                most = constants.LARGEST_MEMORY_LEAD * limit
                self.ahead = larger(self.ahead, Relief(round(min(soon, most)), end + constants.RECENT_KILL_SECONDS))

    def needed(self, container: ContainerFacts, usage: Usage) -> int:
        """In bytes. Without an agent that is the working set, which includes page cache that is in use."""
        working_set = usage.memory or 0
        if usage.memory_needed is None:
            return max(working_set - self._known_cache(container, usage), 0)
        if (usage.memory_pressure or 0) < constants.MEMORY_PRESSURE:
            return usage.memory_needed
        # It waits for pages that were dropped, so its cache is need after all. Far under its limit, the node took them.
        held, limit = max(working_set, usage.memory_needed), self._limit_during(usage)
        return max(held, limit) if held >= constants.MOSTLY_IDLE * limit else held

    def _known_cache(self, container: ContainerFacts, usage: Usage) -> int:
        """What an agent that has gone away last knew to be droppable."""
        last = self._newest
        if last is None or last.memory_needed is None or (container.ended_at and container.ended_at > last.time):
            return 0
        is_recent = (usage.time - last.time).total_seconds() < constants.CACHE_KNOWN_SECONDS
        return max((last.memory or 0) - last.memory_needed, 0) if is_recent else 0

    def _limit_during(self, usage: Usage) -> int:
        end = usage.time.timestamp()
        return round(self._limits.least(end - usage.window, end))
