"""What the Agones SDK's sidecar and the gameserver service say to each other, and what each change means.

Both ends apply a change with the same function: the sidecar to answer its game while the service is away, and the
service to decide what to write. A pod keeps its sidecar through upgrades of the service, so fields are only added.
"""

from datetime import datetime, timedelta
from enum import IntEnum, StrEnum

import msgspec
from msgspec.structs import replace

from trimtab.api import labels
from trimtab.api.game.capacity import Counter, DuplicateValueError, MissingValueError, OutOfRangeError, ValueList
from trimtab.api.meta import Model, Time

PATH = "/v1/server"
POLL_SECONDS = 50  # under the minute after which many proxies drop a silent connection
BODY_LIMIT = 1024 * 1024
GAME_PREFIX = "agones.dev/sdk-"

# The API server allows an object 256 KiB of annotations, and the bus 512 KiB in all.
_METADATA_LIMIT = 64 * 1024
_LISTS_LIMIT = 256 * 1024
_LONGEST_RESERVATION = 100 * 365 * 86400


class Code(IntEnum):
    """gRPC's status codes."""

    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12


class RefusedError(Exception):
    """A call that changed nothing. Like Agones', its message starts with the code in words."""

    def __init__(self, code: Code, cause: str) -> None:
        super().__init__(f"{code.name.lower().replace('_', ' ')}. {cause}")
        self.code, self.cause = code, cause


class SdkState(StrEnum):
    SCHEDULED = "Scheduled"
    READY = "Ready"
    RESERVED = "Reserved"
    ALLOCATED = "Allocated"
    SHUTDOWN = "Shutdown"
    UNHEALTHY = "Unhealthy"

    @property
    def is_final(self) -> bool:
        return self in (SdkState.SHUTDOWN, SdkState.UNHEALTHY)

    @property
    def is_taken(self) -> bool:
        return self in (SdkState.RESERVED, SdkState.ALLOCATED)


class TypedAddress(Model, frozen=True):
    type: str
    address: str


class NamedPort(Model, frozen=True):
    name: str = ""
    port: int = 0


class SdkView(Model, frozen=True):
    """A server as its game sees it."""

    name: str
    namespace: str
    uid: str
    created_at: Time
    resource_version: str = ""
    generation: int = 0
    deleted_at: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    state: SdkState = SdkState.SCHEDULED
    reserved_until: Time | None = None
    address: str = ""
    addresses: tuple[TypedAddress, ...] = ()
    ports: tuple[NamedPort, ...] = ()
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}

    def counter(self, name: str) -> Counter:
        if name not in self.counters:
            raise RefusedError(Code.NOT_FOUND, f"counter not found: {name[:80]}")
        return self.counters[name]

    def value_list(self, name: str) -> ValueList:
        if name not in self.lists:
            raise RefusedError(Code.NOT_FOUND, f"list not found: {name[:80]}")
        return self.lists[name]


class SetState(Model, frozen=True, tag=True):
    state: SdkState
    at: Time  # by the node's clock, like the start of a container
    seconds: int = 0  # of a reservation; 0 has no end
    ends: Time | None = None  # the change is the end of this reservation, and void once that is over


class SetLabel(Model, frozen=True, tag=True):
    key: str
    value: str


class SetAnnotation(Model, frozen=True, tag=True):
    key: str
    value: str


class UpdateCounter(Model, frozen=True, tag=True):
    name: str
    capacity: int | None = None
    count: int | None = None
    difference: int = 0


class UpdateList(Model, frozen=True, tag=True):
    name: str
    capacity: int | None = None
    values: tuple[str, ...] | None = None


class AddValue(Model, frozen=True, tag=True):
    name: str
    value: str


class RemoveValue(Model, frozen=True, tag=True):
    name: str
    value: str


Change = SetState | SetLabel | SetAnnotation | UpdateCounter | UpdateList | AddValue | RemoveValue


class Entry(Model, frozen=True):
    """A change on its way. One sidecar's are numbered in order, so that a repeat is not applied twice."""

    number: int
    change: Change
    age: float = 0  # seconds since the game asked for it
    promised: bool = False  # the game has been told that it is done


class Batch(Model, frozen=True):
    sidecar: str  # new for each process
    entries: tuple[Entry, ...]


class Snapshot(Model, frozen=True):
    view: SdkView
    game_version: int
    pod_version: int
    reachable: bool = True  # its address and ports are known
    game_started_at: Time | None = None  # None while the game's container is not running
    sidecar: str = ""
    applied: int = 0  # the last of that sidecar's entries that the view includes


class Refusal(Model, frozen=True):
    code: Code
    cause: str


class BatchReply(Model, frozen=True):
    snapshot: Snapshot
    refusals: dict[int, Refusal] = {}  # by the entry's number


def applied(view: SdkView, change: Change, *, promised: bool = False) -> SdkView:
    """Raises RefusedError. A promised count that no longer fits stops at its bound, as in Agones."""
    try:
        match change:
            case SetState():
                return _with_state(view, change)
            case SetLabel() | SetAnnotation():
                return _with_metadata(view, change)
            case UpdateCounter(name):
                counter = _updated_counter(view.counter(name), change, clamped=promised)
                return replace(view, counters=view.counters | {name: counter})
            case UpdateList(name):
                return _with_list(view, name, _updated_list(view.value_list(name), change))
            case AddValue(name, value):
                if not (values := view.value_list(name)).available:  # Agones looks at this before the value
                    raise OutOfRangeError(f"the list is at its capacity of {values.capacity}")
                return _with_list(view, name, values.append(value))
            case RemoveValue(name, value):
                return _with_list(view, name, view.value_list(name).remove(value))
    except OutOfRangeError as error:
        raise RefusedError(Code.OUT_OF_RANGE, str(error)) from error
    except DuplicateValueError as error:
        raise RefusedError(Code.ALREADY_EXISTS, str(error)) from error
    except MissingValueError as error:
        raise RefusedError(Code.NOT_FOUND, str(error)) from error


def _with_state(view: SdkView, change: SetState) -> SdkView:
    """Agones accepts any change of state, and ignores it once the server is on its way out."""
    if view.state.is_final or change.ends not in (None, view.reserved_until):
        return view
    until: datetime | None = None
    if change.state is SdkState.RESERVED and 0 < change.seconds <= _LONGEST_RESERVATION:
        until = change.at + timedelta(seconds=change.seconds)
    return replace(view, state=change.state, reserved_until=until)


def _with_metadata(view: SdkView, change: SetLabel | SetAnnotation) -> SdkView:
    key, value = GAME_PREFIX + change.key, change.value
    if not (labels.is_key(change.key) and labels.is_key(key)):
        rule = "up to 59 letters, digits, '-', '_' and '.', with a letter or a digit at each end"
        raise RefusedError(Code.INVALID_ARGUMENT, f"the key {change.key[:80]!r} must be {rule}")
    if isinstance(change, SetAnnotation):
        view = replace(view, annotations=view.annotations | {key: value})
    elif labels.is_value(value):
        view = replace(view, labels=view.labels | {key: value})
    else:
        raise RefusedError(Code.INVALID_ARGUMENT, f"{value[:80]!r} is not a label value; use an annotation")
    own = [each for each in (*view.labels.items(), *view.annotations.items()) if each[0].startswith(GAME_PREFIX)]
    _check_size("the game's labels and annotations", own, _METADATA_LIMIT)
    return view


def _updated_counter(counter: Counter, change: UpdateCounter, *, clamped: bool) -> Counter:
    capacity = counter.capacity if change.capacity is None else change.capacity
    resized = counter.with_capacity(capacity)
    if change.count is None and not change.difference:
        return resized
    count = (counter.count if change.count is None else change.count) + change.difference
    return resized.with_count(max(0, min(count, capacity)) if clamped else count)


def _updated_list(old: ValueList, change: UpdateList) -> ValueList:
    """Values that stay keep their places, and those beyond the capacity are dropped, as in Agones."""
    values = old.values
    if change.values is not None:
        wanted = dict.fromkeys(change.values)
        values = tuple(dict.fromkeys(value for value in old.values if value in wanted) | wanted)
    return ValueList(values).with_capacity(old.capacity if change.capacity is None else change.capacity)


def _with_list(view: SdkView, name: str, values: ValueList) -> SdkView:
    lists = view.lists | {name: values}
    if not set(values.values) <= set(view.lists[name].values):
        _check_size("the server's lists", lists, _LISTS_LIMIT)
    return replace(view, lists=lists)


def _check_size(what: str, value: object, limit: int) -> None:
    if len(msgspec.json.encode(value)) > limit:
        raise RefusedError(Code.RESOURCE_EXHAUSTED, f"{what} would be larger than {limit // 1024} KiB")
