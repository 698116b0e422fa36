"""What a control law is given, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from trimtab.capacity.columns import Floats, Goal, Reading
from trimtab.sizing.arrivals import Expectation
from trimtab.sizing.diagnosis import Diagnosis
from trimtab.sizing.need import Need


class Evidence(NamedTuple):
    """Each figure is a column with a row for each pod, or the bare number of one pod."""

    goal: Goal[Floats]
    now: Reading[Floats]
    found: Diagnosis
    load: Expectation  # of the whole workload
    need: Need
    period: float


class Law(Protocol):
    """It says only what size would meet the target. What is safe is for the guards to say."""

    @property
    def state_names(self) -> Sequence[str]:
        """What it carries from one sample to the next. Each figure starts as NaN."""

    @property
    def models_the_queue(self) -> bool:
        """Whether it keeps to `cpuUtilization`, and can learn the load from a sample that predates a resize."""

    def want(self, state: Sequence[Floats], evidence: Evidence) -> tuple[Floats, Sequence[Floats]]:
        """The millicores that each pod should have, and the next state."""
