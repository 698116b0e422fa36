"""Reads all that a release has to know of a namespace."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from msgspec import Raw

from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import (
    CONTROLLER,
    CRD,
    DEPLOYMENT,
    HPA,
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    POD,
    REPLICA_SET,
    RESOURCE_QUOTA,
    SERVICE,
    SLA,
    STATEFUL_SET,
    Kind,
    T,
)
from trimtab.api.meta import Key, Model, Object
from trimtab.api.owners import Lookup, typed_lookup
from trimtab.api.pause import Scope
from trimtab.api.reading import UnreadableError, read
from trimtab.api.size import Resource
from trimtab.capacity.accounting import free_room
from trimtab.kube.client import Kube, ignoring
from trimtab.messages.samples import Usage
from trimtab.metrics.config import MetricsConfig
from trimtab_cli.owners import read_owners
from trimtab_cli.usage import read_usage
from trimtab_resizer.role import ROLE as RESIZER

OURS: tuple[Kind[Any], ...] = (SLA, IHPA, PORTRAIT, REPLICA_PROFILE, GAME_SERVER_SET)
TEMPLATED: tuple[Kind[Any], ...] = (DEPLOYMENT, STATEFUL_SET, REPLICA_SET)
SCALABLE: tuple[Kind[Any], ...] = (*TEMPLATED, CONTROLLER)
THEIRS: tuple[Kind[Any], ...] = (*TEMPLATED, POD, SERVICE, HPA)
_IF_PERMITTED: tuple[Kind[Any], ...] = (CONTROLLER, LIMIT_RANGE, RESOURCE_QUOTA)
_CONTAINER_KEY = re.compile(r'k:\{"name":"(.+)"\}')
_RESIZERS = (RESIZER.account, "trimtab")  # as field managers; the second is a release


@dataclass
class Survey:
    objects: Mapping[Kind[Any], Sequence[Any]]
    lookup: Lookup = lambda *_: None
    resized: dict[str, Collection[str]] = field(default_factory=dict)  # the containers that trimtab has, by pod
    usage: dict[tuple[str, str], Usage] = field(default_factory=dict)  # by pod and container
    free_room: dict[str, dict[Resource, int]] = field(default_factory=dict)  # of the nodes that can be read
    namespace: Object | None = None
    unreadable: list[str] = field(default_factory=list)

    def __getitem__(self, kind: Kind[T]) -> Sequence[T]:
        return self.objects.get(kind, ())

    def named(self, kind: Kind[T], name: str) -> T | None:
        return next((each for each in self[kind] if each.key.name == name), None)


class _Writer(Model, frozen=True):
    manager: str = ""
    subresource: str = ""
    fields_v1: Raw = Raw()  # any client may put anything here


class _Provenance(Model, frozen=True):
    name: str
    namespace: str = ""
    managed_fields: tuple[_Writer, ...] = ()

    @property
    def resized_containers(self) -> set[str]:
        """Those with a size that trimtab was the last to write. The API server keys each as k:{"name":"api"}."""
        names = set()
        for writer in self.managed_fields:
            if writer.manager in _RESIZERS and writer.subresource == "resize":
                spec = msgspec.json.decode(writer.fields_v1 or b"{}").get("f:spec", {})
                keys = (*spec.get("f:containers", ()), *spec.get("f:initContainers", ()))
                names |= {match[1] for key in keys if (match := _CONTAINER_KEY.fullmatch(key))}
        return names


class _Written(Model, frozen=True):
    metadata: _Provenance


async def our_kinds(kube: Kube) -> list[Kind[Any]]:
    """Not those that Kapacity or OpenKruise Game still serves here: their finalizers and pods are their own."""
    kinds = []
    for kind in OURS:
        with ignoring(403):
            found = await kube.get(CRD, Key("", f"{kind.plural}.{kind.group}"))
            if found is None or found.metadata.labels.get("app.kubernetes.io/part-of") != "trimtab":
                continue
        kinds.append(kind)
    return kinds


async def namespaces_of(kube: Kube, scope: Scope, kinds: Sequence[Kind[Any]]) -> set[str]:
    """Those with one of our resources, or with a resized pod that has outlived its SLA."""
    if scope.namespace:
        return {scope.namespace}
    found = {each.key.namespace for kind in kinds for each in await kube.list(replace(kind, type=Object))}
    async for page, _ in kube.pages(POD):
        pods = (msgspec.json.decode(raw, type=_Written).metadata for raw in page)
        found |= {pod.namespace for pod in pods if pod.resized_containers}
    return found


async def survey(kube: Kube, namespace: str, kinds: Sequence[Kind[Any]], metrics: MetricsConfig) -> Survey:
    objects: dict[Kind[Any], list[Any]] = {kind: [] for kind in (*kinds, *THEIRS, *_IF_PERMITTED)}
    found = Survey(objects)
    for kind, items in objects.items():
        with ignoring(403, 404) if kind in _IF_PERMITTED else ignoring(404):
            items += await _read_all(kube, kind, namespace, found)
    resized = [pod for pod in found[POD] if pod.key.name in found.resized]
    if not resized:
        return found

    listed = {(kind, each.key): each for kind in SCALABLE for each in found[kind]}
    found.lookup = await read_owners(kube, resized, typed_lookup(SCALABLE, lambda *key: listed.get(key)))
    names = [pod.key.name for pod in found[POD]]
    for container in set().union(*found.resized.values()):
        usage = await read_usage(kube, metrics, namespace, container, names)
        found.usage |= {(pod, container): each for pod, each in usage.items()}
    with ignoring(403):
        found.namespace = await kube.get(NAMESPACE, Key("", namespace))

    owners = {pod.metadata.controller for pod in resized}
    nodes = {pod.spec.node_name for pod in found[POD] if pod.spec.node_name and pod.metadata.controller in owners}
    with ignoring(403):
        for name in nodes:
            with suppress(UnreadableError):
                if node := await kube.get(NODE, Key("", name)):
                    found.free_room[name] = free_room(node, await kube.pods_on(name))
    return found


async def _read_all(kube: Kube, kind: Kind[T], namespace: str, found: Survey) -> list[T]:
    """Also notes, in the survey, what has been resized and what cannot be read."""
    items = []
    for raw in [raw async for page, _ in kube.pages(kind, namespace) for raw in page]:
        about = msgspec.json.decode(raw, type=_Written).metadata
        if containers := about.resized_containers:
            found.resized[about.name] = containers
        try:
            items.append(read(kind, raw))
        except UnreadableError as error:
            found.unreadable.append(f"{kind.token}/{about.name} in {namespace} is left alone: {error.problem}")
    return items
