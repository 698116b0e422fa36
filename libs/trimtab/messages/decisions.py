"""The journal: what each service decided about an object, and why."""

from typing import Annotated, Any

from msgspec import Meta

from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.kinds import NODE, POD, Kind
from trimtab.api.meta import Key, Model, Time
from trimtab.api.owners import presumed_scale_target_of
from trimtab.api.pod import Pod
from trimtab.messages.subject import Stream, Subject

Facts = dict[str, bool | int | float | str]

_SHORT_NAMES = {each.kind.name: each.short_names[0] for each in DEFINITIONS if each.short_names}


def usual_name(kind: str) -> str:
    """As one types it to kubectl."""
    return _SHORT_NAMES.get(kind, kind.lower())


class Reference(Model, frozen=True):
    kind: str
    namespace: str
    name: str

    @classmethod
    def to(cls, kind: Kind[Any], key: Key) -> "Reference":
        return cls(kind.name, *key)

    @property
    def tokens(self) -> tuple[str, str, str]:
        """Its place in a subject."""
        return self.kind.lower(), self.namespace, self.name

    def __str__(self) -> str:
        return f"{usual_name(self.kind)}/{self.name}"


class Verdict(Model, frozen=True):
    """A decision as a plan gives it. The journal adds when, who and the trace."""

    about: Reference
    topic: Annotated[str, Meta(description="What was decided, such as want, resize, count or a condition's type.")]
    rule: Annotated[str, Meta(description="The rule that bound, such as Target or NodeFull.")]
    summary: Annotated[str, Meta(description="A sentence for people. Its wording may change.")]
    inputs: Facts = {}
    outcome: Facts = {}
    related: Annotated[tuple[Reference, ...], Meta(description="Others whose story this is part of.")] = ()
    container: Annotated[str, Meta(description="Which one it is about, in a pod with several that are sized.")] = ""


class Decision(Verdict, frozen=True, kw_only=True, omit_defaults=False):
    """One change in what a service does about an object, or in its reason. CPU is in millicores."""

    time: Time
    service: str
    trace_id: str


def workload_of(pod: Pod) -> Reference | None:
    """From the pod alone, so that every service files a decision under the same name, whatever it caches."""
    if (target := presumed_scale_target_of(pod)) is None:
        return None
    kind, name = target
    return Reference(kind, pod.key.namespace, name)


def relatives_of(pod: Pod) -> tuple[Reference, ...]:
    """Its workload and its node. A game server goes by its pod's name."""
    workload, node = workload_of(pod), pod.spec.node_name
    server = Reference("GameServer", *pod.key) if workload and workload.kind == "GameServerSet" else None
    return tuple(filter(None, (workload, server, Reference(NODE.name, "", node) if node else None)))


def is_part(reference: Reference) -> bool:
    """Whether it is one of many, whose decisions are no news to its siblings."""
    return reference.kind in (POD.name, NODE.name, "GameServer")


# Copies spare a reader any search. Those of a workload's many pods are kept apart, so that they push out no others.
BY_PARTS, BY_OWNERS = "parts", "owners"

JOURNAL = Stream(
    "trimtab-decisions", ("decisions", "mentions"), max_age=24 * 3600, max_bytes=256 * 2**20, per_subject=500
)
DECISIONS = Subject(
    "decisions", ("kind", "namespace", "name"), Decision, JOURNAL, "The decisions about one object, oldest first."
)
MENTIONS = Subject(
    "mentions",
    (*DECISIONS.parameters, "by"),
    Decision,
    JOURNAL,
    "Copies of the decisions that name this object as related. `by` is parts for pods and servers, or else owners.",
)
