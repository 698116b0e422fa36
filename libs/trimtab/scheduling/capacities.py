"""The storage that a CSI driver says it has left for a class, and the nodes that reach each pool of it."""

import numpy as np

from trimtab.api.meta import Key
from trimtab.api.quantity import Quantity
from trimtab.api.selector import Requirement
from trimtab.api.storage import CsiStorageCapacity, StorageClass
from trimtab.scheduling.inventory import Inventory, Mask
from trimtab.scheduling.requests import thousandths

_ENDLESS = 2**62


class Capacities:
    def __init__(self, class_name: str, inventory: Inventory) -> None:
        self._nodes = len(inventory)
        self._pools = [each for each in inventory.catalogue.capacities if each.storage_class_name == class_name]
        self._positions = {each.key: position for position, each in enumerate(self._pools)}
        self._totals = np.array([_bytes(each.capacity, _ENDLESS) for each in self._pools], np.int64)
        largest = [_bytes(each.maximum_volume_size, _bytes(each.capacity, 0)) for each in self._pools]
        self._largest = np.array(largest, np.int64)
        pairs = [(at, row) for at, each in enumerate(self._pools) for row in np.flatnonzero(reach_of(each, inventory))]
        self._pool_of, self._row_of = np.array(pairs, np.int64).reshape(-1, 2).T

    def with_room(self, size: int, beside: int, used: dict[Key, int]) -> Mask:
        """The nodes that can get a volume of this size, after others of `beside` bytes in all."""
        roomy = np.zeros(self._nodes, np.bool_)
        roomy[self._row_of[self._sufficient(size, beside, used)[self._pool_of]]] = True
        return roomy

    def take(self, size: int, row: int, used: dict[Key, int]) -> CsiStorageCapacity | None:
        """Charge the first pool that has room for this node."""
        near = self._pool_of[self._row_of == row]
        if not len(near := near[self._sufficient(size, 0, used)[near]]):
            return None
        pool: CsiStorageCapacity = self._pools[near[0]]
        used[pool.key] = used.get(pool.key, 0) + size
        return pool

    def _sufficient(self, size: int, beside: int, used: dict[Key, int]) -> Mask:
        taken = np.full(len(self._pools), min(beside, _ENDLESS), np.int64)
        for key in used.keys() & self._positions.keys():
            taken[self._positions[key]] += used[key]
        size = min(size, _ENDLESS)
        sufficient: Mask = (self._largest >= size) & ((taken == 0) | (self._totals - taken >= size))
        return sufficient


def capacities_of(storage_class: StorageClass, inventory: Inventory) -> Capacities | None:
    """None if its driver does not publish any."""
    driver, name = inventory.catalogue.csi_drivers.get(storage_class.provisioner), storage_class.metadata.name
    if not driver or not driver.spec.storage_capacity:
        return None
    return inventory.memo((Capacities, name), lambda: Capacities(name, inventory))


def reach_of(pool: CsiStorageCapacity, inventory: Inventory) -> Mask:
    if (topology := pool.node_topology) is None:
        return inventory.filled(False)
    labels = (Requirement(key, "In", (value,)) for key, value in topology.match_labels.items())
    return inventory.passing((*labels, *topology.match_expressions))


def _bytes(amount: Quantity | None, default: int) -> int:
    return default if amount is None else min(thousandths(amount) // 1000, _ENDLESS)
