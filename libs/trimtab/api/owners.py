"""A pod's workload, and the template that the pod was made from. No I/O.

The caller gives a `Lookup`, which finds an object among those that it has. A service looks in its cache, with
`Cache.lookup`. The command line reads objects of any kind, as `Owner`.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from trimtab.api.decoding import convert
from trimtab.api.game.kinds import CONTROLLER_REVISION, GAME_SERVER_SET
from trimtab.api.kinds import DAEMON_SET, DEPLOYMENT, JOB, NODE, REPLICA_SET, STATEFUL_SET, Kind
from trimtab.api.meta import Key, Object, OwnerReference
from trimtab.api.size import Requirements, Size
from trimtab.api.workloads import PodTemplate, Workload
from trimtab.errors import InputError

Lookup = Callable[[str, OwnerReference], Object | None]  # by namespace and reference; None if it is not at hand

WITHOUT_A_COUNT = (JOB.name, DAEMON_SET.name, NODE.name)  # owners of pods that cannot be scaled

_REVISION_LABEL = "controller-revision-hash"
# A ReplicaSet is named after its owner and a hash, which its pods carry under one of these labels.
_HASH_LABELS = {"pod-template-hash": DEPLOYMENT.name, "rollouts-pod-template-hash": "Rollout"}


class Owner(Object, frozen=True):
    """An object of any kind. Its content stays undecoded, since each kind has its own."""

    spec: Any = None
    data: Any = None  # a ControllerRevision's


def typed_lookup(kinds: Iterable[Kind[Any]], get: Callable[[Kind[Any], Key], Object | None]) -> Lookup:
    """A lookup of these kinds only. The group counts: OpenKruise has a StatefulSet and a DaemonSet of its own."""
    known = {(kind.group, kind.name): kind for kind in kinds}

    def lookup(namespace: str, reference: OwnerReference) -> Object | None:
        kind = known.get((group_of(reference), reference.kind))
        return get(kind, Key(namespace, reference.name)) if kind else None

    return lookup


def group_of(reference: OwnerReference) -> str:
    return reference.api_version.rpartition("/")[0]


def owners_of(pod: Object, lookup: Lookup) -> list[OwnerReference]:
    """The pod's controller, that one's controller, and so on, up to the first that has none or is not at hand."""
    chain: list[OwnerReference] = []
    reference = pod.metadata.controller
    while reference and reference not in chain:  # the API server lets owners form a cycle
        chain.append(reference)
        owner = _find(pod, reference, lookup)
        reference = owner.metadata.controller if owner else None
    return chain


def ancestors_of(child: Object, lookup: Lookup) -> list[OwnerReference]:
    """Its owners, theirs, and so on, nearest first. Not every operator marks itself as the controller."""
    found = dict.fromkeys(child.metadata.owner_references)
    unvisited = deque(found)
    while unvisited:
        owner = _find(child, unvisited.popleft(), lookup)
        above = [each for each in owner.metadata.owner_references if each not in found] if owner else []
        found |= dict.fromkeys(above)
        unvisited += above
    return list(found)


def owner_of(pod: Object, lookup: Lookup) -> OwnerReference | None:
    """The workload at the top of the pod's controllers, such as a Deployment or a CronJob. None for a bare pod."""
    chain = owners_of(pod, lookup)
    return chain[-1] if chain else None


def scale_target_of(pod: Object, lookup: Lookup) -> OwnerReference | None:
    """The owner that sets the count: the pod's controller, or the one above its ReplicaSet."""
    chain = owners_of(pod, lookup)
    if len(chain) > 1 and chain[0].kind == REPLICA_SET.name:
        return chain[1]
    return chain[0] if chain else None


def lacks_replica_set(pod: Object, lookup: Lookup) -> bool:
    """Whether its controller is a ReplicaSet that is gone, as after a rollout, or is not at hand yet."""
    controller = pod.metadata.controller
    return controller is not None and controller.kind == REPLICA_SET.name and not _find(pod, controller, lookup)


def presumed_scale_target_of(pod: Object) -> tuple[str, str] | None:
    """The kind and name of `scale_target_of`, from the pod alone. It needs no cache, and outlasts the ReplicaSet."""
    if (controller := pod.metadata.controller) is None:
        return None
    for label, kind in _HASH_LABELS.items():
        suffix = f"-{pod.metadata.labels.get(label)}"
        if controller.kind == REPLICA_SET.name and controller.name.endswith(suffix):
            return kind, controller.name.removesuffix(suffix)
    return controller.kind, controller.name


def template_of(pod: Object, lookup: Lookup) -> PodTemplate | None:
    """The template that the pod was made from, or None if it cannot be known.

    It is that of the pod's own controller, so in a rollout an old pod has its old ReplicaSet's. A StatefulSet, a
    DaemonSet and a GameServerSet keep old templates in ControllerRevisions. If the lookup has none, the controller's
    present template stands in, which is what the pod's replacement would get.
    """
    if (controller := pod.metadata.controller) is None:
        return None
    revision = _revision_of(pod, controller)
    stored = lookup(pod.metadata.namespace, revision) if revision else None
    return _template_in(stored) or _template_in(_find(pod, controller, lookup))


def container_size(template: PodTemplate, name: str) -> Size | None:
    """The size that a container starts with: a limit stands in for a missing request. None if it is not there."""
    for container in template.spec.containers + template.spec.init_containers:
        if container.name == name:
            given = container.resources
            return Requirements(given.limits | given.requests, given.limits).size
    return None


def template_size(pod: Object, container: str, lookup: Lookup) -> Size | None:
    """None if the template cannot be known, or lacks the container, as it lacks one that a webhook injects."""
    template = template_of(pod, lookup)
    return container_size(template, container) if template else None


def _find(pod: Object, reference: OwnerReference, lookup: Lookup) -> Object | None:
    """A later object with the same name is not the owner."""
    found = lookup(pod.metadata.namespace, reference)
    return found if found and found.metadata.uid in ("", reference.uid) else None


def _revision_of(pod: Object, controller: OwnerReference) -> OwnerReference | None:
    label = pod.metadata.labels.get(_REVISION_LABEL)
    if not label or controller.kind not in (STATEFUL_SET.name, DAEMON_SET.name, GAME_SERVER_SET.name):
        return None
    # A DaemonSet's label holds only the hash. The others' hold the revision's whole name.
    name = f"{controller.name}-{label}" if controller.kind == DAEMON_SET.name else label
    return OwnerReference(CONTROLLER_REVISION.api_version, CONTROLLER_REVISION.name, name, uid="")


def _template_in(owner: Object | None) -> PodTemplate | None:
    if isinstance(owner, Workload):
        return owner.spec.template
    if not isinstance(owner, Owner):
        return None
    places = (
        _at(owner.spec, "template"),
        _at(owner.spec, "gameServerTemplate"),
        _at(owner.data, "spec", "template"),
        owner.data,  # a GameServerSet's revision is the template itself
    )
    for place in places:
        if _at(place, "spec", "containers"):
            try:
                return convert({"spec": place["spec"], "metadata": place.get("metadata") or {}}, PodTemplate)
            except InputError:
                return None
    return None


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
