"""Counters and lists: how much of a running server is taken, such as its rooms or its players. The idea is Agones'."""

from typing import Annotated

from trimtab.api.meta import Model
from trimtab.api.schema import checked, doc

LONGEST_LIST = 1000


class Counter(Model, frozen=True):
    """A number between 0 and a capacity."""

    count: Annotated[int, checked(minimum=0)] = 0
    capacity: Annotated[int, doc("The most that the count may be."), checked(minimum=0)] = 1000

    @property
    def available(self) -> int:
        return max(0, self.capacity - self.count)


class ValueList(Model, frozen=True):
    """Distinct strings, up to a capacity."""

    values: Annotated[tuple[str, ...], checked(maxItems=LONGEST_LIST)] = ()
    capacity: Annotated[int, doc("The most values that it may hold."), checked(minimum=0, maximum=LONGEST_LIST)] = (
        LONGEST_LIST
    )

    @property
    def available(self) -> int:
        return max(0, self.capacity - len(self.values))
