"""What one replica leaves alone, and why. Internal: the format may change with any release."""

from trimtab.api.meta import Key, Model
from trimtab.api.pause import ActivePause
from trimtab.messages.subject import Stream, Subject

REPEAT_SECONDS = 20


class Fault(Model, frozen=True):
    """One object that cannot be read, measured or decided. All others go on."""

    kind: str
    namespace: str
    name: str
    uid: str
    cause: str

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class PauseNotice(Model, frozen=True, omit_defaults=False):
    """A pause in force. With no namespace it covers the cluster, and with no target the whole namespace."""

    kind: str
    name: str
    mode: str
    namespace: str = ""
    target: str = ""
    reason: str = ""

    @classmethod
    def of(cls, pause: ActivePause) -> "PauseNotice":
        (kind, _, name), (namespace, target) = pause.source.partition(" "), pause.scope
        covered = f"{target.kind}/{target.name}" if target else ""
        return cls(kind, name, pause.mode.value, namespace, covered, pause.reason)


class AgentCoverage(Model, frozen=True, omit_defaults=False):
    """Of the nodes that have managed pods."""

    nodes: int
    reporting: int  # those whose agent does
    silent: tuple[str, ...]  # the first of those whose agent has stopped


class Notices(Model, frozen=True):
    """It replaces the replica's previous message."""

    faults: tuple[Fault, ...] = ()
    unlisted_faults: int = 0
    pauses: tuple[PauseNotice, ...] = ()
    agents: AgentCoverage | None = None  # a collector's, for its own nodes


NOTICES = Subject(
    "notices",
    ("service", "replica"),
    Notices,
    Stream("trimtab-notices", ("notices",), max_age=3 * REPEAT_SECONDS, internal_format=1),
    "The objects at fault and the pauses that one replica knows of.",
)
