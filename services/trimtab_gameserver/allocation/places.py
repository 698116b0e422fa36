"""What a request says about counters and lists: the tests, the order of preference, and the changes."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.api.game.capacity import Counter, OutOfRangeError, ValueList
from trimtab.api.game.server import GameServerSpec
from trimtab.messages.allocation import AllocationRequest, CounterAction, ListAction, Priority, ServerSelector


def has_places(selector: ServerSelector, spec: GameServerSpec) -> bool:
    """A server without a counter or list of that name does not pass."""
    for name, bounds in selector.counters.items():
        counter = spec.counters.get(name)
        if counter is None or not _within(counter.count, bounds.min_count, bounds.max_count):
            return False
        if not _within(counter.available, bounds.min_available, bounds.max_available):
            return False
    for name, test in selector.lists.items():
        found = spec.lists.get(name)
        if found is None or not _within(found.available, test.min_available, test.max_available):
            return False
        if test.contains_value and test.contains_value not in found.values:
            return False
    return True


def rank_by(priorities: Sequence[Priority], spec: GameServerSpec) -> list[float]:
    """Lower goes first. A server without the counter or list goes last."""
    ranks: list[float] = []
    for priority in priorities:
        found = spec.counters.get(priority.key) if priority.type == "Counter" else spec.lists.get(priority.key)
        sign = 1 if priority.order == "Ascending" else -1
        ranks.append(sign * found.available if found else math.inf)
    return ranks


def after_actions(request: AllocationRequest, spec: GameServerSpec) -> GameServerSpec | None:
    """None unless every change fits whole. Agones would cut one short, and send players to a full server."""
    if not (request.counters.keys() <= spec.counters.keys() and request.lists.keys() <= spec.lists.keys()):
        return None
    try:
        counters = {name: _counted(spec.counters[name], action) for name, action in request.counters.items()}
        lists = {name: _listed(spec.lists[name], action) for name, action in request.lists.items()}
    except OutOfRangeError:
        return None
    return replace(spec, counters=spec.counters | counters, lists=spec.lists | lists)


def _within(value: int, least: int, most: int) -> bool:
    return least <= value <= (most or value)


def _counted(counter: Counter, action: CounterAction) -> Counter:
    sign = -1 if action.action == "Decrement" else 1
    capacity = counter.capacity if action.capacity is None else action.capacity
    return Counter(counter.count, capacity).add(sign * (action.amount or 0))


def _listed(found: ValueList, action: ListAction) -> ValueList:
    gone = set(action.delete_values)
    kept = (value for value in found.values if value not in gone)
    capacity = found.capacity if action.capacity is None else action.capacity
    return ValueList(capacity=capacity).with_values((*kept, *action.add_values))
