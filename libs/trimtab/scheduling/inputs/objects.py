"""Collects the objects of manifests, lists and snapshots, and remembers where each came from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.decoding import convert, decode, loosely, within
from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key, Object
from trimtab.api.reading import UnreadableError, read, resources_of
from trimtab.capacity.stand_ins import stand_in_for
from trimtab.errors import InputError
from trimtab.scheduling.config import Configuration
from trimtab.scheduling.inputs.documents import Document, read_documents
from trimtab.scheduling.inputs.folders import files_at
from trimtab.scheduling.inputs.keys import stray_keys
from trimtab.scheduling.inputs.other_workloads import OTHER_WORKLOADS, as_built_in

_BY_NAME = {kind.name: kind for kind in kinds.SCHEDULING}
_OTHERS = {(kind.group, kind.name): kind for kind in OTHER_WORKLOADS}
_ABSENT = Raw(b"null")
HELM_HOOK = "helm.sh/hook"
_HELM_TESTS = {"test", "test-success", "test-failure"}
_MAX_REMARKS = 20
LIVE = "the cluster"  # as a source. A file is refused for a bad object, and a cluster loses only that object


def left_out(kind: Kind[Any], key: Key, cause: object) -> str:
    return f"{kind.name} {key} is left out{', but for its requests' if kind is kinds.POD else ''}: {cause}"


class Found(NamedTuple):
    kind: Kind[Any]
    item: Any
    source: str

    @property
    def place(self) -> str:
        return f"{self.source}: {self.kind.name} {self.item.key}"


class _Envelope(Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    items: Raw = Raw()


class Objects:
    """A later object replaces an earlier one of the same name, as `kubectl apply` would have it."""

    def __init__(self) -> None:
        self.configuration: tuple[Configuration, str] | None = None  # and its place
        self.ignored: Counter[str] = Counter()
        self.replaced: list[Found] = []  # the earlier ones of a name are in `originals`
        self.originals: dict[tuple[Kind[Any], Key], Any] = {}
        self.empty_files: list[Path] = []
        self.left_out: list[str] = []  # warnings
        self._remarks: list[str] = []
        self._all: dict[tuple[Kind[Any], Key], Found] = {}
        self._by_kind: dict[Kind[Any], dict[Key, Any]] = {kind: {} for kind in (*kinds.SCHEDULING, *OTHER_WORKLOADS)}

    def __iter__(self) -> Iterator[Found]:
        return iter(self._all.values())

    def of(self, kind: Kind[T]) -> dict[Key, T]:
        return self._by_kind[kind]

    def named(self, kind: Kind[T]) -> dict[str, T]:
        return {key.name: item for key, item in self.of(kind).items()}

    @property
    def unread(self) -> list[str]:
        """Warnings of the files, keys and kinds that play no part."""
        more = ["more of the input is not read than is listed here"] * (len(self._remarks) > _MAX_REMARKS)
        ignored = ", ".join(f"{count} {kind}" for kind, count in sorted(self.ignored.items()))
        return [*self._remarks[:_MAX_REMARKS], *more, *[f"ignored: {ignored}"] * bool(ignored)]

    def read(self, paths: Iterable[Path]) -> "Objects":
        for file in [file for path in paths for file in files_at(path, self._remarks)]:
            remarks: list[str] = []
            with within(str(file)):
                documents = read_documents(file, remarks)
                self._remarks += (f"{file}: {remark}" for remark in remarks)
                self.add_documents(documents, str(file))
            if not documents:
                self.empty_files.append(file)
        return self

    def add_documents(self, documents: Iterable[Document], source: str) -> None:
        for line, raw in documents:
            self._add_any(raw, source, f"line {line}", None, nested=0)

    def add(self, kind: Kind[Any], raw: Raw, source: str, position: str = "") -> None:
        try:
            item = msgspec.json.decode(raw, type=kind.type)
        except msgspec.ValidationError:
            item = self._decode_leniently(kind, raw, position)
        namespace = (item.metadata.namespace or "default") if kind.namespaced else ""
        if namespace != item.metadata.namespace:
            item = replace(item, metadata=replace(item.metadata, namespace=namespace))
        if HELM_HOOK in item.metadata.annotations and _is_helm_test(item):
            self.ignored[f"{kind.name} of helm test"] += 1
            return
        self.put(found := Found(kind, as_built_in(item), source))
        if len(self._remarks) <= _MAX_REMARKS:
            self._remarks += (f"{found.place}: {stray}" for stray in stray_keys(kind, raw))

    def add_live(self, kind: Kind[Any], raw: Raw) -> None:
        try:
            self.put(Found(kind, as_built_in(read(kind, raw)), LIVE))
        except UnreadableError as error:
            self.left_out.append(left_out(kind, error.identity.key, error.problem))
            if kind is kinds.POD and (pod := resources_of(raw)).spec.node_name:
                self.put(Found(kind, stand_in_for(pod), LIVE))

    def put(self, found: Found) -> None:
        key = found.item.key
        if not key.name:
            raise InputError(f"{found.kind.name}: metadata.name", "it is empty")
        if (found.kind, key) in self._all:
            self.replaced.append(found)
            self.originals.setdefault((found.kind, key), self._all[found.kind, key].item)
        self._all[found.kind, key] = found
        self._by_kind[found.kind][key] = found.item

    def remove(self, kind: Kind[Any], key: Key) -> None:
        self._all.pop((kind, key), None)
        self._by_kind[kind].pop(key, None)

    def _add_any(self, raw: Raw, source: str, position: str, implied: str | None, nested: int) -> None:
        try:
            envelope = msgspec.json.decode(raw, type=_Envelope)
        except msgspec.ValidationError:
            if not bytes(raw).startswith(b"[") or nested:
                raise InputError(position, "this is not a Kubernetes object", "give manifests or a snapshot") from None
            envelope = _Envelope(kind="List", items=raw)
        name, version = envelope.kind or implied, envelope.api_version
        if (kind := _BY_NAME.get(name or "")) and (not version or version.rpartition("/")[0] == kind.group):
            self.add(kind, raw, source, position)
        elif other := _OTHERS.get(((version or "batch/v1").rpartition("/")[0], name or "")):
            self.add(other, raw, source, position)
        elif envelope.items and (name or "List").endswith("List") and nested < 3:
            for index, item in enumerate(_items(envelope.items, f"{position}: items")):
                self._add_any(item, source, f"{position}: items[{index}]", (name or "")[:-4] or None, nested + 1)
        elif name == "KubeSchedulerConfiguration":
            self._configure(raw, source, name)
        elif name is None:
            self._add_snapshot(raw, source, position)
        elif kind and "." not in (version or "").partition("/")[0]:
            raise InputError(f"{position}: apiVersion", f"{name} is not in {version!r}", f"use {kind.api_version}")
        elif not (name.isascii() and name.isalnum()) or (not kind and name.lower() in map(str.lower, _BY_NAME)):
            raise InputError(f"{position}: kind", f"{name[:60]!r} is not a kind", "check its spelling and case")
        else:
            self.ignored[name] += 1

    def _add_snapshot(self, raw: Raw, source: str, position: str) -> None:
        parts = msgspec.json.decode(raw, type=dict[str, Raw])
        if "metadata" in parts or parts.keys().isdisjoint(kinds.IN_SNAPSHOT):
            raise InputError(position, "this has no kind, and is not a simulator snapshot", "add apiVersion and kind")
        for key, kind in (*kinds.IN_SNAPSHOT.items(), ("systemNamespaces", kinds.NAMESPACE)):
            for index, item in enumerate(_items(parts.get(key, _ABSENT), key)):
                self.add(kind, item, source, f"{key}[{index}]")
        strays = parts.keys() - {*kinds.IN_SNAPSHOT, "systemNamespaces", "schedulerConfig"}
        self._remarks += (
            f"{source}: {key[:60]} is not a part of a snapshot, and is not read" for key in sorted(strays)
        )
        if parts.get("schedulerConfig", _ABSENT) != _ABSENT:
            self._configure(parts["schedulerConfig"], source, "schedulerConfig")

    def _configure(self, raw: Raw, source: str, position: str) -> None:
        with within(position):
            self.configuration = decode(raw, Configuration), f"{source}: {position}"

    def _decode_leniently(self, kind: Kind[T], raw: Raw, position: str) -> Object:
        with within(position):
            value = loosely(raw)
        position = f"{position}: {kind.name}".removeprefix(": ")
        metadata = value.get("metadata") if isinstance(value, dict) else None
        if isinstance(metadata, dict):
            if isinstance(prefix := metadata.get("generateName"), str):
                metadata.setdefault("name", f"{prefix}{len(self.of(kind))}")
            if isinstance(name := metadata.get("name"), str):
                position = f"{kind.name} {Key(metadata.get('namespace', 'default') if kind.namespaced else '', name)}"
        with within(position):
            return convert(value, kind.type)


def _is_helm_test(item: Object) -> bool:
    """helm template prints it, but helm install does not create it."""
    hooks = {hook.strip() for hook in item.metadata.annotations[HELM_HOOK].split(",")}
    return hooks <= _HELM_TESTS and not item.metadata.uid


def _items(raw: Raw, place: str) -> list[Raw]:
    try:
        return msgspec.json.decode(raw, type=list[Raw] | None) or []
    except msgspec.ValidationError:
        raise InputError(place, "expected a list") from None
