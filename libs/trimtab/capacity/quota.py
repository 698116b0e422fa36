"""How much more a pod may ask for under its namespace's ResourceQuotas."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trimtab.api.core import ResourceQuota, ScopeRequirement
from trimtab.api.pod import Pod
from trimtab.api.quantity import units
from trimtab.api.size import UNBOUNDED, Amount, Resource, amount_of
from trimtab.capacity.accounting import pod_amount


class PodRoom(NamedTuple):
    pods: int
    quota: str  # the name of the tightest
    resource: str  # as that quota spells it


def headroom(pod: Pod, resource: Resource, quotas: Iterable[ResourceQuota]) -> Amount:
    """By how much the pod's request and its limit may grow."""
    request = limit = UNBOUNDED
    for quota in quotas:
        if covers(quota, pod):
            request = min(request, _left(quota, resource, resource), _left(quota, resource, f"requests.{resource}"))
            limit = min(limit, _left(quota, resource, f"limits.{resource}"))
    return Amount(request, limit)


def tightest(pod: Pod, resource: Resource, quotas: Iterable[ResourceQuota]) -> ResourceQuota | None:
    def room(quota: ResourceQuota) -> int:
        spare = headroom(pod, resource, [quota])
        return min(spare.request, spare.limit)

    return min(quotas, key=room, default=None)


def room_for_pods(new: Pod, quotas: Iterable[ResourceQuota], present: Sequence[Pod]) -> PodRoom | None:
    """How many more such pods would be admitted. None if no quota bounds them.

    A quota's status may be older than the `present` pods, so they are added up too.
    """
    rooms = []
    for quota in (each for each in quotas if covers(each, new)):
        charged = [pod for pod in present if not pod.finished and covers(quota, pod)]
        for name in quota.spec.hard:
            if each := charged_under(name, new):
                resource = name.removeprefix("requests.").removeprefix("limits.")
                unused = units(resource, quota.spec.hard[name]) - sum(charged_under(name, pod) for pod in charged)
                left = min(_left(quota, resource, name), max(unused, 0))
                rooms.append(PodRoom(left // each, quota.key.name, name))
    return min(rooms, default=None)


def charge(pod: Pod, resource: str) -> Amount:
    """What the pod counts for in a quota."""
    summed, overhead = pod_amount(pod, resource), amount_of(pod.spec.overhead, resource)
    whole = pod.spec.resources.amount(resource) if pod.spec.resources else Amount()
    limit = whole.limit or summed.limit
    return Amount((whole.request or summed.request) + overhead, limit + overhead if limit else 0)


def covers(quota: ResourceQuota, pod: Pod) -> bool:
    scopes = (*map(ScopeRequirement, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    return all(_in_scope(scope, pod) for scope in scopes)


def charged_under(name: str, pod: Pod) -> int:
    if name in ("pods", "count/pods"):
        return 1
    if name.startswith("limits."):
        return charge(pod, name.removeprefix("limits.")).limit
    return charge(pod, name.removeprefix("requests.")).request


def _left(quota: ResourceQuota, resource: str, name: str) -> int:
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
