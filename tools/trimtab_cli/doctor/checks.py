"""What trimtab needs of a cluster. No check changes anything."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import aiohttp
import msgspec

from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.kinds import CRD, HPA, NODE, POD, SERVICE, VPA, Kind
from trimtab.api.meta import Model, Object
from trimtab.api.names import some_of
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab.metrics.config import PrometheusConfig
from trimtab.metrics.kubernetes import pod_metrics
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.source import SourceError
from trimtab.runtime import access
from trimtab.runtime.role import Permission
from trimtab_cli.doctor.agent import examine
from trimtab_cli.doctor.scrapes import Scrapes, survey_scrapes

_OLDEST = (1, 33)
_RBAC = "rbac.authorization.k8s.io/v1"
_INSTALLED = (
    CRD,
    SERVICE,
    Kind("ClusterRole", _RBAC, "clusterroles", Object, namespaced=False),
    Kind("ClusterRoleBinding", _RBAC, "clusterrolebindings", Object, namespaced=False),
    Kind("ServiceAccount", "v1", "serviceaccounts", Object),
    Kind("Secret", "v1", "secrets", Object),
    Kind("Deployment", "apps/v1", "deployments", Object),
    Kind("StatefulSet", "apps/v1", "statefulsets", Object),
)


class Finding(NamedTuple):
    result: Literal["pass", "warn", "fail"]
    message: str


@dataclass(frozen=True)
class Target:
    kube: Kube
    namespace: str
    prometheus_url: str | None


class _NodeInfo(Model, frozen=True):
    kubelet_version: str = ""


class _NodeStatus(Model, frozen=True):
    node_info: _NodeInfo = _NodeInfo()


class _VersionedNode(Object, frozen=True):
    status: _NodeStatus = _NodeStatus()


async def version(target: Target) -> Finding:
    text = msgspec.json.decode(await target.kube.request("GET", "/version"))["gitVersion"]
    if _too_old(text):
        return Finding("fail", f"Kubernetes {text}; in-place resize needs 1.33 or newer")
    return Finding("pass", f"Kubernetes {text}")


async def resize(target: Target) -> Finding:
    resources = msgspec.json.decode(await target.kube.request("GET", "/api/v1"))["resources"]
    if not any(resource["name"] == "pods/resize" for resource in resources):
        return Finding("fail", "the API server has no pods/resize; turn on the InPlacePodVerticalScaling feature gate")
    nodes = await target.kube.list(Kind(NODE.name, NODE.api_version, NODE.plural, _VersionedNode))
    if old := [node.key.name for node in nodes if _too_old(node.status.node_info.kubelet_version)]:
        return Finding("warn", f"pods on kubelets older than 1.33 will be skipped: {some_of(old, 5)}")
    return Finding("pass", "pods/resize is served, and no kubelet is too old for it")


async def permissions(target: Target) -> Finding:
    needed = [Permission(kind, ("create",)) for kind in _INSTALLED]
    # One may only grant what one has.
    needed.append(Permission(POD, ("patch",), "resize", everywhere=True))
    if missing := await access.lacking(target.kube, needed, [target.namespace]):
        return Finding("fail", f"to install, you need permission to {', '.join(missing)}")
    return Finding("pass", f"you may install into {target.namespace}")


async def crds(target: Target) -> Finding:
    installed = 0
    for definition in DEFINITIONS:
        with ignoring(404):
            found = msgspec.json.decode(await target.kube.request("GET", CRD.path(name=definition.name)))
            if complaint := definition.complaint(found):
                return Finding("fail", complaint)
            installed += 1
    return Finding(
        "pass",
        "installed, with all of trimtab's fields" if installed == len(DEFINITIONS) else "the chart will install them",
    )


async def metrics(target: Target) -> Finding:
    scraped = Scrapes()
    if target.prometheus_url:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:
            try:
                scraped = await survey_scrapes(Prometheus(PrometheusConfig(target.prometheus_url), session))
            except SourceError as error:
                return Finding("fail", str(error))
    if scraped.complaint:
        return Finding("warn", scraped.complaint)
    sources = ["Prometheus"] if scraped.has_usage else []
    with suppress(SourceError):
        await pod_metrics(target.kube, "kube-system")
        sources.append("metrics.k8s.io")
    if not sources:
        remedy = "turn on the agent, install metrics-server, or use a Prometheus that scrapes cAdvisor"
        return Finding("warn", f"no source of CPU usage, so pods grow only after they miss their target; {remedy}")
    return Finding("pass", f"CPU usage comes from {' and '.join(sources)}")


async def agent(target: Target) -> Finding:
    """It passes if the agent can run. trimtab works without it, so it never fails."""
    try:
        can_run, why = await examine(target.kube, target.namespace)
    except ApiError as error:
        return Finding("warn", f"whether the agent can run cannot be checked: {error}")
    return Finding("pass", why) if can_run else Finding("warn", f"install without the agent: {why}")


async def rivals(target: Target) -> Finding:
    pods = await target.kube.list(POD)
    if kosmos := [
        str(pod.key)
        for pod in pods
        if any(each.image.removeprefix("docker.io/").startswith("systemautoscaler/pod") for each in pod.spec.containers)
    ]:
        return Finding("fail", f"KOSMOS would resize the same pods; stop {some_of(kosmos, 5)}")
    found = [f"HPA {hpa.key}" for hpa in await target.kube.list(HPA) if hpa.governs(None, "cpu")]
    with ignoring(404):
        found += [f"VPA {vpa.key}" for vpa in await target.kube.list(VPA) if vpa.governs(None, "cpu")]
    if found:
        return Finding("warn", f"an SLA will only preview the pods of {some_of(found, 5)}")
    return Finding("pass", "no other autoscaler governs CPU")


CHECKS: tuple[Callable[[Target], Awaitable[Finding]], ...] = (
    version,
    resize,
    permissions,
    crds,
    metrics,
    agent,
    rivals,
)


def _too_old(text: str) -> bool:
    match = re.match(r"v?(\d+)\.(\d+)", text)
    return match is not None and (int(match[1]), int(match[2])) < _OLDEST
