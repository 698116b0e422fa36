"""Whether there is room for larger pods, and for more of them. No I/O."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from trimtab.api.core import ResourceQuota
from trimtab.api.kinds import NODE, POD
from trimtab.api.obstacles import keeping_memory_limit
from trimtab.api.pod import Pod
from trimtab.api.size import RESOURCES, Amount, Resource, Size, amount_of
from trimtab.capacity import quota
from trimtab.capacity.accounting import footprint, free_room, growth, pod_amount
from trimtab.errors import InputError
from trimtab.scheduling.inputs.build import build
from trimtab.scheduling.inputs.objects import Found, Objects
from trimtab.scheduling.questions.fit import fit_among

_SOURCE = "the cluster"


class NodeRoom:
    """What each node has free, less what this round's resizes take. One that is not known is left to its kubelet."""

    def __init__(self, free: Mapping[str, Mapping[Resource, int]]) -> None:
        self._free = {node: dict(amounts) for node, amounts in free.items()}

    def take(self, pod: Pod, name: str, wanted: Size) -> Size:
        """Returns as much of this size for the container as fits."""
        free, container = self._free.get(pod.spec.node_name), pod.container(name)
        if free is None or container is None:
            return wanted
        reached = []
        for resource in RESOURCES:
            more = max(growth(pod, {name: wanted}, resource), 0)
            lacking = max(more - max(free[resource], 0), 0)
            free[resource] -= more - lacking
            request = max(wanted[resource].request - lacking, container.resources.size[resource].request)
            reached.append(at_request(wanted[resource], request) if lacking else wanted[resource])
        return keeping_memory_limit(pod, container, Size(*reached))


def at_request(amount: Amount, request: int) -> Amount:
    """With a smaller request. A limit that equalled the request still does, so that the QoS class stays."""
    return Amount(request, request if amount.limit == amount.request else amount.limit)


def quota_in_the_way(pattern: Pod, more: int, quotas: Sequence[ResourceQuota]) -> str:
    """Why the namespace has no room for this many more such pods; empty if it has."""
    for each in quotas:
        if quota.covers(each, pattern) and more > _copies_under(each, pattern):
            return f"the ResourceQuota {each.key.name} has no room for {more} more"
    return ""


def _copies_under(limits: ResourceQuota, pattern: Pod) -> float:
    hard, used = limits.spec.hard, limits.status.used
    copies = [amount_of(hard, name) - amount_of(used, name) for name in ("pods", "count/pods") if name in hard]
    for resource in RESOURCES:
        left, each = quota.headroom(pattern, resource, [limits]), pod_amount(pattern, resource)
        copies += [room // size for room, size in ((left.request, each.request), (left.limit, each.limit)) if size]
    return min(copies, default=math.inf)


def reserve_replicas(cluster: Objects, workload: Found, replicas: int) -> str:
    """Scales the workload in this copy of the cluster, or returns why the scheduler would not place the new pods."""
    spec = workload.item.spec
    more = replicas - spec.replicas
    fitting = _replicas_that_fit(cluster, workload, more)
    if fitting is not None and fitting < more:
        return f"the nodes have room for {fitting} more, not {more}"
    cluster.put(workload._replace(item=replace(workload.item, spec=replace(spec, replicas=replicas))))
    return ""


def _replicas_that_fit(cluster: Objects, workload: Found, up_to: int) -> int | None:
    """None if that cannot be told, as for the pods of another scheduler."""
    spec = workload.item.spec.template.spec
    if node := cluster.named(NODE).get(spec.node_name):  # such pods bypass the scheduler
        free = free_room(node, (pod for pod in cluster.of(POD).values() if pod.spec.node_name == spec.node_name))
        sizes = {resource: footprint(Pod(workload.item.metadata, spec), resource) for resource in RESOURCES}
        return min((max(free[each], 0) // size for each, size in sizes.items() if size), default=None)
    alone = Objects()
    alone.put(workload)
    try:
        built = build(cluster)
        if spec.scheduler_name not in built.profiles:
            return None
        return fit_among(built, alone, _SOURCE, up_to=up_to).replicas
    except InputError:
        return None
