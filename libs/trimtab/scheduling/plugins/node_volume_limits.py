"""Keeps the volumes of each CSI driver within the number that a node can attach."""

from collections.abc import Hashable, Iterator

import numpy as np

from trimtab.scheduling.claims import VolumePlugin, class_of, known_claims
from trimtab.scheduling.inventory import Ints, Inventory
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Rejection
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import Tally

_NO_LIMIT = 2**40


class _Claims(Tally, frozen=True):
    def weigh(self, pod: Shape) -> int:
        return len(pod.claims)


class NodeVolumeLimits(VolumePlugin):
    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        if not pod.claims:
            return None
        inventory, wanted = nodes.inventory, set(_volumes(pod, nodes))
        attachments, attached_counts = inventory.memo(NodeVolumeLimits, lambda: _attachments(inventory))
        exceeded = np.zeros(len(nodes), np.bool_)
        for driver in {driver for driver, _ in wanted}:
            limits = nodes.pick(_limits(driver, inventory))
            # Distinct volumes are no sum, so they are counted only where the number of claims leaves doubt.
            at_most = nodes.total(_Claims()) + nodes.pick(attached_counts) + len(wanted)
            for position in np.flatnonzero(at_most > limits).tolist():
                used = {volume for other in nodes.pods_on(position) for volume in _volumes(other, nodes)}
                new = sum(owner == driver for owner, _ in wanted - used)
                for name in attachments.get(inventory.names[nodes.rows[position]], ()):
                    if (volume := nodes.state.volumes.get(name)) and volume.spec.csi:
                        used.add((volume.spec.csi.driver, volume.spec.csi.volume_handle))
                exceeded[position] |= new > 0 and new + sum(owner == driver for owner, _ in used) > limits[position]
        return [Rejection(exceeded, "node(s) exceed max volume count")]

    def unmodelled(self, pod: Shape, nodes: Nodes) -> str | None:
        if not pod.spec.volumes or not nodes.inventory.catalogue.csi_nodes:
            return None
        bound = (nodes.state.volumes.get(claim.spec.volume_name) for claim in known_claims(pod, nodes))
        if any(source.migrated for source in (*pod.spec.volumes, *(volume.spec for volume in bound if volume))):
            return "in-tree volumes are not counted against the attach limit of the CSI driver that serves them"
        return None


def _volumes(pod: Shape, nodes: Nodes) -> Iterator[tuple[str, Hashable]]:
    """The driver and identity of each. A claim without a volume stands for the one that it will get."""
    for claim in known_claims(pod, nodes):
        if volume := nodes.state.volumes.get(claim.spec.volume_name):
            if volume.spec.csi:
                yield volume.spec.csi.driver, volume.spec.csi.volume_handle
        elif storage_class := class_of(claim, nodes):
            yield storage_class.provisioner, claim.key


def _limits(driver: str, inventory: Inventory) -> Ints:
    def read() -> Ints:
        limits = np.full(len(inventory), _NO_LIMIT)
        for name, csi_node in inventory.catalogue.csi_nodes.items():
            for each in csi_node.spec.drivers or ():
                if each.name == driver and each.allocatable.count is not None and name in inventory.rows:
                    limits[inventory.rows[name]] = min(each.allocatable.count, _NO_LIMIT)
        return limits

    return inventory.memo((NodeVolumeLimits, driver), read)


def _attachments(inventory: Inventory) -> tuple[dict[str, list[str]], Ints]:
    volumes: dict[str, list[str]] = {}
    for attachment in inventory.catalogue.attachments:
        volumes.setdefault(attachment.spec.node_name, []).append(attachment.spec.source.persistent_volume_name)
    return volumes, np.array([len(volumes.get(name, ())) for name in inventory.names], np.int64)
