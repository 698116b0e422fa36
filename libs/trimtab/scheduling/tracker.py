"""Keeps a cluster current as its objects change. A pod costs a few dictionary writes; the rest is rebuilt on demand.

Unlike a cluster that is read from files, this one gets no pods from its workloads: it has the pods that it is given.
"""

from collections.abc import Mapping
from dataclasses import replace as changed
from typing import Any

from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.kinds import Kind
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.inputs.admission import Admission
from trimtab.scheduling.inputs.budgets import with_statuses
from trimtab.scheduling.inputs.build import catalogue_of, with_allocatable
from trimtab.scheduling.inputs.expansion import revisions_in
from trimtab.scheduling.inputs.objects import Found, Objects
from trimtab.scheduling.inputs.validation import check_object, check_status
from trimtab.scheduling.inputs.workloads import Mould, mould_of
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.profile import Profile
from trimtab.scheduling.shape import ShapedPod, shaped
from trimtab.scheduling.state import State

_ADMISSION_READS = (kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS, kinds.LIMIT_RANGE)
_SPECS_KEPT = 1000  # few, since every resize makes a spec that may never be seen again


class Tracker:
    def __init__(self) -> None:
        self.objects = Objects()  # all but the pods
        self.pending: dict[Key, ShapedPod] = {}
        self._state = State(Inventory((), Catalogue()))
        self._moulds: dict[tuple[Kind[Any], Key], Mould] = {}
        self._outdated: set[Kind[Any]] = set()
        self._admission: Admission | None = None

    @property
    def admission(self) -> Admission:
        self._admission = self._admission or Admission(self.objects, _SPECS_KEPT)
        return self._admission

    def put(self, kind: Kind[Any], key: Key, item: Any | None) -> bool:
        """Whether it can change where a pod goes. An object that raises InputError is left out."""
        if kind is kinds.POD:
            return self._put_pod(key, item)
        old = self.objects.of(kind).get(key)
        if old is not None and item is not None and _unversioned(old) == _unversioned(item):
            return False
        self.objects.remove(kind, key)
        self._moulds.pop((kind, key), None)
        if kind in _ADMISSION_READS:
            self._admission = None
        try:
            if item is not None:
                self._add(Found(kind, with_allocatable(item) if kind is kinds.NODE else item, "the cluster"))
        finally:
            self._note(kind, key)
        return True

    def pod(self, key: Key) -> ShapedPod | None:
        if (node := self._state.node_of(key)) is None:
            return self.pending.get(key)
        return next(pod for pod in self._state.pods_on(node) if pod.key == key)

    def state(self) -> State:
        """The live one, which changes with each pod. It is replaced when other kinds have changed."""
        if self._outdated:
            old = self._state.inventory
            owners = {owner: each for mould in self._moulds.values() for owner, each in mould.owner_selector().items()}
            catalogue = catalogue_of(self.objects, owners)
            if any(budget.status is None for budget in catalogue.budgets):
                pods = [*(pod for name in self.objects.named(kinds.NODE) for pod in self._state.pods_on(name))]
                catalogue = changed(catalogue, budgets=with_statuses(catalogue, [*pods, *self.pending.values()]))
            if kinds.NODE in self._outdated:
                nodes = [node for _, node in sorted(self.objects.of(kinds.NODE).items())]
                self._state = self._state.fork(old.with_nodes(nodes, catalogue))
                self._state.prepare()
            else:
                self._state = self._state.fork()
                self._state.inventory = old.with_catalogue(catalogue)
            self._outdated.clear()
        return self._state

    def recount_budgets(self) -> None:
        """A budget that has no status allows what its pods allow, and that is too costly to follow pod by pod."""
        if any(budget.status is None for budget in self.objects.of(kinds.BUDGET).values()):
            self._outdated.add(kinds.BUDGET)

    def cluster(self, profiles: Mapping[str, Profile]) -> Cluster:
        """A copy that later changes do not reach, so that another thread may ask it questions."""
        self.recount_budgets()
        return Cluster(
            self.state().fork(),
            profiles,
            self.admission,
            revisions_in(self.objects),
            dict(self.objects.of(kinds.RESOURCE_QUOTA)),
            sorted(self.pending.values(), key=_age),
            [mould for (kind, _), mould in self._moulds.items() if kind is kinds.DAEMON_SET],
        )

    def _add(self, found: Found) -> None:
        check_object(found.item)
        if found.kind in kinds.WORKLOADS and found.kind is not kinds.DEPLOYMENT:  # its ReplicaSets own its pods
            self._moulds[found.kind, found.item.key] = mould_of(found)
        self.objects.put(found)

    def _note(self, kind: Kind[Any], key: Key) -> None:
        item = self.objects.of(kind).get(key)
        if kind is kinds.CLAIM:
            _set(self._state.claims, key, item)
        elif kind is kinds.VOLUME:
            _set(self._state.volumes, key.name, item)
        else:
            self._outdated.add(kind)

    def _put_pod(self, key: Key, pod: Pod | None) -> bool:
        state, node = self._state, self._state.node_of(key)
        old = self.pending.pop(key, None) if node is None else state.remove(key)
        if key in state.nominations:
            state.withdraw_nomination(key)
        if pod is None or pod.finished:
            return old is not None
        check_status(pod.status)
        new = shaped(self.admission.admit(pod))
        if pod.spec.node_name:
            state.place(new, pod.spec.node_name)
        elif not new.shape.terminating:
            self.pending[key] = new
            if pod.status.nominated_node_name:
                state.nominations[key] = new, pod.status.nominated_node_name
        return old is None or old.shape is not new.shape or (node or "") != pod.spec.node_name


def _unversioned(item: Any) -> Any:
    return replace(item, metadata=replace(item.metadata, resource_version="", generation=0))


def _age(pod: ShapedPod) -> tuple[float, Key]:
    created = pod.pod.metadata.creation_timestamp
    return created.timestamp() if created else 0, pod.key


def _set(items: dict[Any, Any], key: object, item: object | None) -> None:
    if item is None:
        items.pop(key, None)
    else:
        items[key] = item
