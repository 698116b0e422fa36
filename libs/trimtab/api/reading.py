"""Reads one object as the API server has stored it. What cannot be read is that object's fault alone."""

import re
from collections.abc import Callable

import msgspec
from msgspec import Raw, field

from trimtab.api.decoding import convert, without_nulls
from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Identity, Model
from trimtab.api.nesting import CUT, DEPTH_LIMIT
from trimtab.api.pod import Pod
from trimtab.api.size import Requirements, ResourceList
from trimtab.errors import InputError, UnavailableError

_TIME_OUT_OF_RANGE = re.compile(rb'(?<=[^\\]"):\s*"(?:0000|-\d+|\d{5,})-\d\d-\d\dT[\d:.+Z-]+"')


class UnreadableError(UnavailableError):
    def __init__(self, kind: str, identity: Identity, cause: str) -> None:
        super().__init__(f"{kind} {identity.key} cannot be read: {cause}")
        self.kind, self.identity, self.cause = kind, identity, cause

    @property
    def problem(self) -> str:
        """As it is said on the object itself."""
        return f"it cannot be read: {self.cause}"


class _Identified(Model, frozen=True):
    metadata: Identity


def identity_of(raw: Raw | bytes) -> Identity:
    """It can be read of any object, however odd the rest is."""
    return msgspec.json.decode(raw, type=_Identified).metadata


def read(kind: Kind[T], raw: Raw | bytes, on_ignored: Callable[[str], None] = lambda _: None) -> T:
    """Raises UnreadableError. `on_ignored` is told of odd values that the object can do without."""
    try:
        item = msgspec.json.decode(raw, type=kind.type)
    except msgspec.ValidationError:
        item = _read_leniently(kind, bytes(raw), on_ignored)
    if CUT in bytes(raw):
        if CUT in msgspec.json.encode(item):
            raise UnreadableError(kind.name, identity_of(raw), f"it is nested over {DEPTH_LIMIT} levels deep")
        on_ignored(f"a field that is nested over {DEPTH_LIMIT} levels deep is ignored")
    return item


def _read_leniently(kind: Kind[T], raw: bytes, on_ignored: Callable[[str], None]) -> T:
    """Go writes an empty list or time as null, and has years that Python does not."""
    text, odd_times = _TIME_OUT_OF_RANGE.subn(b":null", raw)
    try:
        item = convert(without_nulls(msgspec.json.decode(text)), kind.type)
    except InputError as error:
        raise UnreadableError(kind.name, identity_of(raw), str(error)) from error
    if odd_times:
        on_ignored("a time outside the years 1 to 9999 is ignored")
    return item


class _Container(Model, frozen=True):
    """In a spec or in a status."""

    name: str
    resources: Requirements | None = None
    allocated_resources: ResourceList = {}
    restart_policy: str = ""


class _Spec(Model, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    node_name: str = ""
    overhead: ResourceList = {}
    resources: Requirements | None = None


class _Status(Model, frozen=True):
    phase: str = ""
    container_statuses: tuple[_Container, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()


class _Resources(_Identified, frozen=True):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = _Status()


def resources_of(pod: Raw | bytes) -> Pod:
    """The pod with nothing but its name, its node and its resources, all of which the API server has checked."""
    return msgspec.convert(msgspec.to_builtins(msgspec.json.decode(pod, type=_Resources)), Pod)
