"""The flags of `trimtab allocate` as parts of a request. Each function raises an InputError that names the flag."""

import re
from collections import Counter
from collections.abc import Sequence

from trimtab.api.decoding import convert, within
from trimtab.errors import InputError
from trimtab.messages.allocation import (
    CounterAction,
    CounterSelector,
    ListAction,
    ListSelector,
    Priority,
    ServerSelector,
)


def pairs(flag: str, given: Sequence[str]) -> list[tuple[str, str]]:
    for pair in given:
        if "=" not in pair or pair.partition("=")[0].endswith("!"):
            raise InputError(flag, f"{pair[:80]!r} is not KEY=VALUE")
    return [(key.strip(), value) for key, _, value in (pair.partition("=") for pair in given)]


def places_wanted(of_counters: Sequence[str], of_lists: Sequence[str], contains: Sequence[str]) -> ServerSelector:
    counters, free = dict(_numbers("--counter-available", of_counters)), dict(_numbers("--list-available", of_lists))
    if len(held := dict(pairs("--contains", contains))) < len(contains):
        raise InputError("--contains", "it takes one value for each list")
    return ServerSelector(
        counters={name: CounterSelector(min_available=least) for name, least in counters.items()},
        lists={name: ListSelector(held.get(name, ""), free.get(name, 0)) for name in free | held},
    )


def counter_actions(increments: Sequence[str], decrements: Sequence[str]) -> dict[str, CounterAction]:
    sums = Counter[str]()
    for name, amount in _numbers("--increment", increments):
        sums[name] += amount
    for name, amount in _numbers("--decrement", decrements):
        sums[name] -= amount
    return {name: CounterAction("Decrement" if total < 0 else "Increment", abs(total)) for name, total in sums.items()}


def list_actions(additions: Sequence[str], deletions: Sequence[str]) -> dict[str, ListAction]:
    added, deleted = pairs("--add-value", additions), pairs("--delete-value", deletions)
    return {name: ListAction(_values_of(name, added), _values_of(name, deleted)) for name in dict(added + deleted)}


def priority_of(written: str) -> Priority:
    with within("--priority"):
        return convert(dict(zip(("type", "key", "order"), written.split(":", 2), strict=False)), Priority)


def _numbers(flag: str, given: Sequence[str]) -> list[tuple[str, int]]:
    found = pairs(flag, given)
    for _, number in found:
        if not re.fullmatch(r"[0-9]{1,18}", number):
            raise InputError(flag, f"{number[:80]!r} is not a whole number of 0 or more")
    return [(name, int(number)) for name, number in found]


def _values_of(name: str, found: Sequence[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(value for key, value in found if key == name)
