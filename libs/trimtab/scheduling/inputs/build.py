"""Assembles a cluster from objects: checks them, admits the pods and expands the workloads."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as changed
from itertools import count, islice
from pathlib import Path

from msgspec.structs import replace

from trimtab.api.core import Node
from trimtab.api.kinds import NODE, POD, RESOURCE_QUOTA, SERVICE
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.policy import BudgetStatus, PodDisruptionBudget
from trimtab.api.selector import LabelSelector
from trimtab.api.storage import PersistentVolume, Phase
from trimtab.api.workloads import ReplicaSet
from trimtab.errors import InputError
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.config import WITHOUT_A_FILE, Configuration
from trimtab.scheduling.inputs import kinds
from trimtab.scheduling.inputs.admission import Admission, add_claims, is_stored
from trimtab.scheduling.inputs.decoding import decode, within
from trimtab.scheduling.inputs.documents import read_documents
from trimtab.scheduling.inputs.objects import Found, Objects
from trimtab.scheduling.inputs.validation import check_object, check_status
from trimtab.scheduling.inputs.workloads import Mould, mould_of, wanted_replicas
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.plugin import Plugin
from trimtab.scheduling.profile import Profile, profiles_of
from trimtab.scheduling.shape import ShapedPod, shaped
from trimtab.scheduling.state import State

MAX_EXPANDED = 500_000

_Owner = tuple[str, Key]  # a kind and a key


def load(*files: str | Path, config: str | Path | None = None, plugins: Iterable[type[Plugin]] = ()) -> Cluster:
    """Read a cluster from YAML or JSON. `config` is a KubeSchedulerConfiguration; it overrides a snapshot's."""
    return build(Objects().read(map(Path, files)), config=config, plugins=plugins)


def build(objects: Objects, *, config: str | Path | None = None, plugins: Iterable[type[Plugin]] = ()) -> Cluster:
    configured = (_read_configuration(Path(config)), str(config)) if config else objects.configuration
    configuration, place = configured or (WITHOUT_A_FILE, "")
    with within(place):
        profiles = profiles_of(configuration, plugins)
    return _Builder(objects).cluster(profiles)


def _read_configuration(path: Path) -> Configuration:
    with within(str(path)):
        if len(documents := read_documents(path)) != 1:
            raise InputError("", f"it has {len(documents)} documents", "give one KubeSchedulerConfiguration")
        return decode(documents[0].raw, Configuration)


class _Builder:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._warnings: list[str] = []
        self._workloads = [found for found in objects if found.kind in kinds.WORKLOADS]
        for found in objects:
            if found.kind is not POD:
                with within(found.place):
                    check_object(found.item)
        self._admission = Admission(objects)
        self._revisions: dict[Key, list[ReplicaSet]] = {}
        for key, replica_set in objects.of(kinds.REPLICA_SET).items():
            if (owner := replica_set.metadata.controller) and owner.kind == "Deployment":
                self._revisions.setdefault(Key(key.namespace, owner.name), []).append(replica_set)
        self._moulds: dict[_Owner, Mould] = {}
        for found in self._workloads:
            with within(found.place):
                self._moulds[found.kind.name, found.item.key] = mould_of(found, self._revisions.get(found.item.key, ()))
        self._taken = set(objects.of(POD))
        for key, stateful in objects.of(kinds.STATEFUL_SET).items():
            ordinals = islice(count(stateful.spec.ordinals.start), max(0, min(stateful.spec.replicas, MAX_EXPANDED)))
            self._taken.update(Key(key.namespace, f"{key.name}-{ordinal}") for ordinal in ordinals)
        self._expanded = 0
        self._daemons: list[Mould] = []

    def cluster(self, profiles: dict[str, Profile]) -> Cluster:
        objects = self._objects
        inventory = Inventory([_with_allocatable(node) for node in objects.of(NODE).values()], self._catalogue())
        state = State(inventory)
        state.volumes = {name: _with_phase(volume) for name, volume in objects.named(kinds.VOLUME).items()}
        cluster = Cluster(state, profiles, self._admission, self._revisions, objects.of(RESOURCE_QUOTA).keys())
        add_claims(state, objects.of(kinds.CLAIM).values())
        for pod in self._pods(cluster):
            if node := pod.pod.spec.node_name:
                state.place(pod, node)
            elif not pod.shape.terminating:
                cluster.pending.append(pod)
                if node := pod.pod.status.nominated_node_name:
                    state.nominations[pod.key] = pod, node
        if any(budget.status is None for budget in inventory.catalogue.budgets):
            cluster.state = state.fork(Inventory(inventory.nodes, _with_budget_statuses(state)))
        cluster.state.prepare()
        cluster.daemons += self._daemons
        cluster.warnings += [*self._warnings, *self._doubts(cluster)]
        return cluster

    def _catalogue(self) -> Catalogue:
        objects = self._objects
        namespaces: dict[str, dict[str, str]] = {found.item.metadata.namespace: {} for found in objects}
        namespaces |= {name: each.metadata.labels for name, each in objects.named(kinds.NAMESPACE).items()}
        owners: dict[_Owner, LabelSelector] = {}
        for mould in self._moulds.values():
            owners |= owner_of(mould)
        return Catalogue(
            namespaces=namespaces,
            services=list(objects.of(SERVICE).values()),
            owners=owners,
            budgets=list(objects.of(kinds.BUDGET).values()),
            storage_classes=objects.named(kinds.STORAGE_CLASS),
            csi_nodes=objects.named(kinds.CSI_NODE),
            csi_drivers=objects.named(kinds.CSI_DRIVER),
            capacities=list(objects.of(kinds.CSI_CAPACITY).values()),
            attachments=list(objects.of(kinds.ATTACHMENT).values()),
        )

    def _pods(self, cluster: Cluster) -> Iterator[ShapedPod]:
        """In the order of the input."""
        owned = self._owned_pods() if self._workloads else {}
        for found in self._objects:
            if found.kind is POD and not found.item.finished:
                try:
                    if found.item.status.phase:
                        check_status(found.item.status)
                    yield shaped(self._admission.admit(found.item))
                except InputError as error:
                    raise InputError(f"{found.place}: {error.place}", error.cause, error.remedy) from error
            elif found.kind in kinds.WORKLOADS:
                try:
                    with within(found.place):
                        yield from self._expand(found, owned.get((found.kind.name, found.item.key), []), cluster)
                except InputError as error:
                    if not is_stored(found.item) or self._expanded > MAX_EXPANDED:
                        raise
                    self._warnings.append(f"its missing pods cannot be created: {error}")  # nor can they in the cluster

    def _owned_pods(self) -> dict[_Owner, list[Pod]]:
        """The pods that count toward each workload's replicas."""
        owned: dict[_Owner, list[Pod]] = {}
        for key, pod in self._objects.of(POD).items():
            if (owner := pod.metadata.controller) and not pod.finished:
                stays = pod.metadata.deletion_timestamp is None or owner.kind == "DaemonSet"
                deployment = ("Deployment", Key(key.namespace, owner.name.rpartition("-")[0]))
                for each in [(owner.kind, Key(key.namespace, owner.name))] + [deployment] * (
                    owner.kind == "ReplicaSet"
                ):
                    owned.setdefault(each, []).extend([pod] * stays)
        return owned

    def _expand(self, found: Found, existing: Sequence[Pod], cluster: Cluster) -> Iterator[ShapedPod]:
        workload = found.item
        mould, owner = self._moulds[found.kind.name, workload.key], workload.metadata.controller
        if owner and (owner.kind, Key(workload.metadata.namespace, owner.name)) in self._moulds:
            return  # its Deployment speaks for it
        pods: Iterable[Pod]
        if found.kind is kinds.DAEMON_SET:
            admit_template(self._admission, mould.pattern)
            self._daemons.append(mould)
            served = {node_of_daemon(pod) for pod in existing}
            nodes = [node for node in mould.daemon_nodes(cluster.state.inventory) if node not in served]
            missing, pods = len(nodes), (mould.pinned_to(node, self._taken) for node in nodes)
        elif found.kind is kinds.STATEFUL_SET:
            # It wants particular names, and replaces a finished pod under its own.
            present = self._objects.of(POD)
            wanted = islice(mould.pods(()), min(wanted_replicas(workload), MAX_EXPANDED + 1))
            pods = [pod for pod in wanted if pod.key not in present or present[pod.key].finished]
            missing = len(pods)
        else:
            missing = max(0, wanted_replicas(workload) - len(existing))
            pods = islice(mould.pods(self._taken), min(missing, MAX_EXPANDED))
        self._expanded += missing
        if self._expanded > MAX_EXPANDED:
            raise InputError("spec.replicas", f"the workloads come to more than {MAX_EXPANDED:,} pods")
        for pod in pods:
            self._taken.add(pod.key)
            if not mould.uniform:
                add_claims(cluster.state, mould.claims_of(pod))
            yield shaped(admit_template(self._admission, pod))

    def _doubts(self, cluster: Cluster) -> Iterator[str]:
        objects, owners = self._objects, cluster.state.inventory.catalogue.owners
        for profile in cluster.profiles.values():
            yield from profile.warnings
        if objects.ignored:
            yield "ignored: " + ", ".join(f"{number} {kind}" for kind, number in sorted(objects.ignored.items()))
        if replaced := objects.replaced:
            yield f"{replaced[0].place} replaces an earlier object of that name{_and_more(len(replaced))}"
        orphans = [
            f"{shape.owner.kind} {shape.namespace}/{shape.owner.name}"
            for shape in dict.fromkeys(pod.shape for pod in cluster.pending)
            if shape.owner
            and shape.owner.kind in ("ReplicaSet", "StatefulSet", "ReplicationController")
            and (shape.owner.kind, Key(shape.namespace, shape.owner.name)) not in owners
        ]
        if orphans := list(dict.fromkeys(orphans)):
            yield f"{orphans[0]} is not in the input, so its pods get no default spreading{_and_more(len(orphans))}"
        rows = cluster.state.inventory.rows
        strays = [key for key, pod in objects.of(POD).items() if (node := pod.spec.node_name) and node not in rows]
        if strays:
            yield f"pod {strays[0]} is on a node that is not in the input{_and_more(len(strays))}"


def admit_template(admission: Admission, pod: Pod) -> Pod:
    try:
        return admission.admit(pod)
    except InputError as error:
        raise InputError(f"spec.template.{error.place}", error.cause, error.remedy) from error


def owner_of(mould: Mould) -> dict[_Owner, LabelSelector]:
    owner = mould.pattern.metadata.controller
    namespace = mould.pattern.metadata.namespace
    return {(owner.kind, Key(namespace, owner.name)): mould.selector} if owner and mould.selector else {}


def node_of_daemon(pod: Pod) -> str:
    required = pod.spec.affinity.node_affinity.required
    pins = (
        each.values[0]
        for term in (required.node_selector_terms if required else ())
        for each in term.match_fields
        if each.values
    )
    return pod.spec.node_name or next(pins, "")


def _and_more(total: int) -> str:
    return f" (and {total - 1} more like it)" if total > 1 else ""


def _with_allocatable(node: Node) -> Node:
    return (
        node
        if node.status.allocatable
        else replace(node, status=replace(node.status, allocatable=node.status.capacity))
    )


def _with_phase(volume: PersistentVolume) -> PersistentVolume:
    """The volume controller makes a new volume available."""
    return volume if volume.status.phase or is_stored(volume) else replace(volume, status=Phase("Available"))


def _with_budget_statuses(state: State) -> Catalogue:
    """Stand in for the disruption controller where a budget has no status, taking every placed pod for healthy."""
    catalogue = state.inventory.catalogue
    healthy: Counter[Key] = Counter()
    for shape, pods in Counter(pod.shape for pod in state.pods() if not pod.shape.terminating).items():
        healthy.update({budget.key: pods for budget in catalogue.budgets_of(shape)})

    def completed(budget: PodDisruptionBudget) -> PodDisruptionBudget:
        spec, total = budget.spec, healthy[budget.key]
        if spec.max_unavailable is not None:
            allowed = _scaled(spec.max_unavailable, total)
        else:
            allowed = total - _scaled(spec.min_available or 0, total)
        return budget if budget.status else replace(budget, status=BudgetStatus(max(0, min(allowed, total))))

    return changed(catalogue, budgets=[completed(budget) for budget in catalogue.budgets])


def _scaled(value: int | str, total: int) -> int:
    return value if isinstance(value, int) else math.ceil(int(value.removesuffix("%")) * total / 100)
