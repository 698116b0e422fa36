"""Turns what the API server sent into what may go on the bus."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from trimtab.api.catalogue import ANNOTATIONS
from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Key
from trimtab.api.reading import UnreadableError, identity_of, read, resources_of
from trimtab.api.workloads import PodTemplate
from trimtab.capacity.stand_ins import is_beyond_any_node, taken_by
from trimtab.messages.reconcile import ReconcileEvent, Stub
from trimtab.messages.subject import MESSAGE_LIMIT, escape, unescape


def has_subject(key: Key) -> bool:
    """The API server puts no limit on the names of some kinds, such as Events and disruption budgets."""
    return unescape(escape(key.name)) == key.name


def event_for(kind: Kind[Any], raw: Raw, on_ignored: Callable[[str], None] = lambda _: None) -> ReconcileEvent[Any]:
    """The object's listed fields, or a stub if they cannot be published."""
    try:
        item = read(kind, raw, on_ignored)
    except UnreadableError as error:
        return _stub(kind, raw, error.problem)
    if kind is POD and is_beyond_any_node(item):
        return _stub(kind, raw, "it claims more CPU or memory than any node has")
    event = ReconcileEvent(_screened(kind.for_bus(item) if kind.for_bus else item))
    if len(raw) > MESSAGE_LIMIT // 2 and len(msgspec.json.encode(event)) > MESSAGE_LIMIT:
        return _stub(kind, raw, f"it is larger than {MESSAGE_LIMIT // 1024} KiB")
    return event


def _screened(item: Any) -> Any:
    """Without the annotations that nobody reads, also in a workload's template."""
    if isinstance(template := getattr(getattr(item, "spec", None), "template", None), PodTemplate):
        item = replace(item, spec=replace(item.spec, template=_screened(template)))
    annotations = {name: value for name, value in item.metadata.annotations.items() if name.startswith(ANNOTATIONS)}
    return replace(item, metadata=replace(item.metadata, annotations=annotations))


def _stub(kind: Kind[Any], raw: Raw, problem: str) -> ReconcileEvent[Any]:
    """A pod's says what it takes from its node, or one tenant's odd pod would stop every resize there."""
    identity = identity_of(raw)
    stub = Stub(problem[:300], identity.uid, identity.generation)
    if kind is POD:
        pod = resources_of(raw)
        stub = replace(stub, node=pod.spec.node_name, takes=taken_by(pod))
    return ReconcileEvent(stub=stub)
