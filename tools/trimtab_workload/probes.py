"""A container's probes: when each is due, and when its results add up to a verdict."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class ProbeKind(StrEnum):
    STARTUP = "Startup"
    LIVENESS = "Liveness"
    READINESS = "Readiness"


class Probe(NamedTuple):
    """Times are in seconds, and the defaults are those of Kubernetes."""

    initial_delay: float = 0
    period: float = 10
    timeout: float = 1
    success_threshold: int = 1
    failure_threshold: int = 3
    connects_only: bool = False  # the kernel answers a TCP probe, however busy the process is


@dataclass
class Prober:
    """One probe of one run of a container."""

    probe: Probe
    due_at: float
    _passed: bool = False
    _streak: int = 0

    def record(self, now: float, passed: bool) -> bool | None:
        """Returns the verdict, or None while too few results in a row agree."""
        self.due_at = now + self.probe.period
        self._streak = self._streak + 1 if passed == self._passed else 1
        self._passed = passed
        threshold = self.probe.success_threshold if passed else self.probe.failure_threshold
        return passed if self._streak >= threshold else None
