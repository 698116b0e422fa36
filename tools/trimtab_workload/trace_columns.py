"""Finds a trace's time and value columns among titles, headers, notes and totals."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab_workload.csv_table import DELIMITERS, SAMPLE_ROWS, Column, Row, plain, quoted, read_rows
from trimtab_workload.numerals import is_number, is_quantity
from trimtab_workload.timestamps import is_clock, is_date, time_unit

_TIME_NAME = re.compile(r"(?i)(.*[^a-z])?(timestamp|datetime|time|date|epoch|offset|elapsed|ts|ds|t)([^a-z].*)?")
_ROW_NUMBER_NAME = re.compile(r"#|id|index|no\.?|row|unnamed: 0")
_REMARK = re.compile(r"#( |$)|```|(grand )?(totals?|sum|average|mean)\b", re.IGNORECASE)
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})*(\.\d+)?")
_NO_VALUE = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none", "undefined", "no data"}
_LAYOUT = "write the header timestamp,value and then rows like 2024-01-31 18:30:00,250"


class TraceColumns(NamedTuple):
    times: Column
    values: Column
    others: Iterable[Column]  # made one at a time
    plain_csv: bool
    warnings: list[str]


def find_columns(text: str, name: str | None = None) -> TraceColumns:
    """Columns of equal length, with at least two rows and no empty value. `name` picks the value column."""
    delimiter, rows = read_rows(text, _is_record)
    header, body = _split_header(rows)
    time_at, value_at = _Layout(header, body).choose(name)

    kept: list[Row] = []
    skipped: dict[str, list[int]] = {"with no value": [], "with a comment or a total": []}
    for row in body:
        time = row.cell(time_at[0])
        if _REMARK.match(time) or (_REMARK.match(row.cells[0]) and not _is_time(time)):
            skipped["with a comment or a total"].append(row.line)
        elif row.cell(value_at).lower() in _NO_VALUE:
            _refuse_other_delimiter(row, delimiter)
            skipped["with no value"].append(row.line)
        elif row.cells != header.cells:  # files joined end to end repeat the header
            kept.append(row)
    if delimiter == "," and value_at + 1 not in time_at:
        _refuse_split_numbers(header, kept, value_at)
    if len(kept) < 2:
        raise InputError("", f"a trace needs at least two rows with a value, and this has {len(kept)}", "add more rows")
    lines = [row.line for row in kept]

    def column(*indexes: int) -> Column:
        return Column(header.cell(indexes[0]), lines, [" ".join(map(row.cell, indexes)) for row in kept])

    width = min(len(row.cells) for row in kept)
    others = (column(index) for index in range(width) if index not in (*time_at, value_at))
    warnings = [_skipped(reason, lines) for reason, lines in skipped.items() if lines]
    return TraceColumns(column(*time_at), column(value_at), others, delimiter == ",", warnings)


def _is_time(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_clock(cell)


def _is_record(cells: list[str]) -> bool:
    """Whether one cell could be a time, and another a value."""
    times, values = ({i for i, cell in enumerate(cells) if test(cell)} for test in (_is_time, is_quantity))
    return bool(times and values) and len(times | values) > 1


def _split_header(rows: list[Row]) -> tuple[Row, list[Row]]:
    """The header, which has no cells if the file has none, and the rows of data."""
    if not rows:
        raise InputError("", "the file is empty", _LAYOUT)
    first = next((index for index, row in enumerate(rows) if _is_record(row.cells)), None)
    if first is None:
        example = next((row for row in rows if any(map(_is_time, row.cells))), rows[0])
        cause = f"no row has both a time and a number, and this one is {quoted(','.join(example.cells))}"
        raise InputError(f"line {example.line}", cause, _LAYOUT)
    used = [index for index, cell in enumerate(rows[first].cells) if _is_time(cell) or is_quantity(cell)]
    while first and _is_damaged_record(rows[first - 1], used):
        first -= 1

    labels = [row for row in rows[:first] if len(row.cells) > used[1]]
    named = [row for row in labels if any(_TIME_NAME.fullmatch(cell) or cell.lower() == "value" for cell in row.cells)]
    header = (named or labels or [Row(rows[first].line, [])])[-1]
    # A row of units between the header and the data says what the offsets count.
    if first and (units := rows[first - 1]).line > header.line:
        for index, unit in enumerate(units.cells):
            if _TIME_NAME.fullmatch(header.cell(index)) and time_unit(unit):
                header.cells[index] += f" ({unit})"
    return header, rows[first:]


def _is_damaged_record(row: Row, used: list[int]) -> bool:
    """Whether a row just above the first sound one is data to complain about, or a heading to skip."""
    times = [cell for cell in map(row.cell, used) if _is_time(cell)]
    if not times or row.cells[0].startswith("# "):
        return False
    return any(map(is_date, times)) or not any(_TIME_NAME.fullmatch(row.cell(index)) for index in used)


class _Layout:
    """Tells columns apart by their names, then by what most of their cells hold."""

    def __init__(self, header: Row, body: list[Row]) -> None:
        self._place, self._header = f"line {header.line}", header
        # Each column's first cells, wherever they are: a series may begin far down the file.
        self._samples: dict[int, list[str]] = defaultdict(list)
        for row in body:
            wanted = [
                (index, cell)
                for index, cell in enumerate(row.cells)
                if len(self._samples[index]) < SAMPLE_ROWS and cell.lower() not in _NO_VALUE
            ]
            if wanted and _is_record(row.cells):
                for index, cell in wanted:
                    self._samples[index].append(cell)

    def choose(self, wanted: str | None) -> tuple[list[int], int]:
        """The time column, or the date and clock columns, and the value column."""
        values = self._named(lambda name: name == plain(wanted or "value").strip().lower())
        if wanted and not values:
            names = ", ".join(map(quoted, self._header.cells[:10]))
            remedy = f"choose from {names}" if names else "add a header row"
            raise InputError(self._place, f"no column is named {quoted(wanted)}", remedy)
        fullest = max(map(len, self._samples.values()))
        sparse = {index for index, cells in self._samples.items() if 2 * len(cells) < fullest}  # so not the times
        dates, clocks = self._holding(is_date) - sparse, self._holding(is_clock) - sparse
        numbers = self._holding(is_number)
        with_units = self._holding(is_quantity) - numbers
        numbers -= values
        if len(numbers | dates | (values or with_units)) > 2:
            # Such as the nameless first column that pandas and R write.
            numbers -= self._named(_ROW_NUMBER_NAME.fullmatch) | (self._named(lambda name: not name) & {0})

        if len(dates) == len(clocks) == 1 and ":" not in "".join(self._samples[min(dates)]):
            time = [*dates, *clocks]
        else:
            candidates = (
                self._named(lambda name: name == "timestamp")
                or dates
                or clocks
                or numbers & self._named(_TIME_NAME.fullmatch)
                or numbers & self._holding(_UNIX_TIME.fullmatch)
                or numbers & self._named(lambda name: name.isalpha() and time_unit(name))
                or set(sorted(numbers)[:1])
            )
            time = [self._only(candidates, "timestamp", "name just one of them timestamp in a header row")]
        if not values:
            values = numbers.difference(time) | with_units
            # Digits under no name, in a file that has names, are a note or half of a split number.
            values = values & self._named(bool) or values
        return time, self._only(values, "value", "export their sum, or choose one: name it value, or give --column")

    def _only(self, candidates: set[int], role: str, remedy: str) -> int:
        if not candidates:
            raise InputError(self._place, f"found no {role} column", _LAYOUT)
        if len(candidates) > 1:
            names = (quoted(self._header.cell(index) or f"column {index + 1}") for index in sorted(candidates)[:5])
            raise InputError(self._place, f"{' or '.join(names)} could be the {role}", remedy)
        return min(candidates)

    def _named(self, test: Callable[[str], object]) -> set[int]:
        return {index for index, name in enumerate(self._header.cells) if test(name.lower().removeprefix("# "))}

    def _holding(self, test: Callable[[str], object]) -> set[int]:
        passed = {index: sum(map(bool, map(test, cells))) for index, cells in self._samples.items()}
        return {index for index, count in passed.items() if count and 2 * count >= len(self._samples[index])}


def _refuse_other_delimiter(row: Row, delimiter: str) -> None:
    """A row pasted from a file with another delimiter is one cell, and only seems to have no value."""
    if len(row.cells) == 1 and _is_record(re.split(rf"\s*[{DELIMITERS}]\s*", row.cells[0])):
        cause = f"{quoted(row.cells[0])} has another delimiter than the other rows"
        raise InputError(f"line {row.line}", cause, f"put {delimiter!r} between its cells")


def _refuse_split_numbers(header: Row, rows: list[Row], value_at: int) -> None:
    """Without quotes, 1,234 is two cells, and would be read as 1."""
    for row in rows:
        accounted_for = header.cell(value_at + 1) and len(row.cells) <= len(header.cells)
        if not accounted_for and (following := row.cell(value_at + 1)) and is_number(following):
            cause = f"{quoted(row.cells[value_at] + ',' + following)} could be one number or two cells"
            remedy = "write numbers without commas, or name every column in a header row"
            raise InputError(f"line {row.line}", cause, remedy)


def _skipped(reason: str, lines: list[int]) -> str:
    others = f", and {len(lines) - 1:,} more like it" if len(lines) > 1 else ""
    return f"line {lines[0]}: skipped a row {reason}{others}"
