"""Which ResourceQuotas would keep pods from being created."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trimtab.api.core import ResourceQuota
from trimtab.api.pod import Pod
from trimtab.api.quantity import units
from trimtab.capacity.quota import charged_under, covers
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.inputs.admission import is_stored

_MUST_BE_STATED = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}


def binding_quotas(cluster: Cluster) -> Iterator[str]:
    """A pod that the API server has stored is past its quota, so only the others can be refused."""
    for key, quota in cluster.quotas.items():
        new = _covered(quota, [pod.pod for pod in cluster.pending if not is_stored(pod.pod)])
        if not new:
            continue
        old = _covered(quota, [pod.pod for pod in (*cluster.state.pods(), *cluster.pending) if is_stored(pod.pod)])
        old += _covered(quota, [pod.pod for pod in cluster.state.pods() if not is_stored(pod.pod)])
        admitted, name = min(((_admitted(quota, name, old, new), name) for name in quota.spec.hard), default=(0, ""))
        if name and admitted < len(new):
            limit = f"{name} is limited to {quota.spec.hard[name]}"
            yield f"ResourceQuota {key} admits only {admitted:,} of {len(new):,} new pods: {limit}"


def _covered(quota: ResourceQuota, pods: Sequence[Pod]) -> list[Pod]:
    return [pod for pod in pods if pod.metadata.namespace == quota.metadata.namespace and covers(quota, _classed(pod))]


def _classed(pod: Pod) -> Pod:
    """A quota's scopes tell only whether a pod is BestEffort."""
    asks = any(charged_under(name, pod) for name in _MUST_BE_STATED)
    return replace(pod, status=replace(pod.status, qos_class="Burstable" if asks else "BestEffort"))


def _admitted(quota: ResourceQuota, name: str, old: Sequence[Pod], new: Sequence[Pod]) -> int:
    resource = name.removeprefix("requests.").removeprefix("limits.")
    used = max(units(resource, quota.status.used.get(name, 0)), sum(charged_under(name, pod) for pod in old))
    left, admitted = units(resource, quota.spec.hard[name]) - used, 0
    for charge in (charged_under(name, pod) for pod in new):
        if 0 < charge <= left or (not charge and name not in _MUST_BE_STATED):
            left, admitted = left - charge, admitted + 1
    return admitted
