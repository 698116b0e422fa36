"""Which pod is on which node. This is all that a simulation changes, and a fork of it costs a few shallow copies."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trimtab.api.meta import Key
from trimtab.api.storage import PersistentVolume, PersistentVolumeClaim
from trimtab.scheduling.indexes import Ledger, Shards, TagIndex
from trimtab.scheduling.inventory import Ints, Inventory, Topology
from trimtab.scheduling.shape import Shape, ShapedPod
from trimtab.scheduling.tally import PodCount, Requested, Scored, Tally
from trimtab.scheduling.terms import Tag, Term

_COLUMN_CELLS = 2**25  # beyond this, columns are dropped and summed again when they are next needed
_JOURNAL_LENGTH = 1024


@dataclass(eq=False, slots=True)
class _Column:
    tally: Tally
    topology: Topology
    sums: Ints


class State:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.claims: dict[Key, PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.provisions = False  # whether claims get their volumes, as they do where controllers run
        self.provisioned = 0  # how many of the volumes, which are the last
        self.storage_used: dict[Key, int] = {}  # by those, of each CSIStorageCapacity
        self.nominations: dict[Key, tuple[ShapedPod, str]] = {}
        self.version = 0  # rises with every change
        self._homes: Shards[Key, str] = Shards()
        self._residents: dict[str, tuple[ShapedPod, ...]] = {}
        self._nodes_of: Ledger[Shape, str] = Ledger()
        self._carriers: Ledger[Tag, Shape] = Ledger()
        self._terms: TagIndex[Term] = TagIndex()
        self._journal: list[int] = []  # the row that each of the last changes touched
        self._keep_columns(())

    def fork(self, inventory: Inventory | None = None) -> "State":
        """An independent copy, optionally on other nodes. Pods on a node that is gone count for nothing."""
        fork = copy.copy(self)
        fork.claims, fork.volumes, fork.nominations = self.claims.copy(), self.volumes.copy(), self.nominations.copy()
        fork._homes, fork._residents = self._homes.fork(), self._residents.copy()
        fork._nodes_of, fork._carriers, fork._terms = self._nodes_of.fork(), self._carriers.fork(), self._terms.fork()
        fork.storage_used, fork._journal = self.storage_used.copy(), []
        if inventory is None:
            fork._keep_columns(_Column(each.tally, each.topology, each.sums.copy()) for each in self._costly_columns())
        else:
            fork.inventory = inventory
            fork._keep_columns(self._carried_over(inventory))
        return fork

    def given_volumes(self) -> Iterator[PersistentVolume]:
        return islice(self.volumes.values(), len(self.volumes) - self.provisioned)

    def node_of(self, key: Key) -> str | None:
        return self._homes.get(key)

    def pods_on(self, node: str) -> tuple[ShapedPod, ...]:
        return self._residents.get(node, ())

    def pods(self) -> Iterator[ShapedPod]:
        for name in self.inventory.names:
            yield from self.pods_on(name)

    def terms_near(self, pod: Shape) -> tuple[Term, ...]:
        """Affinity terms of other pods, among them all that match this one."""
        terms = self._terms.candidates(pod.tags)
        if self.nominations:
            nominated = (term for other, _ in self.nominations.values() for term in other.shape.terms)
            return tuple(dict.fromkeys((*terms, *nominated)))
        return terms

    def rivals_of(self, pod: ShapedPod) -> list[tuple[ShapedPod, int]]:
        """The pods that are promised room which this pod may not take, each with the row of its node."""
        rows, priority = self.inventory.rows, pod.shape.spec.priority
        return [
            (other, rows[node])
            for other, node in self.nominations.values()
            if other.key != pod.key and other.shape.spec.priority >= priority and node in rows
        ]

    def withdraw_nomination(self, key: Key) -> None:
        _, node = self.nominations.pop(key)
        if node in self.inventory.rows:
            self._touch(self.inventory.rows[node])

    def place(self, pod: ShapedPod, node: str) -> None:
        self._homes.piece(pod.key)[pod.key] = node
        self._residents[node] = (*self.pods_on(node), pod)
        self._count(pod.shape, node, 1)

    def remove(self, key: Key) -> ShapedPod:
        node = self._homes.piece(key).pop(key)
        residents = self._residents.pop(node)
        pod = next(pod for pod in residents if pod.key == key)
        if rest := tuple(other for other in residents if other is not pod):
            self._residents[node] = rest
        self._count(pod.shape, node, -1)
        return pod

    def place_copies(self, pod: ShapedPod, copies: Ints) -> None:
        """Put so many nameless copies of a placed pod on each node. They cannot be removed again."""
        for name, count in zip(self.inventory.names, copies.tolist(), strict=True):
            if count:
                self._nodes_of.add(pod.shape, name, count)
                if pod.shape.claims:  # all else about a copy is read from tallies
                    self._residents[name] = (*self.pods_on(name), pod)
        for column in self._watchers.candidates(pod.shape.tags):
            column.sums += column.tally.weigh(pod.shape) * column.topology.sum(copies)
        self.version += 1
        self._journal.clear()

    def changed_since(self, version: int) -> list[int] | None:
        """The rows, with repeats; None if that is too long ago."""
        age = self.version - version
        return self._journal[len(self._journal) - age :] if age <= len(self._journal) else None

    def sums(self, tally: Tally, topology: Topology) -> Ints:
        """The tally of each domain. The array is live: read it, and do not keep it."""
        if (column := self._columns.get((tally, topology))) is None:
            if self._cells > _COLUMN_CELLS:
                self._keep_columns(self._costly_columns())
            column = _Column(tally, topology, topology.sum(self._sum_by_node(tally)))
            self._watch(column)
        return column.sums

    def prepare(self) -> None:
        """Sum now what every question needs, so that forks inherit it."""
        self.inventory.prepare()
        resources = {resource for node in self.inventory.nodes for resource in node.status.allocatable} - {"pods"}
        for tally in (PodCount(), Scored("cpu"), Scored("memory"), *map(Requested, sorted(resources))):
            self.sums(tally, self.inventory.by_name)

    def _count(self, shape: Shape, node: str, count: int) -> None:
        if self._nodes_of.add(shape, node, count):
            self._index(shape, count)
        if (row := self.inventory.rows.get(node)) is None:
            return
        for column in self._watchers.candidates(shape.tags):
            if (weight := column.tally.weigh(shape)) and (domain := column.topology.domains.item(row)) >= 0:
                column.sums[domain] += weight * count
        self._touch(row)

    def _touch(self, row: int) -> None:
        self.version += 1
        self._journal.append(row)
        if len(self._journal) > 2 * _JOURNAL_LENGTH:
            del self._journal[:_JOURNAL_LENGTH]

    def _index(self, shape: Shape, count: int) -> None:
        for tag in shape.tags:
            self._carriers.add(tag, shape, count)
        for term in dict.fromkeys(shape.terms):
            if self._carriers[term]:
                self._terms.add(term, term.needs())
            else:
                self._terms.remove(term)

    def _sum_by_node(self, tally: Tally) -> Ints:
        needs = tally.needs()
        rarest = min(needs, key=lambda tag: len(self._carriers[tag]), default=None)
        shapes: Iterable[Shape] = self._carriers[rarest] if needs else self._nodes_of
        rows, sums = self.inventory.rows, self.inventory.by_name.zeros()
        places: list[int] = []
        amounts: list[int] = []
        for shape in shapes:
            if weight := tally.weigh(shape):
                for node, count in self._nodes_of[shape].items():
                    places.append(rows.get(node, -1))
                    amounts.append(weight * count)
        if places:
            np.add.at(sums, places, amounts)
        return sums[:-1]

    def _costly_columns(self) -> Sequence[_Column]:
        """Those that no index helps to sum again."""
        return self._watchers.candidates(())

    def _carried_over(self, inventory: Inventory) -> Iterator[_Column]:
        old = self.inventory
        if any(self.pods_on(name) for name in inventory.names if name not in old.rows):
            return
        rows = [old.rows.get(name, -1) for name in inventory.names]
        for column in self._costly_columns():
            if column.topology is old.by_name:
                yield _Column(column.tally, inventory.by_name, column.sums[[*rows, -1]])

    def _keep_columns(self, columns: Iterable[_Column]) -> None:
        self._columns: dict[tuple[Tally, Topology], _Column] = {}
        self._watchers: TagIndex[_Column] = TagIndex()
        self._cells = 0
        for column in columns:
            self._watch(column)

    def _watch(self, column: _Column) -> None:
        self._columns[column.tally, column.topology] = column
        self._watchers.add(column, column.tally.needs())
        self._cells += len(column.sums)
