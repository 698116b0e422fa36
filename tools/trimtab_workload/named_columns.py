"""Reads the named columns of a long CSV file, gzipped or not. Each distinct cell is kept, and later parsed, once."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.errors import InputError
from trimtab.text import decode_text
from trimtab_workload.csv_table import DELIMITERS, SAMPLE_ROWS, Column, Row, plain, split_rows

MAX_BYTES = 256 * 2**20  # unpacked
MAX_ROWS = 6_000_000
_CHUNK = 2000  # rows
_GZIP = b"\x1f\x8b"
_SHRINK = "split it by workload, or use a longer step"

Indices = NDArray[np.intp]


class CodedColumn(NamedTuple):
    distinct: Column  # each cell with the line where it first stands
    codes: Indices  # for each row, its cell's place in `distinct`


class NamedColumns(NamedTuple):
    columns: dict[str, CodedColumn]
    plain_csv: bool
    warnings: list[str]


def read_columns(path: Path, spellings: Mapping[str, str], required: Iterable[str]) -> NamedColumns:
    """`spellings` has a pattern for each column's header, which is matched in lower case and without punctuation."""
    content = plain(decode_text(_unpacked(path))).encode()

    def rows(delimiter: str) -> Iterator[Row]:
        return split_rows(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter)

    # Titles may stand above the header, which is the row that names the most columns.
    head = content[: 2**16].decode(errors="ignore").splitlines(keepends=True)[:SAMPLE_ROWS]
    candidates = [(delimiter, row) for delimiter in DELIMITERS for row in split_rows(head, delimiter)]
    if not candidates:
        raise InputError("", "the file is empty")
    delimiter, header = max(candidates, key=lambda each: len(_places(each[1], spellings)))
    places = _places(header, spellings)
    for name in required:
        if name not in places:
            raise InputError("", f"no column is named {name}", f"begin the file with {','.join(spellings)}")
    for name, found in places.items():
        if len(found) > 1:
            raise InputError(f"line {header.line}", f"columns {found[0] + 1} and {found[1] + 1} both give {name}")

    warnings: list[str] = []
    records = _records(rows(delimiter), header, delimiter, warnings)
    coders = {name: _Coder(header.cells[place], place) for name, (place,) in places.items()}
    count = 0
    while chunk := list(islice(records, _CHUNK)):
        if (count := count + len(chunk)) > MAX_ROWS:
            raise InputError("", f"the file has more than {MAX_ROWS:,} rows", _SHRINK)
        for coder in coders.values():
            coder.add(chunk)
    if not count:
        raise InputError("", "the file has no rows below its header")
    return NamedColumns({name: coder.column() for name, coder in coders.items()}, delimiter == ",", warnings)


def _unpacked(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = (gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file).read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("", "the gzip file is cut short or damaged", "copy it again") from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError("", cause.lower(), "give the path of a readable CSV file") from error
    if len(content) > MAX_BYTES:
        raise InputError("", f"the file holds more than {MAX_BYTES // 2**20} MiB", _SHRINK)
    return content


def _places(row: Row, spellings: Mapping[str, str]) -> dict[str, list[int]]:
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells]
    places = {name: [i for i, word in enumerate(words) if re.fullmatch(each, word)] for name, each in spellings.items()}
    return {name: found for name, found in places.items() if found}


def _records(rows: Iterator[Row], header: Row, delimiter: str, warnings: list[str]) -> Iterator[Row]:
    """The rows below the header, each at least as wide. Joined files repeat the header, and exports end in notes."""
    width, notes = len(header.cells), []
    for row in rows:
        line, cells = row
        if line <= header.line or cells == header.cells:
            continue
        if "".join(cells).partition("\n")[2].count(delimiter) >= width - 1:
            raise InputError(f"line {line}", "a quote is not closed", "close or remove it")
        if cells[0].startswith("#") or cells.count("") == len(cells) - 1:
            notes.append(line)
            continue
        if len(cells) != width:
            if any(cells[width:]):
                cause = f"it has {len(cells)} cells, and the header has {width}"
                raise InputError(f"line {line}", cause, f"put quotes around cells that hold {delimiter!r}")
            cells += [""] * (width - len(cells))
        yield row
    if notes:
        warnings.append(f"line {notes[0]}: skipped a row that is only a note, {len(notes):,} in all")


class _Coder:
    def __init__(self, name: str, place: int) -> None:
        self._name, self._place = name, place
        self._codes_by_cell: dict[str, int] = {}
        self._lines: list[int] = []
        self._codes: list[Indices] = []

    def add(self, rows: list[Row]) -> None:
        known, place = self._codes_by_cell, self._place
        codes = np.array([known.setdefault(cells[place], len(known)) for _, cells in rows])
        distinct, firsts = np.unique(codes, return_index=True)
        self._lines += [rows[first].line for first in firsts[distinct >= len(self._lines)].tolist()]
        self._codes.append(codes)

    def column(self) -> CodedColumn:
        return CodedColumn(Column(self._name, self._lines, list(self._codes_by_cell)), np.concatenate(self._codes))
