"""Assembles a cluster from objects: checks them, admits the pods and expands the workloads."""

from collections.abc import Iterable, Mapping
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.core import Node
from trimtab.api.decoding import decode, within
from trimtab.api.kinds import NODE, POD, RESOURCE_QUOTA, SERVICE
from trimtab.api.pod import Pod
from trimtab.api.selector import LabelSelector
from trimtab.api.storage import PersistentVolume, Phase
from trimtab.api.workloads import DaemonSet
from trimtab.capacity.stand_ins import stand_in_for
from trimtab.errors import InputError
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.config import WITHOUT_A_FILE, Configuration
from trimtab.scheduling.inputs.admission import Admission, add_claims, is_stored
from trimtab.scheduling.inputs.budgets import with_statuses
from trimtab.scheduling.inputs.documents import read_one
from trimtab.scheduling.inputs.doubts import doubts
from trimtab.scheduling.inputs.expansion import Expansion
from trimtab.scheduling.inputs.objects import LIVE, Found, Objects, left_out
from trimtab.scheduling.inputs.other_workloads import ALL_WORKLOADS
from trimtab.scheduling.inputs.validation import check_object, check_status
from trimtab.scheduling.inputs.workloads import Owner, mould_of
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.plugin import Plugin
from trimtab.scheduling.profile import profiles_of
from trimtab.scheduling.shape import ShapedPod, shaped
from trimtab.scheduling.state import State


def load(*files: str | Path, config: str | Path | None = None, plugins: Iterable[type[Plugin]] = ()) -> Cluster:
    """Read a cluster from YAML or JSON. `config` is a KubeSchedulerConfiguration; it overrides a snapshot's."""
    return build(Objects().read(map(Path, files)), config=config, plugins=plugins)


def build(objects: Objects, *, config: str | Path | None = None, plugins: Iterable[type[Plugin]] = ()) -> Cluster:
    configured = (_read_configuration(Path(config)), str(config)) if config else objects.configuration
    configuration, place = configured or (WITHOUT_A_FILE, "")
    with within(place):
        profiles = profiles_of(configuration, plugins, lenient=True)
    for found in list(objects):
        if found.kind is not POD:
            _check(found, objects)

    expansion = Expansion(objects)
    inventory = Inventory(
        [with_allocatable(node) for node in objects.of(NODE).values()], catalogue_of(objects, expansion.selectors())
    )
    state = State(inventory)
    state.volumes = {name: _with_phase(volume) for name, volume in objects.named(kinds.VOLUME).items()}
    add_claims(state, objects.of(kinds.CLAIM).values())
    cluster = Cluster(state, profiles, Admission(objects), expansion.revisions, objects.of(RESOURCE_QUOTA))
    for found in objects:  # in the order of the input, which is that of the queue
        if found.kind is POD:
            if found.item.key not in expansion.outdated:
                _add_pod(found, cluster)
        elif found.kind in ALL_WORKLOADS:
            _add_workload(found, expansion, cluster)

    if any(budget.status is None for budget in inventory.catalogue.budgets):
        budgets = with_statuses(inventory.catalogue, [*state.pods(), *cluster.pending])
        cluster.state = state.fork(Inventory(inventory.nodes, changed(inventory.catalogue, budgets=budgets)))
    cluster.state.prepare()
    cluster.warnings += [*objects.left_out, *expansion.warnings, *doubts(objects, cluster)]
    return cluster


def _check(found: Found, objects: Objects) -> None:
    try:
        check_object(found.item)
        if found.source == LIVE and found.kind in ALL_WORKLOADS:
            mould_of(found)
    except InputError as error:
        if found.source != LIVE:
            with within(found.place):
                raise
        objects.remove(found.kind, found.item.key)
        objects.left_out.append(left_out(found.kind, found.item.key, error))


def _read_configuration(path: Path) -> Configuration:
    with within(str(path)):
        return decode(read_one(path, "KubeSchedulerConfiguration"), Configuration)


def catalogue_of(objects: Objects, owners: Mapping[Owner, LabelSelector]) -> Catalogue:
    namespaces: dict[str, dict[str, str]] = {found.item.metadata.namespace: {} for found in objects}
    return Catalogue(
        namespaces=namespaces | {name: each.metadata.labels for name, each in objects.named(kinds.NAMESPACE).items()},
        services=list(objects.of(SERVICE).values()),
        owners=owners,
        budgets=list(objects.of(kinds.BUDGET).values()),
        storage_classes=objects.named(kinds.STORAGE_CLASS),
        csi_nodes=objects.named(kinds.CSI_NODE),
        csi_drivers=objects.named(kinds.CSI_DRIVER),
        capacities=list(objects.of(kinds.CSI_CAPACITY).values()),
        attachments=list(objects.of(kinds.ATTACHMENT).values()),
    )


def _add_pod(found: Found, cluster: Cluster) -> None:
    pod: Pod = found.item
    if pod.finished:
        return
    try:
        check_status(pod.status)
        _enter(shaped(cluster.admission.admit(pod)), cluster)
    except InputError as error:
        if found.source != LIVE:
            with within(found.place):  # spelling out every pod's place in advance would be slow
                raise
        cluster.warnings.append(left_out(POD, pod.key, error))
        if pod.spec.node_name:
            _enter(shaped(stand_in_for(pod)), cluster)


def _add_workload(found: Found, expansion: Expansion, cluster: Cluster) -> None:
    if (mould := expansion.mould(found)) is None:
        return
    try:
        with within(found.place):
            if isinstance(found.item, DaemonSet):
                cluster.admission.admit_template(mould.pattern)
                cluster.daemons.append(mould)
            for pod in expansion.missing(found, cluster.state.inventory):
                _enter(shaped(cluster.admission.admit_template(pod)), cluster)
                if not mould.uniform:
                    add_claims(cluster.state, mould.claims_of(pod))
    except InputError as error:
        if not is_stored(found.item):
            raise
        # A real cluster has workloads whose pods it refuses. That must not stop questions about the rest.
        cluster.warnings.append(f"missing pods were not added: {error}")


def _enter(pod: ShapedPod, cluster: Cluster) -> None:
    if node := pod.pod.spec.node_name:
        cluster.state.place(pod, node)
    elif not pod.shape.terminating:
        cluster.pending.append(pod)
        if node := pod.pod.status.nominated_node_name:
            cluster.state.nominations[pod.key] = pod, node


def with_allocatable(node: Node) -> Node:
    status = node.status
    return node if status.allocatable else replace(node, status=replace(status, allocatable=status.capacity))


def _with_phase(volume: PersistentVolume) -> PersistentVolume:
    """The volume controller makes a new volume available."""
    return volume if volume.status.phase or is_stored(volume) else replace(volume, status=Phase("Available"))
