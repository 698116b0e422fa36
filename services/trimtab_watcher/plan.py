"""Turns what the API server sent into what may go on the bus."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Model
from trimtab.api.pod import MIRROR_ANNOTATION
from trimtab.messages.reconcile import ReconcileEvent, Stub
from trimtab.messages.subject import MESSAGE_LIMIT


class _Identity(Model, frozen=True):
    name: str = ""  # a bookmark has none
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""


class _Placement(Model, frozen=True):
    node_name: str = ""


class Header(Model, frozen=True):
    """What can be read of any object, however odd the rest is."""

    metadata: _Identity
    spec: _Placement | None = None

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)


def header_of(raw: Raw) -> Header:
    return msgspec.json.decode(raw, type=Header)


def event_for(kind: Kind[Any], raw: Raw) -> ReconcileEvent[Any]:
    """The object's listed fields, or a stub if they cannot be published."""
    try:
        item = msgspec.json.decode(raw, type=kind.type)
    except msgspec.ValidationError as error:
        return _stub(raw, f"it cannot be read: {error}")
    # Annotations can hold anything; last-applied-configuration holds the whole manifest, `env` included.
    annotations = {
        name: value
        for name, value in item.metadata.annotations.items()
        if name.startswith("trimtab.io/") or name == MIRROR_ANNOTATION
    }
    event = ReconcileEvent(replace(item, metadata=replace(item.metadata, annotations=annotations)))
    if len(raw) > MESSAGE_LIMIT // 2 and len(msgspec.json.encode(event)) > MESSAGE_LIMIT:
        return _stub(raw, f"it is larger than {MESSAGE_LIMIT // 1024} KiB")
    return event


def _stub(raw: Raw, problem: str) -> ReconcileEvent[Any]:
    header = header_of(raw)
    node = header.spec.node_name if header.spec else ""
    return ReconcileEvent(stub=Stub(problem[:300], header.metadata.uid, header.metadata.generation, node))
