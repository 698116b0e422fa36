"""How much more a pod may ask for under its namespace's ResourceQuotas."""

from collections.abc import Iterable

from trimtab.api.core import ResourceQuota, ScopeRequirement
from trimtab.api.pod import Pod
from trimtab.api.quantity import units
from trimtab.api.size import UNBOUNDED, Amount, Resource


def headroom(pod: Pod, resource: Resource, quotas: Iterable[ResourceQuota]) -> Amount:
    """By how much the pod's request and its limit may grow."""
    request = limit = UNBOUNDED
    for quota in quotas:
        if covers(quota, pod):
            request = min(request, _left(quota, resource, resource), _left(quota, resource, f"requests.{resource}"))
            limit = min(limit, _left(quota, resource, f"limits.{resource}"))
    return Amount(request, limit)


def covers(quota: ResourceQuota, pod: Pod) -> bool:
    scopes = (*map(ScopeRequirement, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    return all(_in_scope(scope, pod) for scope in scopes)


def _left(quota: ResourceQuota, resource: Resource, name: str) -> int:
    # The server enforces the status, which trails an edit of the spec. So the lower of the two counts.
    limits = [units(resource, hard[name]) for hard in (quota.spec.hard, quota.status.hard) if name in hard]
    if not limits:
        return UNBOUNDED
    used = quota.status.used.get(name)
    return 0 if used is None else max(min(limits) - units(resource, used), 0)


def _in_scope(scope: ScopeRequirement, pod: Pod) -> bool:
    match scope.scope_name, scope.operator:
        case "Terminating", _:
            return pod.spec.active_deadline_seconds is not None
        case "NotTerminating", _:
            return pod.spec.active_deadline_seconds is None
        case "BestEffort", _:
            return pod.status.qos_class == "BestEffort"
        case "NotBestEffort", _:
            return pod.status.qos_class != "BestEffort"
        case "PriorityClass", "In" | "NotIn":
            return (pod.spec.priority_class_name in scope.values) == (scope.operator == "In")
        case "PriorityClass", _:
            return bool(pod.spec.priority_class_name) == (scope.operator == "Exists")
        case "CrossNamespacePodAffinity", _:
            return _has_cross_namespace_affinity(pod)
    return False  # the other scopes are about other kinds


def _has_cross_namespace_affinity(pod: Pod) -> bool:
    return any(
        term.namespaces or term.namespace_selector is not None
        for rules in (pod.spec.affinity.pod_affinity, pod.spec.affinity.pod_anti_affinity)
        for term in (*rules.required, *(weighted.pod_affinity_term for weighted in rules.preferred))
    )
