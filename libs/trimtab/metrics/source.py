"""What a source of measurements is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from trimtab.messages.samples import Sample, Usage

M = TypeVar("M", Sample, Usage)

# The gRPC statuses that blame the server, as HTTP's 5xx do: UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED,
# UNIMPLEMENTED, INTERNAL, UNAVAILABLE and DATA_LOSS. The HTTP status of such a call is 200.
GRPC_SERVER_FAULTS = ("2", "4", "8", "12", "13", "14", "15")


class SourceError(Exception):
    """A source gave no answer, or one that makes no sense. The message never quotes the reply."""


class MalformedError(SourceError):
    """One pod's own figures make no sense, so that pod is at fault."""


class OversizeError(MalformedError):
    """One pod serves more than is read."""


@dataclass(frozen=True)
class Scope:
    """One SLA's pods. A source is asked once for all of them, and never about another namespace."""

    namespace: str
    container: str
    pods: tuple[str, ...]
    target: float
    percentile: float = 0  # 0 for the mean alone


@dataclass
class Answer(Generic[M]):
    """Measurements by pod name. A pod whose figures are malformed is in `problems`, and costs the others nothing."""

    found: dict[str, M] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    malformed: set[str] = field(default_factory=set)  # those of them whose figures are not just missing
    without_rate: dict[str, float] = field(default_factory=dict)  # pods with too few scrapes, and the newest's time

    def refuse(self, pod: str, cause: str) -> None:
        self.problems[pod] = cause
        self.malformed.add(pod)


def checked(measurement: M) -> M:
    """Constructors check nothing, and one negative figure on the bus would void a whole node's message."""
    if not measurement.window:
        raise ValueError("its window is empty")
    return msgspec.convert(msgspec.to_builtins(measurement), type(measurement))
