"""Reads a column of numbers. All follow one notation, and a column that two notations read differently is refused."""

import re
from collections import Counter

import numpy as np

from trimtab.forecasting.series import Floats
from trimtab_workload.csv_table import Column

_NUMBER = r"[-+]?((\d+|[1-9]\d?\d?([{group} ']\d\d\d?)*[{group} ']\d\d\d)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
_OTHER_MARK = {".": ",", ",": "."}
_FITS = {mark: re.compile(_NUMBER.format(mark=mark, group=group)).fullmatch for mark, group in _OTHER_MARK.items()}

# As Grafana formats a value: 1.25K req/s, 3.2 Mil, 512 MiB, 45%.
_SIZES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}
_SIZES |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGT", 1)}
_UNIT = r"[a-zA-Z]{1,8}/(?:s|sec|m|min)|r(?:eq)?p[sm]|qps|ops|%|B"
_QUANTITY = re.compile(rf"(?P<number>.*\d) ?(?P<size>{'|'.join(sorted(_SIZES, reverse=True))}) ?(?P<unit>{_UNIT}|)")


def is_number(cell: str) -> bool:
    return any(fits(cell) for fits in _FITS.values())


def is_quantity(cell: str) -> bool:
    return bool((parts := _QUANTITY.fullmatch(cell)) and is_number(parts["number"]))


def read_quantities(column: Column, *, plain_csv: bool) -> tuple[Floats, str]:
    """The numbers without their prefixes, and the one unit that they have."""
    if all(cell[-1].isdecimal() for cell in column.cells):
        return read_numbers(column, plain_csv=plain_csv), ""
    parts = [match.groups() if (match := _QUANTITY.fullmatch(cell)) else (cell, "", "") for cell in column.cells]
    numbers, sizes, units = map(list, zip(*parts, strict=True))
    ((usual, _),) = Counter(unit for cell, unit in zip(column.cells, units, strict=True) if cell != "0").most_common(1)
    for index, unit in enumerate(units):
        if unit != usual and column.cells[index] != "0" and is_number(numbers[index]):
            raise column.error(index, "has another unit than most rows", "export the values without formatting")
    factors = np.array([_SIZES[size] for size in sizes])
    return read_numbers(column._replace(cells=numbers), factors, plain_csv=plain_csv), usual


def read_numbers(column: Column, factors: Floats | float = 1.0, *, plain_csv: bool) -> Floats:
    """In a `plain_csv` file, commas separate the cells, so 1.234 is a fraction unless another row says otherwise."""
    mark = _decimal_mark(column, plain_csv)
    to_python = str.maketrans(mark, ".", f"{_OTHER_MARK[mark]} '")
    with np.errstate(over="ignore"):
        numbers: Floats = np.array([float(cell.translate(to_python)) for cell in column.cells]) * factors
    if not (finite := np.isfinite(numbers)).all():
        raise column.error(int(finite.argmin()), "is too large", "correct it or delete the row")
    return numbers


def _decimal_mark(column: Column, plain_csv: bool) -> str:
    cells = column.cells
    misfits = {mark: next((i for i, cell in enumerate(cells) if not fits(cell)), -1) for mark, fits in _FITS.items()}
    if min(misfits.values()) >= 0:
        index = max(misfits.values())
        cause = "has another decimal mark than the rows above" if is_number(cells[index]) else "is not a number"
        raise column.error(index, cause, "write every number like 1234.5, or delete the row")
    if max(misfits.values()) >= 0:
        return "." if misfits["."] < 0 else ","

    # Both fit, so every point or comma is followed by exactly three digits.
    marked = [cell for cell in cells if "." in cell or "," in cell]
    if not marked or ("." in marked[0] and plain_csv):
        return "."
    # Fractions are either padded (980.000, 1.250) or trimmed (980, 1.25). 980 beside 1.250 is neither.
    if len(marked) < len(cells) and any(cell.endswith("0") for cell in marked):
        return "." if "," in marked[0] else ","
    cause = f"could be {re.sub('[.,]', '', marked[0])} or {marked[0].replace(',', '.')}, and no other row tells which"
    remedy = "save the file with commas between columns, decimal points and no thousands separators"
    raise column.error(cells.index(marked[0]), cause, remedy)
