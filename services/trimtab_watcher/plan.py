"""Turns what the API server sent into what may go on the bus."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from trimtab.api.catalogue import ANNOTATIONS
from trimtab.api.kinds import Kind
from trimtab.api.meta import Identity, Key, Model
from trimtab.api.pod import Pod
from trimtab.api.size import RESOURCES, Resource
from trimtab.api.workloads import PodTemplate
from trimtab.capacity.accounting import footprint
from trimtab.messages.reconcile import ReconcileEvent, Stub
from trimtab.messages.subject import MESSAGE_LIMIT


class _Placement(Model, frozen=True):
    node_name: str = ""


class Header(Model, frozen=True):
    """What can be read of any object, however odd the rest is."""

    metadata: Identity
    spec: _Placement | None = None

    @property
    def key(self) -> Key:
        return self.metadata.key


def header_of(raw: Raw) -> Header:
    return msgspec.json.decode(raw, type=Header)


def event_for(kind: Kind[Any], raw: Raw) -> ReconcileEvent[Any]:
    """The object's listed fields, or a stub if they cannot be published."""
    try:
        item = msgspec.json.decode(raw, type=kind.type)
    except msgspec.ValidationError as error:
        return _stub(raw, f"it cannot be read: {error}")
    event = ReconcileEvent(_screened(kind.for_bus(item) if kind.for_bus else item))
    if len(raw) > MESSAGE_LIMIT // 2 and len(msgspec.json.encode(event)) > MESSAGE_LIMIT:
        return _stub(raw, f"it is larger than {MESSAGE_LIMIT // 1024} KiB", _taken_by(item))
    return event


def _screened(item: Any) -> Any:
    """Without the annotations that nobody reads, also in a workload's template."""
    if isinstance(template := getattr(getattr(item, "spec", None), "template", None), PodTemplate):
        item = replace(item, spec=replace(item.spec, template=_screened(template)))
    annotations = {name: value for name, value in item.metadata.annotations.items() if name.startswith(ANNOTATIONS)}
    return replace(item, metadata=replace(item.metadata, annotations=annotations))


def _taken_by(item: object) -> dict[Resource, int] | None:
    """Without it, one tenant's oversized pod would stop every resize on its node."""
    with suppress(ValueError):
        return {resource: footprint(item, resource) for resource in RESOURCES} if isinstance(item, Pod) else None
    return None


def _stub(raw: Raw, problem: str, takes: dict[Resource, int] | None = None) -> ReconcileEvent[Any]:
    header = header_of(raw)
    node = header.spec.node_name if header.spec else ""
    return ReconcileEvent(stub=Stub(problem[:300], header.metadata.uid, header.metadata.generation, node, takes))
