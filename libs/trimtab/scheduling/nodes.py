"""The nodes that a plugin is asked about. Every array that goes in or out has one cell for each of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from trimtab.api.core import Node
from trimtab.api.selector import LabelSelector
from trimtab.scheduling.inventory import Ints, Topology
from trimtab.scheduling.shape import Shape, ShapedPod
from trimtab.scheduling.state import State
from trimtab.scheduling.tally import Matching, Requested, Tally
from trimtab.scheduling.terms import Selector

S = TypeVar("S", bound=np.generic)


class Nodes:
    """A plugin of your own may use `len`, `allocatable`, `requested`, `label`, `count` and `map`."""

    def __init__(self, state: State, rows: Ints | None = None) -> None:
        self.state, self.inventory = state, state.inventory
        self._rows = rows

    def __len__(self) -> int:
        return len(self.inventory if self._rows is None else self._rows)

    def allocatable(self, resource: str) -> Ints:
        """In millicores for CPU and in whole units, such as bytes, for the rest."""
        return self.pick(self.inventory.allocatable(resource)[0])

    def requested(self, resource: str) -> Ints:
        """The sum over the pods on each node."""
        return self.total(Requested(resource)).copy()

    def label(self, key: str) -> NDArray[np.str_]:
        """Empty where a node lacks it."""
        topology = self.inventory.topology(key)
        values = self.inventory.memo(("label", key), lambda: np.array([*topology.values, ""]))
        return values[self.pick(topology.domains)]

    def count(self, labels: Mapping[str, str], namespace: str | None = None) -> Ints:
        """How many pods on each node have these labels."""
        namespaces = None if namespace is None else frozenset((namespace,))
        return self.total(Matching(Selector.of(LabelSelector(dict(labels))), namespaces)).copy()

    def map(self, function: Callable[[Node], Any]) -> NDArray[Any]:
        """A function of each Node object. This is a Python loop: use it with `Reach.NODE`."""
        return np.array([function(self.inventory.nodes[row]) for row in self.rows])

    @property
    def rows(self) -> Ints:
        return self.inventory.by_name.domains if self._rows is None else self._rows

    def pick(self, column: NDArray[S]) -> NDArray[S]:
        """Our cells of a column that covers the whole inventory."""
        return column if self._rows is None else column[self._rows]

    def total(self, tally: Tally) -> Ints:
        sums = self.state.sums(tally, self.inventory.by_name)
        return sums[:-1] if self._rows is None else sums[self._rows]

    def around(self, tally: Tally, topology: Topology) -> Ints:
        """The tally of each node's domain; zero for a node outside all."""
        return self.state.sums(tally, topology)[self.pick(topology.domains)]

    def shift(self, tally: Tally) -> Ints | None:
        """How a supposition changes the tally of each node."""
        return None

    def pods_on(self, position: int) -> Sequence[Shape]:
        return [pod.shape for pod in self.state.pods_on(self.inventory.names[self.rows[position]])]


class Supposed(Nodes):
    """Nodes with pods added or taken away. Each node is seen as if it alone had changed."""

    def shift(self, tally: Tally) -> Ints:
        raise NotImplementedError

    def total(self, tally: Tally) -> Ints:
        return super().total(tally) + self.shift(tally)

    def around(self, tally: Tally, topology: Topology) -> Ints:
        return super().around(tally, topology) + self.shift(tally) * self.pick(topology.inside)


class WithCopies(Supposed):
    def __init__(self, state: State, rows: Ints, pod: Shape, copies: Ints) -> None:
        super().__init__(state, rows)
        self._pod, self._copies = pod, copies

    def shift(self, tally: Tally) -> Ints:
        return self._copies * tally.weigh(self._pod)

    def pods_on(self, position: int) -> Sequence[Shape]:
        return [*super().pods_on(position), *[self._pod] * min(1, self._copies[position])]


class WithChanges(Supposed):
    """Each pod belongs to the node at its position. Its sign adds it (1), takes it away (-1) or leaves it be (0)."""

    def __init__(self, state: State, rows: Ints | None, pods: Sequence[ShapedPod], positions: Sequence[int]) -> None:
        super().__init__(state, rows)
        self.pods, self.positions = pods, np.array(positions, np.int64)
        self.signs = np.zeros(len(pods), np.int64)
        self._shapes: dict[Shape, int] = {}
        self._shape_of = np.array([self._shapes.setdefault(pod.shape, len(self._shapes)) for pod in pods], np.int64)
        self._weights: dict[Tally, Ints] = {}

    def shift(self, tally: Tally) -> Ints:
        if tally not in self._weights:
            self._weights[tally] = np.array([tally.weigh(shape) for shape in self._shapes], np.int64)[self._shape_of]
        shift = np.zeros(len(self), np.int64)
        np.add.at(shift, self.positions, self._weights[tally] * self.signs)
        return shift

    def pods_on(self, position: int) -> Sequence[Shape]:
        shapes = list(super().pods_on(position))
        for index in np.flatnonzero(self.positions == position).tolist():
            if self.signs[index] > 0:
                shapes.append(self.pods[index].shape)
            elif self.signs[index] < 0:
                shapes.remove(self.pods[index].shape)
        return shapes
