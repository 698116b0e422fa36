"""Warnings about input that loads, but may not be what was meant."""

from collections.abc import Iterable, Iterator

from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.inputs.objects import Objects

_SPREADING_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")


def doubts(objects: Objects, cluster: Cluster) -> Iterator[str]:
    inventory = cluster.state.inventory
    for profile in cluster.profiles.values():
        yield from profile.warnings
    yield from _first(f"{path} is empty" for path in objects.empty_files)
    yield from objects.unread
    yield from _first(f"{found.place} replaces an earlier object of that name" for found in objects.replaced)
    yield from _first(
        f"{owner.kind} {key} is not in the input, so its pods get no default spreading"
        for shape in dict.fromkeys(pod.shape for pod in cluster.pending)
        if (owner := shape.owner) and owner.kind in _SPREADING_OWNERS
        if (owner.kind, key := Key(shape.namespace, owner.name)) not in inventory.catalogue.owners
    )
    yield from _first(
        f"pod {key} is on a node that is not in the input"
        for key, pod in objects.of(POD).items()
        if pod.spec.node_name and pod.spec.node_name not in inventory.rows
    )


def _first(warnings: Iterable[str]) -> Iterator[str]:
    """One stands for all of a kind."""
    if distinct := list(dict.fromkeys(warnings)):
        yield distinct[0] + (f" (and {len(distinct) - 1} more like it)" if len(distinct) > 1 else "")
