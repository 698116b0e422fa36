"""Works out which pods each workload in the input lacks, and which it would replace."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.decoding import within
from trimtab.api.game.keys import OWNER
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key, Object
from trimtab.api.pod import Pod, PodSpec
from trimtab.api.selector import LabelSelector
from trimtab.api.workloads import DaemonSet, ReplicaSet
from trimtab.errors import InputError
from trimtab.scheduling.inputs.objects import LIVE, Found, Objects
from trimtab.scheduling.inputs.other_workloads import ALL_WORKLOADS, SERVER_SET, Rollout
from trimtab.scheduling.inputs.rollouts import is_outdated, rolls
from trimtab.scheduling.inputs.workloads import Mould, Owner, mould_of, wanted_replicas
from trimtab.scheduling.inventory import Inventory

MAX_REPLICAS = 500_000
# A dump may leave these out. Each is named after its owner, with a hash or a time at the end.
_LIKELY_OWNERS = {"ReplicaSet": ("Deployment", "Rollout"), "Job": ("CronJob",)}


class Expansion:
    def __init__(self, objects: Objects) -> None:
        self._pods, self._replica_sets = objects.of(POD), objects.of(kinds.REPLICA_SET)
        self.revisions = revisions_in(objects)
        self._moulds: dict[Owner, Mould] = {}
        self._wanted: dict[Owner, int] = {}
        self.warnings: list[str] = []
        workloads = [self._with_template(found, objects) for found in objects if found.kind in ALL_WORKLOADS]
        self._workloads = {_owner(found): found for found in workloads if found}
        self._owned = self._owned_pods() if workloads else {}
        self.outdated: set[Key] = set()  # the pods that a changed template replaces
        self._taken = set(self._pods)  # names that no other workload may use
        total = 0
        for owner, found in self._workloads.items():
            with within(found.place):
                mould = self._moulds[owner] = mould_of(found, self.revisions.get(found.item.key, ()))
                wanted = len(objects.of(NODE)) if isinstance(found.item, DaemonSet) else wanted_replicas(found.item)
                if found.source == LIVE and total + wanted > MAX_REPLICAS:
                    self.warnings.append(f"missing pods were not added: {found.place}: it asks for {wanted:,}")
                    wanted = 0
                self._wanted[owner] = wanted
                if (total := total + wanted) > MAX_REPLICAS:
                    raise InputError("spec.replicas", f"the workloads come to more than {MAX_REPLICAS:,} pods")
                if wanted and found.source != LIVE and rolls(found.item) and not self._is_spoken_for(found):
                    self._roll(found, objects)
            if found.kind is kinds.STATEFUL_SET:
                self._taken.update(pod.key for pod in islice(mould.pods(()), wanted))

    def selectors(self) -> dict[Owner, LabelSelector]:
        return {owner: each for mould in self._moulds.values() for owner, each in mould.owner_selector().items()}

    def mould(self, found: Found) -> Mould | None:
        return self._moulds.get(_owner(found))

    def missing(self, found: Found, inventory: Inventory) -> Iterator[Pod]:
        if self._is_spoken_for(found):
            return
        mould, wanted = self._moulds[_owner(found)], self._wanted[_owner(found)]
        existing = [pod for pod in self._owned.get(_owner(found), []) if pod.key not in self.outdated]
        pods: Iterator[Pod]
        if isinstance(found.item, DaemonSet):
            served = set(map(_node_of_daemon, existing))
            pods = (mould.pinned_to(node, self._taken) for node in mould.daemon_nodes(inventory) if node not in served)
        elif found.kind is kinds.STATEFUL_SET:
            # It wants particular names, and replaces a finished pod under its own.
            named = islice(mould.pods(()), wanted)
            pods = (pod for pod in named if self._is_vacant(pod.key))
        else:
            staying = sum(pod.metadata.deletion_timestamp is None for pod in existing)
            pods = islice(mould.pods(self._taken), max(0, wanted - staying))
        for pod in pods:
            self._taken.add(pod.key)
            yield pod

    def _is_vacant(self, key: Key) -> bool:
        return key not in self._pods or self._pods[key].finished or key in self.outdated

    def _is_spoken_for(self, found: Found) -> bool:
        """As a ReplicaSet is by its Deployment."""
        return _controller(found.item) in self._workloads

    def _with_template(self, found: Found, objects: Objects) -> Found | None:
        rollout = found.item
        if not isinstance(rollout, Rollout) or not (reference := rollout.spec.workload_ref):
            return found
        if source := objects.of(kinds.DEPLOYMENT).get(Key(rollout.metadata.namespace, reference.name)):
            spec = replace(rollout.spec, template=source.spec.template, selector=source.spec.selector)
            return found._replace(item=replace(rollout, spec=spec))
        self.warnings.append(f"missing pods were not added: {found.place}: there is no Deployment {reference.name}")
        return None

    def _roll(self, found: Found, objects: Objects) -> None:
        original = objects.originals.get((found.kind, found.item.key))

        def origin(pod: Pod) -> PodSpec | None:
            kind, key = _controller(pod) or ("", pod.key)
            maker = (self._replica_sets.get(key) if kind == "ReplicaSet" else None) or original
            return maker.spec.template.spec if maker else None

        owned = (pod for pod in self._owned.get(_owner(found), ()) if pod.metadata.deletion_timestamp is None)
        if outdated := {pod.key for pod in owned if is_outdated(pod, found.item, origin(pod))}:
            self.outdated |= outdated
            self.warnings.append(
                f"{found.place}: its template has changed, so {len(outdated):,} of its pods are replaced; "
                "the answer is for the end of that rollout, without its surge"
            )

    def _owned_pods(self) -> dict[Owner, list[Pod]]:
        owned: dict[Owner, list[Pod]] = {}
        for pod in self._pods.values():
            if not pod.finished:
                for owner in set(self._owners_of(pod)):
                    owned.setdefault(owner, []).append(pod)
        return owned

    def _owners_of(self, pod: Pod) -> Iterator[Owner]:
        namespace = pod.metadata.namespace
        if server_set := pod.metadata.labels.get(OWNER):
            yield SERVER_SET.name, Key(namespace, server_set)
        if (owner := _controller(pod)) is None:
            return
        yield owner
        if (found := self._workloads.get(owner)) is None:
            kind, key = owner
            yield from ((each, Key(namespace, key.name.rpartition("-")[0])) for each in _LIKELY_OWNERS.get(kind, ()))
        elif above := _controller(found.item):
            yield above


def revisions_in(objects: Objects) -> dict[Key, list[ReplicaSet]]:
    """The ReplicaSets of each Deployment."""
    revisions: dict[Key, list[ReplicaSet]] = {}
    for key, replica_set in objects.of(kinds.REPLICA_SET).items():
        if (owner := replica_set.metadata.controller) and owner.kind == "Deployment":
            revisions.setdefault(Key(key.namespace, owner.name), []).append(replica_set)
    return revisions


def _owner(found: Found) -> Owner:
    return found.kind.name, found.item.key


def _controller(item: Object) -> Owner | None:
    owner = item.metadata.controller
    return (owner.kind, Key(item.metadata.namespace, owner.name)) if owner else None


def _node_of_daemon(pod: Pod) -> str:
    required = pod.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return pod.spec.node_name or next(
        (name for term in terms for each in term.match_fields for name in each.values), ""
    )
