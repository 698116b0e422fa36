"""Keeps two pods from one disk or claim that only one may use."""

import numpy as np

from trimtab.api.storage import Volume
from trimtab.scheduling.claims import VolumePlugin, require
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Rejection
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import Carrying, Tally

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


class _Conflicting(Tally, frozen=True):
    volume: Volume

    def weigh(self, pod: Shape) -> int:
        return any(_conflict(self.volume, other) for other in pod.spec.volumes)


class VolumeRestrictions(VolumePlugin):
    def prefilter(self, pod: Shape, nodes: Nodes) -> None:
        for use in pod.claims:
            if use.ephemeral_owner is None:
                require(use, nodes)

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        if not pod.spec.volumes:
            return None
        rejections = [
            Rejection(nodes.total(_Conflicting(volume)) > 0, "node(s) had no available disk")
            for volume in pod.spec.volumes
            if volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.iscsi or volume.rbd
        ]
        exclusive = [
            Carrying(use)
            for use in pod.claims
            if use.ephemeral_owner is None
            and (claim := nodes.state.claims.get(use.key))
            and "ReadWriteOncePod" in claim.spec.access_modes
        ]
        if exclusive:
            # kube-scheduler starts from the number of claims in use, and a dry run takes off one for each user.
            conflicts = np.zeros(len(nodes), np.int64)
            for users in exclusive:
                conflicts += nodes.state.sums(users, nodes.inventory.by_name).any()
                if (shift := nodes.shift(users)) is not None:
                    conflicts += shift
            rejections.append(Rejection(conflicts > 0, _IN_USE))
        return rejections or None


def _conflict(one: Volume, other: Volume) -> bool:
    if (a := one.aws_elastic_block_store) and (b := other.aws_elastic_block_store):
        return a.volume_id == b.volume_id
    if (a := one.gce_persistent_disk) and (b := other.gce_persistent_disk):
        same = a.pd_name == b.pd_name
    elif (a := one.iscsi) and (b := other.iscsi):
        same = a.iqn == b.iqn
    elif (a := one.rbd) and (b := other.rbd):
        same = (a.pool, a.image) == (b.pool, b.image) and not set(a.monitors).isdisjoint(b.monitors)
    else:
        return False
    return same and not (a.read_only and b.read_only)
