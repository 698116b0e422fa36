"""The resizes that were refused on one node, on their way back from the resizer to the recommender."""

from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import Model, Time
from trimtab.api.size import Amount, Resource
from trimtab.messages.subject import Stream, Subject

REPEAT_SECONDS = 10  # while there are any
VOID_AFTER_SECONDS = 6 * REPEAT_SECONDS


class Refusal(Model, frozen=True):
    """Of a change to one resource of one container."""

    uid: Annotated[str, Meta(description="Of its pod.")]
    container: str
    resource: Resource
    grows: Annotated[bool, Meta(description="Whether it was an increase that was refused.")]
    cause: str
    infeasible: Annotated[bool, Meta(description="The kubelet will admit no change of it, up or down.")] = False
    due: Annotated[bool, Meta(description="The resizer would now try it again.")] = False

    def covers(self, old: Amount, new: Amount) -> bool:
        return new != old and (self.infeasible or self.grows == new.exceeds(old))


class NodeRefusals(Model, frozen=True):
    """It replaces the node's previous message."""

    node: str
    time: Time
    refusals: tuple[Refusal, ...] = ()


REFUSALS = Subject(
    "refusals",
    ("node",),
    NodeRefusals,
    Stream("trimtab-refusals", ("refusals",), max_age=600, internal_format=1),
    "The changes of CPU or memory that the API server or one node's kubelet has refused.",
)
