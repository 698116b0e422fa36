"""Pause and ClusterPause, which restrain trimtab, and the one rule that says which of them holds where.

A pause is an object of its own, and not a mark on what it stops. So it covers what is created later, no GitOps tool
reverts it, and a tenant cannot lift an administrator's.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple

from msgspec.structs import replace

from trimtab.api.conditions import condition
from trimtab.api.crd import Definition, column
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.horizontal.profile import PARKED_BY
from trimtab.api.kinds import SLA, Kind
from trimtab.api.meta import Condition, Model, Object
from trimtab.api.schema import checked, default, doc, rule, rules

PAUSED = "Paused"  # the type of the condition
REASON_LIMIT = 256
PAUSABLE: tuple[Kind[Any], ...] = (SLA, IHPA, REPLICA_PROFILE, GAME_SERVER_SET)


class Mode(StrEnum):
    """From the mildest to the strictest. Released is Paused, and keeps no finalizer or label of ours on anything."""

    GROW_ONLY = "GrowOnly"
    PAUSED = "Paused"
    RELEASED = "Released"


class Target(Model, frozen=True):
    """One object. It need not exist yet."""

    kind: Annotated[str, checked(enum=[kind.name for kind in PAUSABLE])]
    name: Annotated[str, checked(minLength=1, maxLength=253)]


class PauseSpec(Model, frozen=True):
    """What is restrained, and how far."""

    mode: Annotated[Literal["GrowOnly", "Paused", "Released"], default("Paused")] = "Paused"
    target: Annotated[Target | None, doc("Without it, everything in the namespace.")] = None
    reason: Annotated[str, checked(maxLength=REASON_LIMIT), doc("Shown in the conditions of what it covers.")] = ""


class ClusterPauseSpec(PauseSpec, frozen=True):
    """What is restrained, and how far."""

    in_namespace: Annotated[str, checked(maxLength=63), doc("Without it, every namespace.")] = ""


class Pause(Object, frozen=True):
    """Restrains trimtab in its own namespace."""

    spec: PauseSpec


class ClusterPause(Object, frozen=True):
    """Restrains trimtab anywhere. A namespace's tenants cannot lift it."""

    spec: Annotated[
        ClusterPauseSpec,
        rules(rule("!has(self.target) || has(self.inNamespace) && self.inNamespace != ''", "target needs inNamespace")),
    ]


PAUSE = Kind("Pause", "trimtab.io/v1alpha1", "pauses", Pause)
CLUSTER_PAUSE = Kind("ClusterPause", "trimtab.io/v1alpha1", "clusterpauses", ClusterPause, namespaced=False)

_COLUMNS = (
    column("Kind", ".spec.target.kind"),
    column("Target", ".spec.target.name"),
    column("Mode", ".spec.mode"),
    column("Reason", ".spec.reason"),
)
DEFINITIONS = (
    Definition(PAUSE, _COLUMNS),
    Definition(CLUSTER_PAUSE, (column("In", ".spec.inNamespace"), *_COLUMNS)),
)


class Scope(NamedTuple):
    """The cluster, a namespace, or an object in it."""

    namespace: str = ""
    target: Target | None = None

    def covers(self, namespace: str, parties: Collection[Target]) -> bool:
        return self.namespace in ("", namespace) and (self.target is None or self.target in parties)


class ActivePause(NamedTuple):
    """A pause of either kind."""

    scope: Scope
    mode: Mode
    source: str  # such as "ClusterPause all"
    reason: str = ""

    @classmethod
    def of(cls, pause: Pause | ClusterPause) -> "ActivePause":
        namespace = pause.spec.in_namespace if isinstance(pause, ClusterPause) else pause.key.namespace
        source = f"{type(pause).__name__} {pause.key.name}"
        return cls(Scope(namespace, pause.spec.target), Mode(pause.spec.mode), source, pause.spec.reason)

    @property
    def message(self) -> str:
        what = "nothing is shrunk or scaled in" if self.mode is Mode.GROW_ONLY else "nothing is changed"
        return f"{what}, because of the {self.source}" + (f": {self.reason}" if self.reason else "")


def strictest(pauses: Iterable[ActivePause], namespace: str, parties: Collection[Target]) -> ActivePause | None:
    """The pause on a change. `parties` are the objects that it is made for, or made to."""
    covering = (pause for pause in pauses if pause.scope.covers(namespace, parties))
    return max(covering, key=lambda pause: (list(Mode).index(pause.mode), pause.source), default=None)


def permits(pause: ActivePause | None, *, shrinks: bool) -> bool:
    """Whether a resize, a scale or a pod's removal may be made."""
    return pause is None or (pause.mode is Mode.GROW_ONLY and not shrinks)


def stops(pause: ActivePause | None) -> bool:
    return not permits(pause, shrinks=False)


def releases(pause: ActivePause | None) -> bool:
    return pause is not None and pause.mode is Mode.RELEASED


def parties_to_pod(pod: Object, *slas: str) -> list[Target]:
    """The SLAs that the change touches, its fleet, and what has parked it. An IHPA and its profile share their name."""
    fleet, parker = pod.metadata.labels.get(keys.OWNER, ""), pod.metadata.annotations.get(PARKED_BY, "")
    names = [(SLA.name, sla) for sla in slas]
    names += [(GAME_SERVER_SET.name, fleet), (REPLICA_PROFILE.name, parker), (IHPA.name, parker)]
    return [Target(kind, name) for kind, name in names if name]


def noted(conditions: Iterable[Condition], pause: ActivePause | None) -> list[Condition]:
    """With the Paused condition. An object that is ready gives the mode as its reason, which `kubectl get` shows."""
    if pause is None:
        return list(conditions)
    said = condition(PAUSED, True, pause.mode.value, pause.message)
    in_force = (("Ready", "True", "Active"), ("Ready", "True", "Available"))
    return [
        *(replace(said, type="Ready") if (c.type, c.status, c.reason) in in_force else c for c in conditions),
        said,
    ]
