"""Reads one object as the API server has stored it. What cannot be read is that object's fault alone."""

import msgspec
from msgspec import Raw, field

from trimtab.api.decoding import convert, without_nulls
from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Identity, Model
from trimtab.api.nesting import CUT, DEPTH_LIMIT
from trimtab.api.pod import Pod
from trimtab.api.size import Requirements, ResourceList
from trimtab.errors import InputError, UnavailableError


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


def read(kind: Kind[T], raw: Raw | bytes) -> T:
    """Raises UnreadableError."""
    try:
        item = _decode(raw, kind.type)
    except InputError as error:
        raise UnreadableError(kind.name, identity_of(raw), str(error)) from error
    if was_cut(raw) and CUT in msgspec.json.encode(item):
        raise UnreadableError(kind.name, identity_of(raw), f"it is nested over {DEPTH_LIMIT} levels deep")
    return item


def was_cut(raw: Raw | bytes) -> bool:
    return CUT in bytes(raw)


def _decode(raw: Raw | bytes, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=type_)
    except msgspec.ValidationError:  # Go writes an empty list or time as null
        return convert(without_nulls(msgspec.json.decode(raw)), type_)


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
