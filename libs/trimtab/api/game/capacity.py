"""Counters and lists: how much of a running server is taken, such as its rooms or its players. The idea is Agones'.

An operation returns a new value, or raises an error that names the bound. None is carried out in part.
"""

from collections.abc import Mapping
from typing import Annotated

from msgspec import to_builtins

from trimtab.api.meta import Model
from trimtab.api.schema import Json, checked, doc

LONGEST_LIST = 1000
LARGEST_COUNT = 2**63 - 1


class OutOfRangeError(ValueError):
    """A count, a length or a capacity would pass one of its bounds."""


class DuplicateValueError(ValueError):
    """The list already holds the value."""


class MissingValueError(ValueError):
    """The list does not hold the value."""


# Defaults are written out: a merge patch without a count of 0 would keep the old count.
class Counter(Model, frozen=True, omit_defaults=False):
    """A number between 0 and a capacity."""

    count: Annotated[int, checked(minimum=0)] = 0
    capacity: Annotated[int, doc("The most that the count may be."), checked(minimum=0)] = 1000

    @property
    def available(self) -> int:
        return max(0, self.capacity - self.count)

    def with_count(self, count: int) -> "Counter":
        _check_range("the count", count, self.capacity, "the capacity of ")
        return Counter(count, self.capacity)

    def add(self, amount: int) -> "Counter":
        """A negative amount subtracts."""
        return self.with_count(self.count + amount)

    def with_capacity(self, capacity: int) -> "Counter":
        """A count above the new capacity falls to it, as in Agones."""
        _check_range("the capacity", capacity, LARGEST_COUNT)
        return Counter(min(self.count, capacity), capacity)


class ValueList(Model, frozen=True, omit_defaults=False):
    """Distinct strings, up to a capacity."""

    values: Annotated[tuple[str, ...], checked(maxItems=LONGEST_LIST)] = ()
    capacity: Annotated[int, doc("The most values that it may hold."), checked(minimum=0, maximum=LONGEST_LIST)] = (
        LONGEST_LIST
    )

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def available(self) -> int:
        return max(0, self.capacity - self.count)

    def with_values(self, values: tuple[str, ...]) -> "ValueList":
        """Of a repeated value, the first stays."""
        distinct = tuple(dict.fromkeys(values))
        _check_range("the number of values", len(distinct), self.capacity, "the capacity of ")
        return ValueList(distinct, self.capacity)

    def append(self, value: str) -> "ValueList":
        if value in self.values:
            raise DuplicateValueError(f"{value[:80]!r} is already in the list")
        return self.with_values((*self.values, value))

    def remove(self, value: str) -> "ValueList":
        if value not in self.values:
            raise MissingValueError(f"{value[:80]!r} is not in the list")
        return ValueList(tuple(each for each in self.values if each != value), self.capacity)

    def with_capacity(self, capacity: int) -> "ValueList":
        """Values beyond the new capacity are dropped from the end, as in Agones."""
        _check_range("the capacity", capacity, LONGEST_LIST)
        return ValueList(self.values[:capacity], capacity)


def spec_patch(counters: Mapping[str, Counter | None], lists: Mapping[str, ValueList | None]) -> Json:
    """The part of a GameServer's `spec` for a merge patch that sets these, or removes those that are None."""
    return {name: to_builtins(dict(part)) for name, part in (("counters", counters), ("lists", lists)) if part}


def _check_range(what: str, value: int, most: int, bound: str = "") -> None:
    if value < 0:
        raise OutOfRangeError(f"{what} would be {value}, which is below 0")
    if value > most:
        raise OutOfRangeError(f"{what} would be {value}, which is above {bound}{most}")
