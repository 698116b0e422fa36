"""The seam between the portrait reconciler and an algorithm."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, Protocol

from trimtab.api.horizontal.portrait import HorizontalPortrait, PortraitData
from trimtab.messages.decisions import Facts


class Grounds(NamedTuple):
    """For the journal, where figures cost no write."""

    rule: str
    reason: str
    inputs: Facts = {}


class Outcome(NamedTuple):
    data: PortraitData | None  # None is no opinion, which leaves the count to the other providers
    message: str  # for the condition. It should not change with every reading, or each run is a write
    grounds: Grounds | None = None  # by default, the message
    measured_at: int | None = None  # the online count, if the data says only how to move on from that
    futile: tuple[str, ...] = ()  # settings that can never act on this workload


class Generator(Protocol):
    """One portrait's algorithm, with whatever it remembers. A change of the spec makes a new one."""

    @property
    def period(self) -> float:
        """Seconds between two runs."""

    async def run(self, portrait: HorizontalPortrait, now: datetime) -> Outcome:
        """Raises MetricError, SourceError or ConditionError, and then nothing is scaled down."""


Factory = Callable[[HorizontalPortrait], Generator]
"""Raises InputError for a spec that it cannot serve."""
