"""The slow law's state and its two steps: decide the requests for the time ahead, then note what was used in it."""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.sizing.slow import cpu, memory


class Resources(NamedTuple):
    cores: Floats
    memory: Floats


class SlowLaw:
    """A resource's request is NaN until it has had a sample."""

    def __init__(self, rows: int) -> None:
        self._cpu, self._memory = cpu.CpuHistory(rows), memory.MemoryHistory(rows)
        self._requests = Resources(np.full(rows, np.nan), np.full(rows, np.nan))
        self._mismatch: Floats = np.zeros(rows)
        self._sampled: Floats = np.zeros(rows)  # seconds of CPU samples since the last decision

    def decide(self, now: float) -> Resources:
        wanted = self.recommendation(now)
        cores, self._mismatch = cpu.next_request(self._requests.cores, wanted.cores, self._mismatch, self._sampled)
        self._requests = Resources(cores, memory.next_request(self._requests.memory, wanted.memory))
        self._sampled = np.zeros_like(self._sampled)
        return self._requests

    def recommendation(self, now: float) -> Resources:
        """What the requests would be if a resize cost nothing."""
        self._cpu.advance(now)
        self._memory.advance(now)
        return Resources(self._cpu.recommendation(), self._memory.recommendation())

    def note(self, used: Resources, seconds: float) -> None:
        """The mean CPU and the highest working set in so many seconds from the last decision."""
        self._cpu.note(used.cores, seconds)
        self._memory.note(used.memory)
        self._sampled += np.where(np.isnan(used.cores), 0, seconds)


def walk(used: Resources, start: float, step: float) -> Resources:
    """The requests in force during each step of a history, and a last row for the step after it.

    `used` has a row for each step and a column for each container.
    """
    steps, containers = used.cores.shape
    law = SlowLaw(containers)
    requests = Resources(np.empty((steps + 1, containers)), np.empty((steps + 1, containers)))
    for index in range(steps + 1):
        requests.cores[index], requests.memory[index] = law.decide(start + index * step)
        if index < steps:
            law.note(Resources(used.cores[index], used.memory[index]), step)
    return requests
