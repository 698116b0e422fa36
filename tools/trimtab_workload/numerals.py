"""Reads a column of numbers written with decimal points or commas, and any thousands separator.

The whole column follows one notation. A column that two notations read differently is refused.
"""

import re

import numpy as np
from numpy.typing import NDArray

from trimtab_workload.csv_table import Column, quoted


class _Notation:
    def __init__(self, *, decimal: str, thousands: str) -> None:
        whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
        mantissa = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
        self.fits = re.compile(rf"[-+]?(?:{mantissa})(?:[eE][-+]?\d+)?").fullmatch
        self._to_plain = str.maketrans(decimal, ".", thousands)

    def read(self, cells: list[str]) -> NDArray[np.float64]:
        return np.array([float(cell.translate(self._to_plain)) for cell in cells])


_POINT = _Notation(decimal=".", thousands=", '")
_COMMA = _Notation(decimal=",", thousands=". '")


def is_number(cell: str) -> bool:
    return bool(_POINT.fits(cell) or _COMMA.fits(cell))


def read_numbers(column: Column) -> NDArray[np.float64]:
    """The column as finite numbers."""
    numbers = _notation(column).read(column.cells)
    if not (finite := np.isfinite(numbers)).all():
        raise column.error(int(finite.argmin()), "is too large", "correct it or delete the row")
    return numbers


def _notation(column: Column) -> _Notation:
    cells = column.cells
    not_point, not_comma = (
        next((index for index, cell in enumerate(cells) if not notation.fits(cell)), None)
        for notation in (_POINT, _COMMA)
    )
    if not_point is None:
        return _either_notation(column) if not_comma is None else _POINT
    if not_comma is None:
        return _COMMA

    earlier, later = sorted((not_point, not_comma))
    for index in earlier, later:
        if not is_number(cells[index]):
            raise column.error(index, "is not a number", "write one such as 1234.5, or delete the row")
    cause = f"has another decimal mark than {quoted(cells[earlier])} on line {column.lines[earlier]}"
    raise column.error(later, cause, "write every number like 1234.5")


def _either_notation(column: Column) -> _Notation:
    """Settle a column in which every point or comma is followed by exactly three digits."""
    marked = [cell for cell in column.cells if "." in cell or "," in cell]
    if not marked or ("." in marked[0] and column.delimiter == ","):
        return _POINT  # plain CSV
    as_thousands, as_decimals = (_POINT, _COMMA) if "," in marked[0] else (_COMMA, _POINT)
    # Decimals are either padded (980.000, 1.250) or trimmed (980, 1.25). 980 beside 1.250 is neither.
    if len(marked) < len(column.cells) and any(cell.endswith("0") for cell in marked):
        return as_thousands
    large, small = (notation.read(marked[:1])[0] for notation in (as_thousands, as_decimals))
    raise column.error(
        column.cells.index(marked[0]),
        f"could be {large:g} or {small:g}, and no other row tells which",
        "save the file with commas between columns, decimal points and no thousands separators",
    )
