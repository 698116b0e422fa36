"""The surge pod: the one that a rollout makes before it removes an old pod. A full quota would stall the rollout."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from trimtab.api.core import ResourceQuota
from trimtab.api.kinds import REPLICA_SET
from trimtab.api.owners import Lookup, scale_target_of, template_of
from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, Amount, Requirements, Size
from trimtab.api.workloads import Deployment, PodTemplate
from trimtab.capacity.quota import charge, covers, headroom


def surges(pod: Pod, lookup: Lookup) -> bool:
    """Whatever rolls ReplicaSets out does, unless it is a Deployment that says otherwise."""
    controller, owner = pod.metadata.controller, scale_target_of(pod, lookup)
    if controller is None or owner is None or controller.kind != REPLICA_SET.name or owner == controller:
        return False
    found = lookup(pod.key.namespace, owner)
    return not isinstance(found, Deployment) or found.spec.strategy.surges


def replacement_of(pod: Pod, lookup: Lookup) -> Pod:
    """The pod at its template's sizes. It keeps what admission has added, such as a sidecar or default requests."""
    template = template_of(pod, lookup)
    return _at_sizes_of(template, pod) if template else pod


def surge_pod_of(deployment: Deployment) -> Pod | None:
    """As far as its template tells."""
    template = deployment.spec.template
    if not (deployment.spec.replicas and deployment.spec.strategy.surges):
        return None
    return _at_sizes_of(template, Pod(deployment.metadata, template.spec))


def room_to_keep(pod: Pod, lookup: Lookup, neighbours: Iterable[Pod], quotas: Sequence[ResourceQuota]) -> Size:
    """What this pod's growth must leave of its quotas, so that any one rollout can go on.

    `neighbours` are the surge pods of its namespace. One that does not fit as it is would only stop all growth.
    """
    shared = [quota for quota in quotas if covers(quota, pod)]
    if not shared:
        return Size()
    spare = Size(*(headroom(pod, resource, shared) for resource in RESOURCES))
    sizes = [_size_of(each) for each in neighbours if any(covers(quota, each) for quota in shared)]
    sizes = [size for size in sizes if not size.exceeds(spare)]
    if surges(pod, lookup):
        sizes.append(_size_of(replacement_of(pod, lookup)))
    return Size(*(_largest([size[resource] for size in sizes]) for resource in RESOURCES))


def _at_sizes_of(template: PodTemplate, pod: Pod) -> Pod:
    written = {each.name: each.resources for each in template.spec.containers + template.spec.init_containers}

    def reset(container: Container) -> Container:
        now, given = container.resources, written.get(container.name, Requirements())
        resources = Requirements(now.requests | given.limits | given.requests, now.limits | given.limits)
        return replace(container, resources=resources)

    containers, init_containers = tuple(map(reset, pod.spec.containers)), tuple(map(reset, pod.spec.init_containers))
    return replace(pod, spec=replace(pod.spec, containers=containers, init_containers=init_containers))


def _size_of(pod: Pod) -> Size:
    return Size(*(charge(pod, resource) for resource in RESOURCES))


def _largest(amounts: Sequence[Amount]) -> Amount:
    return Amount(max((each.request for each in amounts), default=0), max((each.limit for each in amounts), default=0))
