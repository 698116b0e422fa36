"""What a node would be like if it were added to the group of an existing one, as cluster-autoscaler supposes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace as changed
from itertools import count, islice

from msgspec.structs import replace

from trimtab.api.core import Node, NodeSpec
from trimtab.api.meta import Key, ObjectMeta
from trimtab.api.placement import HOSTNAME
from trimtab.api.selector import LabelSelector
from trimtab.api.storage import CsiStorageCapacity
from trimtab.scheduling.claims import class_name, size_of
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.inputs.workloads import Mould
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.questions.drain import belongs_to_node
from trimtab.scheduling.requests import thousandths
from trimtab.scheduling.shape import ShapedPod, unbound
from trimtab.scheduling.state import State

# A new node soon loses the marks of its start, and has none of another's troubles or retirement.
_TROUBLES = ("not-ready", "unreachable", "unschedulable", "network-unavailable", "out-of-service")
_PASSING_PREFIXES = (
    *(f"node.kubernetes.io/{name}" for name in (*_TROUBLES, "memory-pressure", "disk-pressure", "pid-pressure")),
    *(f"{name}-taint.cluster-autoscaler.kubernetes.io/" for name in ("ignore", "startup", "status")),
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/uninitialized",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOf",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
)
_PASSING_SUFFIX = "/agent-not-ready"
_NAMING_LABELS = ("/node", "/nodename", "/hostname")  # storage drivers name each node in a label of their own


def grown(state: State, model: Node, number: int) -> tuple[State, Sequence[str]]:
    """A fork with so many empty copies of the model, and their names."""
    old, like = state.inventory, model.metadata.name
    names = list(islice((name for index in count(1) if (name := f"{like}-new-{index}") not in old.rows), number))
    pools = list(_own_storage(state, model))
    copies = (_pool_for(name, pool, model) for name in names for pool in pools)
    catalogue = changed(old.catalogue, capacities=[*old.catalogue.capacities, *copies])
    if drivers := catalogue.csi_nodes.get(like):
        catalogue = changed(catalogue, csi_nodes={**catalogue.csi_nodes, **dict.fromkeys(names, drivers)})
    return state.fork(Inventory([*old.nodes, *(_copy(model, name) for name in names)], catalogue)), names


def daemons_for(cluster: Cluster, model: Node) -> Iterator[Mould]:
    """A running pod tells a daemon's size better than its template: the model's own, or else the largest."""
    fresh = Inventory([_copy(model, f"{model.metadata.name}-new")], cluster.state.inventory.catalogue)
    running: dict[Key, ShapedPod] = {}
    anywhere = sorted(filter(_is_daemon, cluster.state.pods()), key=_size)
    own = [pod for pod in cluster.state.pods_on(model.metadata.name) if belongs_to_node(pod)]
    for pod in (*anywhere, *own):
        running[_daemon_of(pod)] = pod
    for daemon in cluster.daemons:
        if daemon.daemon_nodes(fresh):
            real = running.get(daemon.pattern.key)
            pattern = unbound(real.pod) if real else cluster.admission.admit(daemon.pattern)
            yield Mould(replace(pattern, metadata=replace(pattern.metadata, name=daemon.pattern.metadata.name)))
    known = {daemon.pattern.key for daemon in cluster.daemons}
    yield from (Mould(unbound(running[key].pod)) for key in dict.fromkeys(map(_daemon_of, own)) if key not in known)


def _is_daemon(pod: ShapedPod) -> bool:
    return pod.shape.owner is not None and pod.shape.owner.kind == "DaemonSet"


def _daemon_of(pod: ShapedPod) -> Key:
    return Key(pod.key.namespace, pod.shape.owner.name) if pod.shape.owner and _is_daemon(pod) else pod.key


def _size(pod: ShapedPod) -> tuple[int, int]:
    return pod.shape.requests.get("cpu", 0), pod.shape.requests.get("memory", 0)


def _naming_labels(model: Node) -> set[str]:
    labels = model.metadata.labels
    names = model.metadata.name, labels.get(HOSTNAME)
    topology = {key for key in labels if "topology" in key and key.endswith(_NAMING_LABELS)}
    return {HOSTNAME, *topology, *(key for key, value in labels.items() if value in names)}


def _copy(model: Node, name: str) -> Node:
    taints = tuple(
        taint
        for taint in model.spec.taints
        if not taint.key.startswith(_PASSING_PREFIXES) and not taint.key.endswith(_PASSING_SUFFIX)
    )
    labels = model.metadata.labels | dict.fromkeys(_naming_labels(model), name)
    metadata = ObjectMeta(name, labels=labels, annotations=model.metadata.annotations)
    return Node(metadata, replace(model.status, images=()), NodeSpec(taints=taints))


def _own_storage(state: State, model: Node) -> Iterator[CsiStorageCapacity]:
    """The pools that only the model reaches, as they were before its volumes were made."""
    naming, alone = _naming_labels(model), Inventory([model], state.inventory.catalogue)
    for pool in state.inventory.catalogue.capacities:
        if (topology := pool.node_topology) is None or not topology.matches(model.metadata.labels):
            continue
        if naming.isdisjoint((*topology.match_labels, *(each.key for each in topology.match_expressions))):
            continue
        used = sum(
            size_of(volume)
            for volume in state.given_volumes()
            if class_name(volume) == pool.storage_class_name
            and (required := volume.spec.node_affinity.required)
            and alone.selected_by(required)[0]
        )
        free, largest = pool.capacity, pool.maximum_volume_size
        whole = None if free is None else str(thousandths(free) // 1000 + used)
        yield replace(pool, capacity=whole, maximum_volume_size=whole if largest == free else largest)


def _pool_for(node: str, pool: CsiStorageCapacity, model: Node) -> CsiStorageCapacity:
    metadata = replace(pool.metadata, name=f"{pool.metadata.name}-{node}")
    return replace(pool, metadata=metadata, node_topology=LabelSelector(dict.fromkeys(_naming_labels(model), node)))
