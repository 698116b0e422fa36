"""The cluster as the watcher publishes it. Internal: the format may change with any release."""

from enum import StrEnum
from typing import Any, Generic

from trimtab.api.catalogue import WATCHED
from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Model, Time
from trimtab.messages.subject import Stream, Subject

STALE_AFTER = 30.0  # seconds without a Synced message, after which reconcilers hold
DELETIONS_KEPT = 10 * 60.0  # seconds


class Stub(Model, frozen=True):
    """Stands in for an object that is too large or cannot be read. What depends on it holds."""

    problem: str
    uid: str = ""
    generation: int = 0
    node: str = ""
    takes: dict[str, int] | None = None  # from that node, if it is a pod


class ReconcileEvent(Model, Generic[T], frozen=True):
    """The present state of one object: its listed fields, or a stub, or the time of its deletion."""

    object: T | None = None
    stub: Stub | None = None
    deleted_at: Time | None = None


class Availability(StrEnum):
    """Current: all is published. NotInstalled: the API does not exist. Unusable: its CRD lacks our fields."""

    CURRENT = "Current"
    NOT_INSTALLED = "NotInstalled"
    UNUSABLE = "Unusable"


class Synced(Model, frozen=True):
    """The watcher's word that the events before this one were complete and current at this time."""

    time: Time
    availability: Availability
    problem: str = ""


CLUSTER = Stream("trimtab-cluster", ("reconcile", "synced"), internal_format=2)

SYNCED = Subject("synced", ("kind",), Synced, CLUSTER, "How current one kind's events are.")

RECONCILE: dict[Kind[Any], Subject[ReconcileEvent[Any]]] = {
    kind: Subject(
        f"reconcile.{kind.token}",
        ("namespace", "name"),
        ReconcileEvent[kind.type],  # type: ignore[name-defined]
        CLUSTER,
        f"The present state of one {kind.name}.",
    )
    for kind in WATCHED
}
