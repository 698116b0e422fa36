"""The operations on counters and lists."""

import pytest

from trimtab.api.game.capacity import (
    Counter,
    DuplicateValueError,
    MissingValueError,
    OutOfRangeError,
    ValueList,
    spec_patch,
)

ROOMS, PLAYERS = Counter(3, 4), ValueList(("ann", "bo"), 3)


def test_an_operation_within_the_bounds_gives_a_new_value():
    assert [ROOMS.add(1), ROOMS.add(-3), ROOMS.with_capacity(2)] == [Counter(4, 4), Counter(0, 4), Counter(2, 2)]
    assert PLAYERS.append("cy").remove("ann") == ValueList(("bo", "cy"), 3)
    assert PLAYERS.with_capacity(1) == ValueList(("ann",), 1)
    assert PLAYERS.with_values(("x", "y", "x", "z")).values == ("x", "y", "z")


@pytest.mark.parametrize(
    ("operation", "error", "saying"),
    [
        (lambda: ROOMS.add(2), OutOfRangeError, "5, which is above the capacity of 4"),
        (lambda: ROOMS.add(-4), OutOfRangeError, "-1, which is below 0"),
        (lambda: ROOMS.with_capacity(-1), OutOfRangeError, "capacity would be -1"),
        (lambda: PLAYERS.with_capacity(1001), OutOfRangeError, "above 1000"),
        (lambda: PLAYERS.append("cy").append("di"), OutOfRangeError, "above the capacity of 3"),
        (lambda: PLAYERS.append("bo"), DuplicateValueError, "'bo' is already"),
        (lambda: PLAYERS.remove("cy"), MissingValueError, "'cy' is not"),
    ],
)
def test_an_error_names_the_bound(operation, error, saying):
    with pytest.raises(error, match=saying):
        operation()


def test_a_patch_writes_defaults_out():
    assert spec_patch({"rooms": Counter(), "old": None}, {}) == {
        "counters": {"rooms": {"count": 0, "capacity": 1000}, "old": None}
    }
    assert spec_patch({}, {"players": ValueList()}) == {"lists": {"players": {"values": (), "capacity": 1000}}}
