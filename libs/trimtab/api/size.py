"""A container's resources as integers: millicores and bytes."""

from functools import lru_cache
from typing import Literal

from trimtab.api.meta import Model
from trimtab.api.quantity import Quantity, spell, units

Resource = Literal["cpu", "memory"]
RESOURCES: tuple[Resource, ...] = ("cpu", "memory")
ResourceList = dict[str, Quantity]
UNBOUNDED = 2**62


def amount_of(resources: ResourceList, resource: str, default: int = 0) -> int:
    return units(resource, resources[resource]) if resource in resources else default


class Amount(Model, frozen=True):
    """One resource of one container, in millicores or bytes. Zero means that it is not set."""

    request: int = 0
    limit: int = 0

    def exceeds(self, other: "Amount") -> bool:
        return self.request > other.request or self.limit > other.limit


class Size(Model, frozen=True):
    """The CPU and memory of one container."""

    cpu: Amount = Amount()
    memory: Amount = Amount()

    def __getitem__(self, resource: Resource) -> Amount:
        return self.cpu if resource == "cpu" else self.memory

    @property
    def guaranteed(self) -> bool:
        """Whether a pod of such containers is in that QoS class."""
        return all(0 < self[name].request == self[name].limit for name in RESOURCES)

    def exceeds(self, other: "Size") -> bool:
        """In any request or limit."""
        return self.cpu.exceeds(other.cpu) or self.memory.exceeds(other.memory)

    def requests(self) -> ResourceList:
        return {name: spell(name, self[name].request) for name in RESOURCES if self[name].request}


class Requirements(Model, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}

    def amount(self, resource: str) -> Amount:
        return _amount(resource, self.requests.get(resource, 0), self.limits.get(resource, 0))

    @property
    def size(self) -> Size:
        requests, limits = self.requests, self.limits
        return _size(requests.get("cpu", 0), limits.get("cpu", 0), requests.get("memory", 0), limits.get("memory", 0))

    def changes_to(self, size: Size) -> "Requirements":
        """Only the entries that differ by value."""
        requests: ResourceList = {}
        limits: ResourceList = {}
        for name in RESOURCES:
            old, new = self.amount(name), size[name]
            if new.request != old.request:
                requests[name] = spell(name, new.request)
            if new.limit != old.limit:
                limits[name] = spell(name, new.limit)
        return Requirements(requests, limits)

    def at(self, size: Size) -> "Requirements":
        """With this CPU and memory. What does not change keeps its spelling."""
        changes = self.changes_to(size)
        return Requirements(self.requests | changes.requests, self.limits | changes.limits)


@lru_cache(maxsize=16384)
def _amount(resource: str, request: Quantity, limit: Quantity) -> Amount:
    return Amount(units(resource, request), units(resource, limit))


@lru_cache(maxsize=16384)
def _size(cpu: Quantity, cpu_limit: Quantity, memory: Quantity, memory_limit: Quantity) -> Size:
    """Every service asks for each pod's size several times a period."""
    return Size(_amount("cpu", cpu, cpu_limit), _amount("memory", memory, memory_limit))
