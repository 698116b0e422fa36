"""What became of a pod, and why."""

from msgspec import Struct

_NODES_NAMED = 10


class Result(Struct, frozen=True, rename="camel"):
    """The base of every answer."""


class Reason(Result, frozen=True):
    reason: str  # in kube-scheduler's words
    plugin: str = ""
    count: int = 0  # of nodes; 0 if the pod was refused as a whole
    nodes: tuple[str, ...] = ()
    detail: str = ""

    def abridged(self) -> "Reason":
        return Reason(self.reason, self.plugin, self.count, self.nodes[:_NODES_NAMED], self.detail)


class Explanation(Result, frozen=True):
    feasible: list[str] = []
    scores: dict[str, dict[str, int]] = {}  # node, then plugin; weighted. Empty unless there was a choice
    totals: dict[str, int] = {}
    reasons: list[Reason] = []  # why the other nodes were rejected


class Outcome(Result, frozen=True):
    pod: str
    node: str | None = None
    message: str = ""
    nominated: str | None = None
    victims: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    explanation: Explanation | None = None
