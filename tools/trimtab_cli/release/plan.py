"""What a release has yet to do in one namespace, and what it has to tell its user."""

from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api.meta import Object
from trimtab.api.pause import Scope
from trimtab.api.pod import ContainerId
from trimtab.messages.decisions import usual_name
from trimtab_cli.release.steps import Step


@dataclass(frozen=True)
class ReleaseRequest:
    """What the user has asked for."""

    scope: Scope
    remove_gates: bool = False
    exceed_max_replicas: bool = False
    began: datetime | None = None  # when trimtab stopped changing things; None while the plan is only shown


@dataclass
class ReleasePlan:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # what cannot be handed back; the exit code tells of it
    awaited: list[str] = field(default_factory=list)  # writes that are made, and not yet in force
    # These two are by a workload's UID, and stand from round to round: figures are in flux while pods come and shrink.
    counts: dict[tuple[str, str], int | None] = field(default_factory=dict)  # the pods that each container's load needs
    no_room: dict[str, str] = field(default_factory=dict)  # why the scheduler would not place that many
    # It stands too: how many of a container's resizes the kubelet has refused, and its last answer.
    refused: dict[ContainerId, tuple[int, str]] = field(default_factory=dict)


def place(kind: str, item: Object) -> str:
    """An object as a message names it."""
    return f"{usual_name(kind)}/{item.key.name} in {item.key.namespace}"
