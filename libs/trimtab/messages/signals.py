"""What was measured on one node's containers, on its way to the recommender."""

from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import Model, Time
from trimtab.messages.samples import Sample, Usage
from trimtab.messages.subject import Stream, Subject


class Signal(Model, frozen=True):
    """One container's."""

    uid: Annotated[str, Meta(description="Of its pod.")]
    container: str
    source: Annotated[str, Meta(description="That was asked for the sample; empty if only usage is wanted.")]
    sample: Sample | None = None
    usage: Usage | None = None
    problem: Annotated[str, Meta(description="Why what its target needs is missing.")] = ""
    urgent: Annotated[bool, Meta(description="It has begun to stall, and `usage` is of that second alone.")] = False


class NodeSignals(Model, frozen=True):
    """It replaces the node's previous message."""

    node: str
    time: Time
    signals: tuple[Signal, ...] = ()
    urgent: Annotated[bool, Meta(description="Sent between periods. Only its urgent signals are new.")] = False


SIGNALS = Subject(
    "signals",
    ("node",),
    NodeSignals,
    Stream("trimtab-signals", ("signals",), max_age=600, internal_format=1),
    "The samples and the usage of one node's managed containers.",
)
