"""Works out which pods each workload in the input lacks."""

from collections.abc import Iterator
from itertools import islice

from trimtab.api import kinds
from trimtab.api.decoding import within
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.selector import LabelSelector
from trimtab.api.workloads import ReplicaSet
from trimtab.errors import InputError
from trimtab.scheduling.inputs.objects import LIVE, Found, Objects
from trimtab.scheduling.inputs.workloads import Mould, Owner, mould_of, wanted_replicas
from trimtab.scheduling.inventory import Inventory

MAX_REPLICAS = 500_000


class Expansion:
    def __init__(self, objects: Objects) -> None:
        self._pods, self._replica_sets = objects.of(POD), objects.of(kinds.REPLICA_SET)
        self.revisions = revisions_in(objects)
        self._moulds: dict[Owner, Mould] = {}
        self._wanted: dict[Owner, int] = {}
        self._taken = set(self._pods)  # names that no other workload may use
        self.unexpanded: list[str] = []  # warnings
        total = 0
        for found in (found for found in objects if found.kind in kinds.WORKLOADS):
            with within(found.place):
                mould = self._moulds[_owner(found)] = mould_of(found, self.revisions.get(found.item.key, ()))
                is_daemon = found.kind is kinds.DAEMON_SET
                wanted = len(objects.of(NODE)) if is_daemon else wanted_replicas(found.item)
                if found.source == LIVE and total + wanted > MAX_REPLICAS:
                    self.unexpanded.append(f"missing pods were not added: {found.place}: it asks for {wanted:,}")
                    wanted = 0
                self._wanted[_owner(found)] = wanted
                if (total := total + wanted) > MAX_REPLICAS:
                    raise InputError("spec.replicas", f"the workloads come to more than {MAX_REPLICAS:,} pods")
            if found.kind is kinds.STATEFUL_SET:
                self._taken.update(pod.key for pod in islice(mould.pods(()), wanted))
        self._owned = self._owned_pods() if self._moulds else {}

    def selectors(self) -> dict[Owner, LabelSelector]:
        return {owner: each for mould in self._moulds.values() for owner, each in mould.owner_selector().items()}

    def mould(self, found: Found) -> Mould:
        return self._moulds[_owner(found)]

    def missing(self, found: Found, inventory: Inventory) -> Iterator[Pod]:
        metadata, mould, wanted = found.item.metadata, self.mould(found), self._wanted[_owner(found)]
        if (
            metadata.controller
            and (metadata.controller.kind, Key(metadata.namespace, metadata.controller.name)) in self._moulds
        ):
            return  # its Deployment speaks for it
        existing = self._owned.get(_owner(found), [])
        pods: Iterator[Pod]
        if found.kind is kinds.DAEMON_SET:
            served = set(map(_node_of_daemon, existing))
            pods = (mould.pinned_to(node, self._taken) for node in mould.daemon_nodes(inventory) if node not in served)
        elif found.kind is kinds.STATEFUL_SET:
            # It wants particular names, and replaces a finished pod under its own.
            named = islice(mould.pods(()), wanted)
            pods = (pod for pod in named if pod.key not in self._pods or self._pods[pod.key].finished)
        else:
            staying = sum(pod.metadata.deletion_timestamp is None for pod in existing)
            pods = islice(mould.pods(self._taken), max(0, wanted - staying))
        for pod in pods:
            self._taken.add(pod.key)
            yield pod

    def _owned_pods(self) -> dict[Owner, list[Pod]]:
        owned: dict[Owner, list[Pod]] = {}
        for key, pod in self._pods.items():
            if (owner := pod.metadata.controller) and not pod.finished:
                owner_key = Key(key.namespace, owner.name)
                owned.setdefault((owner.kind, owner_key), []).append(pod)
                if owner.kind == "ReplicaSet":
                    owned.setdefault(("Deployment", self._deployment_of(owner_key)), []).append(pod)
        return owned

    def _deployment_of(self, key: Key) -> Key:
        """A dump may leave the ReplicaSets out. Their names end in a hash."""
        if (replica_set := self._replica_sets.get(key)) is None:
            return Key(key.namespace, key.name.rpartition("-")[0])
        owner = replica_set.metadata.controller
        return Key(key.namespace, owner.name if owner and owner.kind == "Deployment" else "")


def revisions_in(objects: Objects) -> dict[Key, list[ReplicaSet]]:
    """The ReplicaSets of each Deployment."""
    revisions: dict[Key, list[ReplicaSet]] = {}
    for key, replica_set in objects.of(kinds.REPLICA_SET).items():
        if (owner := replica_set.metadata.controller) and owner.kind == "Deployment":
            revisions.setdefault(Key(key.namespace, owner.name), []).append(replica_set)
    return revisions


def _owner(found: Found) -> Owner:
    return found.kind.name, found.item.key


def _node_of_daemon(pod: Pod) -> str:
    required = pod.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return pod.spec.node_name or next(
        (name for term in terms for each in term.match_fields for name in each.values), ""
    )
