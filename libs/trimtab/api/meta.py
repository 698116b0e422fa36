"""What every Kubernetes object has.

The types of this package list only the fields that trimtab reads. Decoding drops the rest, which is how
`env` values and pod templates stay off the bus. It is also why an object is patched, never written back whole.
"""

from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

Time = Annotated[datetime, Meta(tz=True)]


# These form no cycles, so the collector is spared a walk through every cache.
class Model(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The base of every resource and message type."""


class Key(NamedTuple):
    namespace: str  # empty for a cluster-scoped object
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class OwnerReference(Model, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Identity(Model, frozen=True):
    """The metadata that can be read of anything in a list or a watch."""

    name: str = ""  # a bookmark has none
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class ObjectMeta(Model, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Model, frozen=True):
    metadata: ObjectMeta

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    def preconditions(self, *, fenced: bool = True) -> dict[str, str]:
        """Metadata that fails a write if the object was replaced or, if fenced, has changed at all."""
        identity = {"uid": self.metadata.uid}
        return identity | {"resourceVersion": self.metadata.resource_version} if fenced else identity


class Condition(Model, frozen=True):
    """One aspect of an object's state."""

    type: str
    # Ours are held to these. Others' are not: GKE leaves one empty while a pod waits for its load balancer.
    status: Annotated[str, Meta(extra_json_schema={"enum": ["False", "True", "Unknown"]})]
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    observed_generation: int = 0


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    # Like a Pod's own lookups, this runs for every pod in every period. A generator would cost three times as much.
    for condition in conditions:
        if condition.type == type_:
            return condition
    return None
