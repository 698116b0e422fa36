"""CustomResourceDefinitions, generated from the types, and the check that a cluster's copy keeps our fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from trimtab.api.kinds import Kind
from trimtab.api.schema import SERVER_DEFAULT
from trimtab.api.schema import Json as Json

INSTALL_COMMAND = "trimtab crds | kubectl apply --server-side --force-conflicts -f -"


def column(name: str, path: str, type_: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": type_, "jsonPath": path} | ({"priority": 1} if wide else {})


@dataclass(frozen=True)
class Definition:
    kind: Kind[Any]
    columns: tuple[Json, ...]
    short_names: tuple[str, ...] = ()
    status_subresource: bool = False
    scale_subresource: bool = False  # over spec.replicas, status.replicas and status.labelSelector
    adds_to_spec: bool = True  # whether the other project's CRD of this name would prune a field of the spec
    # Fields that every release of ours adds to the other project's spec. A CRD without one is theirs, not an older one.
    additions: tuple[str, ...] = ()
    rules: tuple[Json, ...] = ()  # CEL over the whole object, which alone can see its name
    whole: type | None = None  # the type that lists every field, if the kind's own is trimmed for the bus

    @property
    def name(self) -> str:
        return f"{self.kind.plural}.{self.kind.group}"

    @property
    def version(self) -> str:
        return self.kind.api_version.rpartition("/")[2]

    @cached_property
    def schema(self) -> Json:
        (root,), components = msgspec.json.schema_components([self.whole or self.kind.type], ref_template="{name}")
        schema = _structural(root, components)
        text = {"type": "string"}
        schema["properties"] |= {"apiVersion": text, "kind": dict(text), "metadata": {"type": "object"}}
        if "observedGeneration" in (status := schema["properties"].get("status", {})).get("properties", ()):
            status["default"] = {"observedGeneration": -1}  # kstatus takes an object with no status for ready
        if self.rules:
            schema["x-kubernetes-validations"] = list(self.rules)
        return schema | {"required": ["spec"]}

    @property
    def subresources(self) -> Json:
        scale = {
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.labelSelector",
        }
        return ({"status": {}} if self.status_subresource else {}) | (
            {"scale": scale} if self.scale_subresource else {}
        )

    def manifest(self) -> Json:
        names: Json = {
            "kind": self.kind.name,
            "listKind": f"{self.kind.name}List",
            "plural": self.kind.plural,
            "singular": self.kind.token,
            "categories": ["trimtab"],
        }
        version: Json = {
            "name": self.version,
            "served": True,
            "storage": True,
            "additionalPrinterColumns": [*self.columns, column("Age", ".metadata.creationTimestamp", "date")],
            "schema": {"openAPIV3Schema": self.schema},
        }
        if self.short_names:
            names["shortNames"] = list(self.short_names)
        if self.subresources:
            version["subresources"] = self.subresources
        scope = "Namespaced" if self.kind.namespaced else "Cluster"
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": self.name,
                "labels": {"app.kubernetes.io/part-of": "trimtab"},
                # Deleting a CRD deletes every object of its kind, so no uninstall or prune may do it.
                "annotations": {
                    "helm.sh/resource-policy": "keep",
                    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                    "kustomize.toolkit.fluxcd.io/prune": "disabled",
                },
            },
            "spec": {"group": self.kind.group, "names": names, "scope": scope, "versions": [version]},
        }

    def missing_from(self, installed: Json) -> list[str]:
        """Our fields that the API server would prune under the installed definition."""
        version: Json = next((v for v in installed["spec"]["versions"] if v["name"] == self.version), {})
        missing = list(_pruned(self.schema, version.get("schema", {}).get("openAPIV3Schema", {})))
        served = version.get("subresources", {})
        return missing + [f"the {name} subresource" for name in self.subresources if name not in served]

    def is_foreign(self, installed: Json) -> bool:
        missing = self.missing_from(installed)
        return any(f"spec.{field}.".startswith(f"{path}.") for field in self.additions for path in missing)

    def complaint(self, installed: Json) -> str:
        """What to tell the operator about the installed definition; empty if it will do."""
        if not (missing := self.missing_from(installed)):
            return ""
        return f"the CRD {self.name} lacks {', '.join(missing)}; run: {INSTALL_COMMAND}"


def _structural(node: Json, components: Json) -> Json:
    """Rewrite JSON Schema into the subset that the API server accepts."""
    node = {key: value for key, value in node.items() if key not in ("title", "default")}
    if "$ref" in node:
        return _structural(components[node.pop("$ref")] | node, components)
    if "anyOf" in node:
        options = [option for option in node.pop("anyOf") if option.get("type") != "null"]
        if len(options) == 1:
            return _structural(options[0] | node, components)
        if {option.get("type") for option in options} != {"integer", "string"}:
            raise TypeError(f"a CRD cannot express the union {options}")
        node["x-kubernetes-int-or-string"] = True
    if SERVER_DEFAULT in node:
        node["default"] = node.pop(SERVER_DEFAULT)
    if "enum" in node:
        node["type"] = "string"
    if node.get("type") == "object" and not node.keys() & {"properties", "additionalProperties"}:
        node["x-kubernetes-preserve-unknown-fields"] = True  # dict[str, Any]
    if "properties" in node:
        node["properties"] = {name: _structural(s, components) for name, s in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _structural(node[key], components)
    return {key: value for key, value in node.items() if value != [] or key == "default"}


def _pruned(ours: Json, theirs: Json, path: str = "") -> Iterator[str]:
    if "items" in ours:
        yield from _pruned(ours["items"], theirs.get("items", {}), path)
    for name, schema in ours.get("properties", {}).items():
        if name in theirs.get("properties", {}):
            yield from _pruned(schema, theirs["properties"][name], f"{path}{name}.")
        elif not theirs.get("x-kubernetes-preserve-unknown-fields") and (path or name in ("spec", "status")):
            yield f"{path}{name}"
