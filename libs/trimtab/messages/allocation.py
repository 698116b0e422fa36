"""Taking a game server, or places on one. The same JSON goes over NATS and over HTTP.

The fields for counters, lists and priorities are named as in Agones' GameServerAllocation.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from trimtab.api.game.capacity import LARGEST_COUNT, LONGEST_LIST, Counter, ValueList
from trimtab.api.game.server import Address
from trimtab.api.meta import Model, Time
from trimtab.api.selector import Requirement
from trimtab.messages.call import Call
from trimtab.messages.subject import Stream, Subject

ServerState = Literal["Ready", "Allocated"]

_Count = Annotated[int, Meta(ge=0, le=LARGEST_COUNT)]
_Most = Annotated[int, Meta(ge=0, le=LARGEST_COUNT, description="0 is no limit.")]
_Value = Annotated[str, Meta(min_length=1, max_length=256)]
_Values = Annotated[tuple[_Value, ...], Meta(max_length=LONGEST_LIST)]
_FEW = Meta(max_length=100)


class CounterSelector(Model, frozen=True, forbid_unknown_fields=True):
    """Bounds on a counter's count, and on its free places."""

    min_count: _Count = 0
    max_count: _Most = 0
    min_available: _Count = 0
    max_available: _Most = 0


class ListSelector(Model, frozen=True, forbid_unknown_fields=True):
    """A value that a list must hold, and bounds on its free places."""

    contains_value: str = ""
    min_available: _Count = 0
    max_available: _Most = 0


class ServerSelector(Model, frozen=True, forbid_unknown_fields=True):
    """Matches the GameServers that pass every test."""

    game_server_set: str = ""
    match_labels: Annotated[dict[str, str], Meta(max_length=64)] = {}
    match_expressions: Annotated[tuple[Requirement, ...], Meta(max_length=64)] = ()
    game_server_state: Annotated[ServerState, Meta(description="Ready is idle. Allocated joins a match.")] = "Ready"
    counters: Annotated[dict[str, CounterSelector], _FEW] = {}
    lists: Annotated[dict[str, ListSelector], _FEW] = {}


class CounterAction(Model, frozen=True, forbid_unknown_fields=True):
    """A change to a counter. `action` and `amount` go together."""

    action: Literal["Increment", "Decrement"] | None = None
    amount: _Count | None = None
    capacity: _Count | None = None


class ListAction(Model, frozen=True, forbid_unknown_fields=True):
    """A change to a list. A value that is already there, or already gone, is passed over."""

    add_values: _Values = ()
    delete_values: _Values = ()
    capacity: Annotated[int, Meta(ge=0, le=LONGEST_LIST)] | None = None


class Priority(Model, frozen=True, forbid_unknown_fields=True):
    """Orders servers by their free places in one counter or list. Ascending puts the fullest first."""

    type: Literal["Counter", "List"]
    key: str
    order: Literal["Ascending", "Descending"] = "Ascending"


class AllocationMetadata(Model, frozen=True, forbid_unknown_fields=True):
    """Added to the GameServer until its release. Keys that start with gs-sync/ also reach the pod."""

    labels: Annotated[dict[str, str], Meta(max_length=64)] = {}
    annotations: Annotated[dict[str, str], Meta(max_length=64)] = {}


class AllocationRequest(Model, frozen=True, forbid_unknown_fields=True):
    """Asks for one server. The same requestId gets the same server, and changes nothing more, while its match lasts."""

    namespace: str
    request_id: str
    selectors: Annotated[
        tuple[ServerSelector, ...],
        Meta(max_length=32, description="The first that matches a server wins. If there is none, any server will do."),
    ] = ()
    scheduling: Literal["Packed", "Distributed"] = "Packed"
    metadata: AllocationMetadata = field(default_factory=AllocationMetadata)
    ttl_seconds: Annotated[
        int, Meta(ge=0, le=86400, description="Unless it is 0, the server is killed if not confirmed in this time.")
    ] = 0
    counters: Annotated[dict[str, CounterAction], _FEW] = {}
    lists: Annotated[dict[str, ListAction], _FEW] = {}
    priorities: Annotated[tuple[Priority, ...], Meta(max_length=16)] = ()


class AllocationConfirmation(Model, frozen=True, forbid_unknown_fields=True):
    """Keeps a server that was allocated with ttlSeconds."""

    namespace: str
    request_id: str


class AllocationReply(Model, frozen=True):
    """UnAllocated: there is no such server. Contention: others were quicker each time; send the request again."""

    state: Literal["Allocated", "UnAllocated", "Contention"]
    game_server_name: str = ""
    id: int | None = None
    node_name: str = ""
    pod_ip: str = field(default="", name="podIP")
    external_addresses: tuple[Address, ...] = ()
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}


class AllocationLock(Model, frozen=True):
    """The one version of one GameServer that a request may try to take."""

    name: str
    uid: str
    resource_version: str


class AllocationFence(Model, frozen=True):
    """No patch that was planned before the stream of locks was created can succeed any more."""

    stream_created: Time


ALLOCATE = Call("gameserver", "allocate", AllocationRequest, AllocationReply, "Takes a game server, or places on one.")
CONFIRM = Call("gameserver", "confirm", AllocationConfirmation, AllocationReply, "Ends an allocation's time-to-live.")
LOCKS = Subject(
    "allocations",
    ("namespace", "request"),
    AllocationLock,
    Stream("trimtab-allocations", ("allocations", "fences"), max_age=600, internal_format=2),
    "The candidate of one allocation request.",
)
FENCES = Subject("fences", ("service",), AllocationFence, LOCKS.stream, "Spares a replica that starts the fencing.")

CALLS: tuple[Call[Any, Any], ...] = (ALLOCATE, CONFIRM)
SUBJECTS: tuple[Subject[Any], ...] = (LOCKS, FENCES)
