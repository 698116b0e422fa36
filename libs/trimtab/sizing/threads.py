"""Finds a container whose threads, and not its size, limit the CPU that it can use."""

from dataclasses import dataclass

from trimtab.api.size import UNBOUNDED
from trimtab.messages.samples import Usage
from trimtab.sizing.constants import PLATEAU_SAMPLES, THREAD_MARGIN


@dataclass
class ThreadLimit:
    usable: int = UNBOUNDED  # millicores that its threads can keep busy
    _slow_since: float | None = None
    _plateau: int = 0

    def note(self, now: float, usage: Usage | None, *, slow: bool, demand: float, size: float) -> None:
        """`demand` is the pod's own, and `size` the least that it had while `usage` was measured. Both are in cores."""
        self._slow_since = (self._slow_since or now) if slow else None
        if usage is None:
            return
        threads = round(usage.cores)
        # Work piles up while usage sits at a whole number of cores, well under the size: a pool of that many threads.
        is_whole = threads >= 1 and abs(usage.cores - threads) <= 0.05 * threads
        piles_up = demand > 1.05 * usage.cores and size > 1.15 * threads
        # Usage from before the overload can be a whole number by chance.
        was_slow = self._slow_since is not None and self._slow_since <= usage.time.timestamp() - usage.window
        self._plateau = self._plateau + 1 if is_whole and piles_up and was_slow else 0
        if self._plateau >= PLATEAU_SAMPLES:
            self.usable = round(1000 * THREAD_MARGIN * threads)
        elif 1000 * usage.cores > 0.97 * self.usable:
            self.usable = UNBOUNDED
