"""Turns a CSV file into rows of text, whatever its encoding, line ends and delimiter.

Rows and columns keep their line numbers, so that any later complaint can point into the file.
"""

import csv
import io
import re
import reprlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from trimtab.api.decoding import within
from trimtab.errors import InputError
from trimtab.text import decode_text

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
SAMPLE_ROWS = 200  # a file's layout is worked out from its head

# The comma is last and loses ties: it also splits every row of a file that has decimal commas.
DELIMITERS = "\t;|,"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")
_LOOKALIKES = str.maketrans(
    {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)}  # full-width forms
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | dict.fromkeys("\N{BYTE ORDER MARK}\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}", "")
    | {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)

RecordTest = Callable[[list[str]], bool]


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Column(Struct, frozen=True):
    path: Path
    delimiter: str
    name: str
    lines: list[int]
    cells: list[str]

    def error(self, index: int, cause: str, remedy: str) -> InputError:
        """An error about one cell. The cause continues a sentence that begins with the cell's text."""
        place = f"{self.path}: line {self.lines[index]}"
        return InputError(place, f"{quoted(self.cells[index])} {cause}", remedy)


def quoted(cell: str) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = 60
    return shortener.repr(cell)


def read_rows(path: Path, is_record: RecordTest) -> tuple[str, list[Row]]:
    """The delimiter under which most rows pass `is_record`, and the rows that are not blank."""
    lines = _read_lines(path)

    def merit(delimiter: str) -> tuple[int, int]:
        head = [row.cells for row in islice(_split(path, lines, delimiter), SAMPLE_ROWS)]
        records = sum(map(is_record, head))
        return records, 0 if records else sum(len(cells) > 1 for cells in head)

    delimiter = max(DELIMITERS, key=merit)
    rows = list(_split(path, lines, delimiter))
    # A quoted note may span lines, but one that holds records has swallowed them by accident.
    for line, note in ((row.line, cell) for row in rows for cell in row.cells if "\n" in cell):
        if any(is_record([cell.strip() for cell in text.split(delimiter)]) for text in note.split("\n")[1:]):
            raise InputError(f"{path}: line {line}", "a quote is not closed", "close or remove it")
    return delimiter, rows


def _split(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for fields in reader:
            if any(cells := [field.strip() for field in fields]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"a cell is longer than {csv.field_size_limit():,} characters"
        raise InputError(f"{path}: line {line}", cause, "look for a quote that is not closed") from error


def _read_lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise InputError(str(path), cause, "give the path of a readable CSV file") from error

    shrink = "cut it to a shorter period or use a longer step"
    if len(content) > MAX_BYTES:
        raise InputError(str(path), f"the file is larger than {MAX_BYTES // 2**20} MiB", shrink)
    with within(str(path)):
        text = decode_text(content)
    if _CONTROL_CHARACTER.search(text):
        raise InputError(str(path), "this is not a text file", "unpack it, or export it as CSV")
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    lines = list(islice(io.StringIO(text, newline=None), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        raise InputError(str(path), f"the file has more than {MAX_LINES:,} lines", shrink)
    return lines
