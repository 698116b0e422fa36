"""The objects that a sandbox starts with, and a way to apply any manifest."""

from collections.abc import Iterable, Iterator
from typing import Any

from trimtab.api.crd import Json
from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Object
from trimtab.kube.client import Kube
from trimtab.runtime.role import Role
from trimtab_deploy.bus_address import LABELS

NAMESPACE = "trimtab"
RBAC = "rbac.authorization.k8s.io/v1"
METRICS_APIS = ("metrics.k8s.io/v1beta1", "custom.metrics.k8s.io/v1beta2", "external.metrics.k8s.io/v1beta1")


def kind_of(manifest: Json) -> Kind[Object]:
    """Guesses the plural, which is right for every kind that the sandbox and the tests apply."""
    name = manifest["kind"]
    plural = name.lower()[:-1] + "ies" if name.endswith("y") else name.lower() + ("es" if name.endswith("s") else "s")
    return Kind(name, manifest["apiVersion"], plural, Object)


async def apply(kube: Kube, manifests: Iterable[Json]) -> None:
    for manifest in manifests:
        metadata = manifest["metadata"]
        await kube.apply(kind_of(manifest), Key(metadata.get("namespace", ""), metadata["name"]), manifest)


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **fields.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def account(role: Role) -> Iterator[Json]:
    """A ServiceAccount that may do what the role declares, and nothing else."""
    yield manifest("v1", "ServiceAccount", role.account, NAMESPACE)
    yield manifest(RBAC, "ClusterRole", role.account, rules=[permission.rule() for permission in role.permissions])
    yield manifest(
        RBAC,
        "ClusterRoleBinding",
        role.account,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role.account},
        subjects=[{"kind": "ServiceAccount", "name": role.account, "namespace": NAMESPACE}],
    )


def bus_address(url: str) -> Json:
    """So that commands find the bus from the kubeconfig."""
    return manifest("v1", "ConfigMap", "sandbox", NAMESPACE, metadata={"labels": LABELS}, data={"url": url})


def metrics_apis(port: int) -> Iterator[Json]:
    """An ExternalName is the one way to point the aggregator at loopback."""
    yield manifest(
        "v1", "Service", "sandbox-metrics", "kube-system", spec={"type": "ExternalName", "externalName": "localhost"}
    )
    for group, version in (api.split("/") for api in METRICS_APIS):
        spec = {
            "group": group,
            "version": version,
            "service": {"namespace": "kube-system", "name": "sandbox-metrics", "port": port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        yield manifest("apiregistration.k8s.io/v1", "APIService", f"{version}.{group}", spec=spec)


def node(name: str, cpu: str = "4", memory: str = "16Gi") -> Json:
    resources = {"cpu": cpu, "memory": memory, "pods": "250"}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return manifest(
        "v1", "Node", name, metadata={"labels": labels}, status={"capacity": resources, "allocatable": resources}
    )
