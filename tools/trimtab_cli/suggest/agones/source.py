"""Finds a Fleet and its FleetAutoscaler, in files or in a cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from trimtab.api.decoding import convert, loosely, within
from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key, Model, Object
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.settings import KubeSettings
from trimtab.scheduling.inputs.documents import read_documents
from trimtab_cli.suggest.agones.resources import FLEET, FLEET_AUTOSCALER, Fleet, FleetAutoscaler, unread_fields


class Manifest(NamedTuple):
    place: str
    content: Json

    def is_a(self, kind: Kind[Any]) -> bool:
        return (self.content.get("apiVersion"), self.content.get("kind")) == (kind.api_version, kind.name)

    def read(self, type_: type[T]) -> T:
        with within(self.place):
            return convert(self.content, type_)


class Originals(NamedTuple):
    fleet: Fleet
    autoscaler: FleetAutoscaler | None
    unread: list[str]


class _List(Model, frozen=True):
    items: tuple[Json, ...] | None = None


class _Aim(Model, frozen=True):
    fleet_name: str = ""


class _Aimed(Object, frozen=True):
    """Enough of a FleetAutoscaler to pass over another Fleet's, whatever is wrong with it."""

    spec: _Aim = _Aim()


async def find_originals(files: Sequence[Path], cluster: KubeSettings, namespace: str | None, name: str) -> Originals:
    """With files, the name may be empty if they hold one Fleet. Raises InputError."""
    if files:
        found = _originals(_in_files(files), Key(namespace or "", name), ", ".join(map(str, files)))
        about = replace(found.fleet.metadata, namespace=namespace or found.fleet.key.namespace)
        return found._replace(fleet=replace(found.fleet, metadata=about))
    key = Key(namespace or context_namespace(cluster), name)
    async with Kube(cluster, "trimtab") as kube:
        return _originals(await _in_cluster(kube, key), key, f"namespace {key.namespace}")


def _in_files(paths: Sequence[Path]) -> list[Manifest]:
    manifests = []
    for path in paths:
        with within(str(path)):
            documents = read_documents(path)
        for line, raw in documents:
            with within(place := f"{path}: line {line}"):
                content = convert(loosely(raw), Json)
                items = convert(content, _List).items
            manifests += [Manifest(place, each) for each in ((content,) if items is None else items)]
    return manifests


async def _in_cluster(kube: Kube, key: Key) -> list[Manifest]:
    manifests = []
    with ignoring(404):
        manifests.append(Manifest(f"Fleet {key}", loosely(await kube.request("GET", FLEET.path(*key)))))
        autoscalers = loosely(await kube.request("GET", FLEET_AUTOSCALER.path(key.namespace)))["items"]
        manifests += [Manifest(f"FleetAutoscaler {each['metadata']['name']}", each) for each in autoscalers]
    return manifests


def _originals(manifests: Sequence[Manifest], key: Key, searched: str) -> Originals:
    """An empty name or namespace, in the key or in a manifest, matches any. Raises InputError."""
    fleets = [each for each in manifests if each.is_a(FLEET) and _matches(each.read(Object).key, key)]
    if not fleets:
        remedy = f"name a Fleet of {FLEET.api_version}, in the cluster or in the files of --from"
        raise InputError(searched, f"there is no Fleet {key.name}".rstrip(), remedy)
    if len(fleets) > 1:
        names = ", ".join(str(each.read(Object).key) for each in fleets[:10])
        raise InputError(searched, f"there are several Fleets: {names}", "choose one with fleet/NAME and --namespace")
    fleet = fleets[0].read(Fleet)
    unread = [*unread_fields(fleets[0].content["spec"], fleet.spec, "The Fleet's spec")]

    aimed = [each for each in manifests if each.is_a(FLEET_AUTOSCALER) and _matches(_target(each), fleet.key)]
    if len(aimed) > 1:
        raise InputError(aimed[1].place, f"it is a second FleetAutoscaler of {fleet.key.name}", "keep one")
    autoscaler = aimed[0].read(FleetAutoscaler) if aimed else None
    if autoscaler:
        unread += unread_fields(aimed[0].content["spec"], autoscaler.spec, "The FleetAutoscaler's spec")
    return Originals(fleet, autoscaler, unread)


def _target(autoscaler: Manifest) -> Key:
    aimed = autoscaler.read(_Aimed)
    return Key(aimed.key.namespace, aimed.spec.fleet_name)


def _matches(one: Key, other: Key) -> bool:
    return all(ours == theirs or "" in (ours, theirs) for ours, theirs in zip(one, other, strict=True))
