"""Stands in for the volume controller and the provisioners, in a state that `provisions`."""

from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.api.meta import ObjectMeta
from trimtab.api.placement import HOSTNAME, NodeSelector, NodeSelectorTerm
from trimtab.api.selector import Requirement
from trimtab.api.storage import (
    ClaimReference,
    CsiSource,
    CsiStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeSpec,
    Phase,
    StorageClass,
    VolumeAffinity,
)
from trimtab.scheduling.capacities import capacities_of
from trimtab.scheduling.claims import DEFERRED, can_provision, class_of, known_claims, size_of, waits_for_pod
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugins.volume_binding import BIND_COMPLETED, SELECTED_NODE, is_bound, volumes_for
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.state import State

_ZONE = "topology.kubernetes.io/zone"
_NODE_LOCAL = ("rancher.io/local-path", "openebs.io/local", "k8s.io/minikube-hostpath", "microk8s.io/hostpath")


def bind_new_claims(pod: Shape, state: State) -> tuple[str, ...]:
    """Those that do not wait for a pod. One that a real cluster has left pending stays so. Returns caveats."""
    nodes = Nodes(state)
    for claim in list(known_claims(pod, nodes)):
        if claim.metadata.uid or is_bound(claim) or waits_for_pod(claim, nodes):
            continue
        if volume := _existing_volume(claim, state):
            holder = replace(volume.spec, claim_ref=ClaimReference(*claim.key))
            _bind(claim, replace(volume, spec=holder, status=Phase("Bound")), state)
        elif can_provision(class_of(claim, nodes)) and not claim.spec.volume_name:
            state.claims[claim.key] = _annotated(claim, DEFERRED)
    deferred = any(DEFERRED in claim.metadata.annotations for claim in known_claims(pod, nodes))
    if deferred and len(state.inventory.topology(_ZONE).values) > 1:
        return ("its StorageClass provisions at once, maybe in another zone than the one that was chosen here",)
    return ()


def provision(pod: Shape, node: Nodes) -> None:
    """Make the volumes that were asked for on the one node that the pod goes to."""
    state = node.state
    for claim in list(known_claims(pod, node)):
        storage_class = class_of(claim, node)
        if is_bound(claim) or SELECTED_NODE not in claim.metadata.annotations or storage_class is None:
            continue
        pools = capacities_of(storage_class, node.inventory)
        pool = pools.take(size_of(claim), node.rows[0], state.storage_used) if pools else None
        labels = node.inventory.nodes[node.rows[0]].metadata.labels
        keys = _topology_keys(claim, storage_class, pool, node)
        reach = tuple(Requirement(key, "In", (labels[key],)) for key in keys if key in labels)
        name = f"provisioned-{len(state.volumes)}"
        spec = PersistentVolumeSpec(
            capacity=claim.spec.resources.requests,
            csi=CsiSource(storage_class.provisioner, name),
            node_affinity=VolumeAffinity(NodeSelector((NodeSelectorTerm(reach),)) if reach else None),
            storage_class_name=storage_class.metadata.name,
        )
        _bind(claim, PersistentVolume(ObjectMeta(name), spec, Phase("Bound")), state)
        state.provisioned += 1


def _existing_volume(claim: PersistentVolumeClaim, state: State) -> PersistentVolume | None:
    if not claim.spec.volume_name:
        return next(iter(volumes_for(claim, state.given_volumes())), None)
    volume = state.volumes.get(claim.spec.volume_name)
    if volume is None or size_of(volume) < size_of(claim):
        return None
    holder = volume.spec.claim_ref
    return volume if holder is None or (holder.namespace, holder.name) == claim.key else None


def _topology_keys(
    claim: PersistentVolumeClaim, storage_class: StorageClass, pool: CsiStorageCapacity | None, node: Nodes
) -> Iterable[str]:
    """The labels that tie the volume to nodes like this one, by the best evidence that the input has."""
    if pool and (topology := pool.node_topology):
        return (*topology.match_labels, *(each.key for each in topology.match_expressions))
    csi_node = node.inventory.catalogue.csi_nodes.get(node.inventory.names[node.rows[0]])
    for driver in (csi_node and csi_node.spec.drivers) or ():
        if driver.name == storage_class.provisioner:
            return driver.topology_keys or ()
    if storage_class.provisioner in _NODE_LOCAL:
        return (HOSTNAME,)
    allowed = [each.key for term in storage_class.allowed_topologies for each in term.match_label_expressions]
    return allowed or (() if "ReadWriteMany" in claim.spec.access_modes else (_ZONE,))


def _bind(claim: PersistentVolumeClaim, volume: PersistentVolume, state: State) -> None:
    state.volumes[volume.metadata.name] = volume
    spec = replace(claim.spec, volume_name=volume.metadata.name)
    state.claims[claim.key] = replace(_annotated(claim, BIND_COMPLETED), spec=spec, status=Phase("Bound"))


def _annotated(claim: PersistentVolumeClaim, name: str) -> PersistentVolumeClaim:
    return replace(claim, metadata=replace(claim.metadata, annotations=claim.metadata.annotations | {name: "yes"}))
