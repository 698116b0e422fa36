"""Turns a CSV file into rows of text that keep their line numbers, so that a complaint can point into the file."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab.text import decode_text

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
SAMPLE_ROWS = 200  # a file's layout is worked out from its head

# The comma is last and loses ties: it also splits every row of a file that has decimal commas.
DELIMITERS = "\t;|,"
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'", "\ufeff\u200b\u200e")  # invisibles
_SHRINK = "cut it to a shorter period or use a longer step"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Column(NamedTuple):
    name: str
    lines: list[int]
    cells: list[str]

    def error(self, index: int, cause: str, remedy: str) -> InputError:
        """An error about one cell. The cause continues a sentence that begins with the cell's text."""
        return InputError(f"line {self.lines[index]}", f"{quoted(self.cells[index])} {cause}", remedy)


def quoted(cell: str) -> str:
    return repr(cell[:60])


def plain(text: str) -> str:
    """Without the wide digits, special spaces and other typography of formatted cells."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError("", cause.lower(), "give the path of a readable CSV file") from error
    if len(content) > MAX_BYTES:
        raise InputError("", f"the file is larger than {MAX_BYTES // 2**20} MiB", _SHRINK)
    return decode_text(content)


def read_rows(text: str, is_record: Callable[[list[str]], bool]) -> tuple[str, list[Row]]:
    """The delimiter that gives the most records, and the rows that are not blank.

    A general sniffer does not know what a record is, and is misled by the commas in dates and numbers.
    """
    lines = list(islice(io.StringIO(plain(text), newline=None), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        raise InputError("", f"the file has more than {MAX_LINES:,} lines", _SHRINK)

    def merit(delimiter: str) -> tuple[int, int]:
        head = [row.cells for row in islice(split_rows(lines, delimiter), SAMPLE_ROWS)]
        records = sum(map(is_record, head))
        return records, 0 if records else sum(len(cells) > 1 for cells in head)

    delimiter = max(DELIMITERS, key=merit)
    rows = list(split_rows(lines, delimiter))
    # A quoted note may span lines, but one that holds records has swallowed them by accident.
    for line, note in ((row.line, cell) for row in rows for cell in row.cells if "\n" in cell):
        if any(is_record([cell.strip() for cell in each.split(delimiter)]) for each in note.split("\n")[1:]):
            raise InputError(f"line {line}", "a quote is not closed", "close or remove it")
    return delimiter, rows


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)  # under the wrong delimiter, a wide row is one cell
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for fields in reader:
        if any(cells := [field.strip() for field in fields]):
            yield Row(line, cells)
        line = reader.line_num + 1
