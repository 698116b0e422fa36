"""Keeps a pod where its bound volumes are, and where its waiting claims can get one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from trimtab.api.selector import Requirement
from trimtab.api.storage import ClaimReference, PersistentVolume, PersistentVolumeClaim
from trimtab.scheduling.capacities import capacities_of
from trimtab.scheduling.claims import (
    VolumePlugin,
    can_provision,
    class_name,
    class_of,
    known_claims,
    require,
    size_of,
    waits_for_pod,
)
from trimtab.scheduling.inventory import Ints, Mask
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Arguments, Refusal, Rejection
from trimtab.scheduling.shape import Shape

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class VolumeBindingArgs(Arguments, frozen=True):
    bind_timeout_seconds: Annotated[int, Meta(ge=0)] = 600  # binding takes no time here


class _Match(NamedTuple):
    claim: PersistentVolumeClaim
    volumes: list[PersistentVolume]
    choices: Ints  # for each node, a position in `volumes`, or -1 if one must be provisioned


class VolumeBinding(VolumePlugin):
    every_reason = True
    Args = VolumeBindingArgs

    def prefilter(self, pod: Shape, nodes: Nodes) -> None:
        if not pod.claims:
            return
        for use in pod.claims:
            claim, name = require(use, nodes), use.key.name
            if claim.status.phase == "Lost":
                volume = claim.spec.volume_name
                raise Refusal(f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{volume}"')
            if claim.metadata.deletion_timestamp:
                raise Refusal(f'persistentvolumeclaim "{name}" is being deleted')
            owner = claim.metadata.controller
            if use.ephemeral_owner and (owner is None or owner.uid != use.ephemeral_owner):
                raise Refusal(f"PVC {use.key} was not created for this pod (pod is not owner)")
        if not all(is_bound(claim) or waits_for_pod(claim, nodes) for claim in known_claims(pod, nodes)):
            raise Refusal("pod has unbound immediate PersistentVolumeClaims")

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        if not pod.claims:
            return None
        elsewhere, pinned, unbindable, full = np.zeros((4, len(nodes)), np.bool_)
        for claim in known_claims(pod, nodes):
            if is_bound(claim) and (volume := nodes.state.volumes.get(claim.spec.volume_name)):
                elsewhere |= ~_reaches(volume, nodes)
            elif not is_bound(claim) and (selected := claim.metadata.annotations.get(SELECTED_NODE)):
                pinned |= nodes.rows != nodes.inventory.rows.get(selected, -1)
        asked: Counter[str] = Counter()  # bytes of each class, by the pod's earlier claims
        for claim, volumes, choices in _matches(pod, nodes):
            undecided = (choices < 0) & ~(pinned | unbindable | full)  # the first claim that fails gives the reason
            provisionable = _provisionable(claim, nodes)
            unbindable |= undecided & ~provisionable
            full |= undecided & provisionable & ~_has_capacity(claim, asked[class_name(claim)], nodes)
            if nodes.state.provisions and not volumes:
                asked[class_name(claim)] += size_of(claim)
        return [
            Rejection(elsewhere, "node(s) didn't match PersistentVolume's node affinity", True),
            Rejection(pinned | unbindable, "node(s) didn't find available persistent volumes to bind", True),
            Rejection(full, "node(s) did not have enough free storage", True),
        ]

    def reserve(self, pod: Shape, node: Nodes) -> None:
        state = node.state
        for claim, volumes, choices in list(_matches(pod, node)):
            if choices[0] >= 0:
                volume, reference = volumes[choices[0]], ClaimReference(*claim.key, claim.metadata.uid)
                state.volumes[volume.metadata.name] = replace(volume, spec=replace(volume.spec, claim_ref=reference))
            else:
                annotations = claim.metadata.annotations | {SELECTED_NODE: node.inventory.names[node.rows[0]]}
                state.claims[claim.key] = replace(claim, metadata=replace(claim.metadata, annotations=annotations))


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return bool(claim.spec.volume_name) and BIND_COMPLETED in claim.metadata.annotations


def _reaches(volume: PersistentVolume, nodes: Nodes) -> Mask:
    required = volume.spec.node_affinity.required
    return nodes.pick(nodes.inventory.selected_by(required) if required else nodes.inventory.filled(True))


def _matches(pod: Shape, nodes: Nodes) -> Iterator[_Match]:
    """Smallest claim first, each takes the smallest volume that suits it on each node."""
    waiting = [claim for claim in known_claims(pod, nodes) if waits_for_pod(claim, nodes)]
    taken: dict[str, Mask] = {}
    for claim in sorted(waiting, key=lambda claim: (SELECTED_NODE not in claim.metadata.annotations, size_of(claim))):
        volumes = [] if SELECTED_NODE in claim.metadata.annotations else volumes_for(claim, nodes.state.given_volumes())
        choices = np.full(len(nodes), -1)
        for position, volume in enumerate(volumes):
            name = volume.metadata.name
            before = taken.get(name, np.False_)
            chosen = (choices < 0) & _reaches(volume, nodes) & ~before
            choices[chosen], taken[name] = position, chosen | before
        yield _Match(claim, volumes, choices)


def volumes_for(claim: PersistentVolumeClaim, volumes: Iterable[PersistentVolume]) -> list[PersistentVolume]:
    """Those that suit it, smallest first; or the one that is set aside for it."""
    wanted, size, name, free = claim.spec, size_of(claim), class_name(claim), []
    for volume in volumes:
        offered, holder = volume.spec, volume.spec.claim_ref
        if holder and ((holder.namespace, holder.name) != claim.key or holder.uid not in ("", claim.metadata.uid)):
            continue
        if class_name(volume) != name or size_of(volume) < size or volume.metadata.deletion_timestamp:
            continue
        if offered.volume_mode != wanted.volume_mode:
            continue
        if offered.volume_attributes_class_name != wanted.volume_attributes_class_name:
            continue
        if holder:
            return [volume]
        selected = wanted.selector is None or wanted.selector.matches(volume.metadata.labels)
        if selected and volume.status.phase == "Available" and set(wanted.access_modes) <= set(offered.access_modes):
            free.append(volume)
    return sorted(free, key=size_of)


def _provisionable(claim: PersistentVolumeClaim, nodes: Nodes) -> Mask:
    storage_class, inventory = class_of(claim, nodes), nodes.inventory
    if storage_class is None or not can_provision(storage_class):
        return np.zeros(len(nodes), np.bool_)
    allowed = inventory.filled(not storage_class.allowed_topologies)
    for term in storage_class.allowed_topologies:
        if expressions := term.match_label_expressions:
            allowed |= inventory.passing(Requirement(each.key, "In", each.values) for each in expressions)
    return nodes.pick(allowed)


def _has_capacity(claim: PersistentVolumeClaim, beside: int, nodes: Nodes) -> Mask:
    storage_class = class_of(claim, nodes)
    if storage_class is None or (pools := capacities_of(storage_class, nodes.inventory)) is None:
        return np.ones(len(nodes), np.bool_)
    return nodes.pick(pools.with_room(size_of(claim), beside, nodes.state.storage_used))
