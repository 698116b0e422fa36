"""Whether the node agent can run on a cluster. It needs a `hostPath` volume, which much forbids."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.core import Node
from trimtab.api.kinds import NAMESPACE, NODE, POD
from trimtab.api.meta import Key
from trimtab.api.names import some_of
from trimtab.kube.client import ApiError, Kube, ignoring

_ENFORCE = "pod-security.kubernetes.io/enforce"
_AUTOPILOT_PREFIX = "gk3-"  # of its nodes' names
# The chart keeps the DaemonSet off nodes with these labels.
_WITHOUT_CGROUPS = {
    ("eks.amazonaws.com/compute-type", "fargate"): "Fargate",
    ("type", "virtual-kubelet"): "a virtual kubelet",
    ("kubernetes.io/os", "windows"): "Windows",
}
_PROBE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"generateName": "trimtab-agent-"},
    "spec": {
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": "agent",
                "image": "trimtab:dev",
                "resources": {"requests": {"cpu": "15m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": False,
                    "readOnlyRootFilesystem": True,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [{"name": "cgroups", "mountPath": "/host/cgroup", "readOnly": True}],
            }
        ],
        "volumes": [{"name": "cgroups", "hostPath": {"path": "/sys/fs/cgroup", "type": "Directory"}}],
    },
}


class Suitability(NamedTuple):
    can_run: bool
    why: str


async def examine(kube: Kube, namespace: str) -> Suitability:
    on_nodes = judge_nodes(await kube.list(NODE))
    if not on_nodes.can_run:
        return on_nodes
    allow = f"`kubectl label --overwrite namespace {namespace} {_ENFORCE}=privileged` would allow it"
    home = await kube.get(NAMESPACE, Key("", namespace))
    if home and (level := home.metadata.labels.get(_ENFORCE, "privileged")) != "privileged":
        return Suitability(False, f"{namespace} enforces {level} Pod Security, which forbids hostPath; {allow}")
    with ignoring(404):
        await kube.request("GET", "/apis/security.openshift.io/v1")
        return Suitability(True, f"{on_nodes.why}; on OpenShift the chart adds a SecurityContextConstraints for it")
    # A new namespace gets the cluster's defaults and policies, as `default` does unless it has a level of its own.
    stand_in = home or await kube.get(NAMESPACE, Key("", "default"))
    if stand_in is None or (home is None and _ENFORCE in stand_in.metadata.labels):
        return Suitability(True, f"{on_nodes.why}; create {namespace} to have admission tried too")
    try:
        await kube.request("POST", POD.path(stand_in.key.name), _PROBE, query={"dryRun": "All"})
    except ApiError as error:
        if "violates PodSecurity" in error.message:
            return Suitability(False, f"the cluster's default Pod Security forbids hostPath; {allow}")
        if any(words in error.message for words in ("denied", "GKE Warden")):
            return Suitability(False, f"admission refuses a pod like the agent's: {error.message[:300]}")
        return Suitability(True, f"{on_nodes.why}; admission could not be tried: {error.message[:200]}")
    return on_nodes


def judge_nodes(nodes: Sequence[Node]) -> Suitability:
    if any(node.key.name.startswith(_AUTOPILOT_PREFIX) for node in nodes):
        return Suitability(False, "GKE Autopilot forbids a hostPath of the cgroup tree")
    unfit = {
        node.key.name: kind
        for node in nodes
        for (label, value), kind in _WITHOUT_CGROUPS.items()
        if node.metadata.labels.get(label) == value
    }
    kinds = " or ".join(sorted(set(unfit.values())))
    if not unfit:
        return Suitability(True, "the agent can run on every node")
    if len(unfit) == len(nodes):
        return Suitability(False, f"every node runs on {kinds}, where there is no cgroup tree to mount")
    return Suitability(True, f"the agent can run, but not on {kinds}: {some_of(sorted(unfit), 3)}")
