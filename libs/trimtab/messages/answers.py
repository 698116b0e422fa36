"""What the scheduler says: of one pod, and to each what-if question."""

from typing import Literal

from msgspec import Struct

_NODES_NAMED = 10

Eviction = Literal["allowed", "waits", "never"]  # what the eviction API makes of a pod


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


class Fit(Result, frozen=True):
    replicas: int | None  # None if nothing limits them
    message: str  # why the next one fails
    limits: list[Reason] = []
    nodes: dict[str, int] = {}  # one way to place them
    unsupported: tuple[str, ...] = ()
    capped: bool = False  # counting stopped here, and more might fit


class Move(Result, frozen=True, rename={"source": "from"}):
    pod: str
    source: str
    node: str | None
    message: str = ""  # why it has no node
    victims: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    eviction: Eviction = "allowed"


class Relocation(Result, frozen=True):
    moves: list[Move]
    stranded: list[Move]


class Drain(Relocation, frozen=True):
    """`moves` and `stranded` hold while the nodes are cordoned. They still count as domains to spread over then."""

    after_removal: Relocation  # of the stranded pods, once the nodes are deleted
    staying: list[str]  # DaemonSet pods and static pods


class Unhelped(Result, frozen=True):
    pod: str
    message: str  # why one more of these nodes would not take it
    unsupported: tuple[str, ...] = ()


class NodesNeeded(Result, frozen=True):
    nodes: int
    helped: list[str]  # the pods that would stay pending without them
    unhelped: list[Unhelped]
    limits: list[Reason]  # what stops a pod when there is one node fewer
    daemons: list[str]  # what was charged to each new node
    capped: bool = False  # the search ended at its limit, and more might help
    quotas: tuple[str, ...] = ()  # those that would refuse pods which were counted
    unsupported: tuple[str, ...] = ()  # what was not checked for the pods that were placed
