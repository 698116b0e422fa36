"""Splits a file of YAML or JSON into documents, each as JSON that is not yet decoded."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw

from trimtab.errors import InputError
from trimtab.text import decode_text

MAX_BYTES = 2**30
_JSON = msgspec.json.Decoder(Raw)
_EMPTY = Raw(b"null"), Raw(b"{}")


class Document(NamedTuple):
    line: int
    raw: Raw


def read_documents(path: Path) -> list[Document]:
    """Errors do not name the file."""
    too_large = InputError("", f"the file is larger than {MAX_BYTES // 2**30} GiB", "split it")
    try:
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError("", (error.strerror or str(error)).lower(), "give a readable YAML or JSON file") from error
    if len(content) > MAX_BYTES:
        raise too_large
    return parse_documents(content)


def read_one(path: Path, kind: str) -> Raw:
    if len(documents := read_documents(path)) != 1:
        raise InputError("", f"it has {len(documents)} documents", f"give one {kind}")
    return documents[0].raw


def parse_documents(content: bytes) -> list[Document]:
    """Empty documents are left out."""
    text = decode_text(content).replace("\N{BYTE ORDER MARK}", "")  # files that were joined have one at each seam
    try:
        documents = list(_from_json(text.encode()))
    except msgspec.DecodeError:
        documents = _from_yaml(text)
    except RecursionError:
        raise InputError("", "it is nested too deeply") from None
    return [document for document in documents if document.raw not in _EMPTY]


def _from_json(content: bytes) -> Iterator[Document]:
    """One value, or the output of several commands in one file, which is not YAML."""
    line, previous, end = 1, 0, 0
    for raw in _JSON.decode_lines(content):
        start = content.index(memoryview(raw)[0], end)
        line += content.count(b"\n", previous, start)
        previous, end = start, start + len(raw)
        yield Document(line, raw)


def _from_yaml(text: str) -> list[Document]:
    from trimtab.scheduling.inputs import yaml_values  # JSON is spared the import

    if indent := re.search(r"^ *\N{NO-BREAK SPACE}", text, re.MULTILINE) if "\xa0" in text else None:
        line = text.count("\n", 0, indent.start()) + 1
        raise InputError(f"line {line}", "it is indented with no-break spaces", "replace them with spaces")
    return [Document(line, Raw(msgspec.json.encode(value))) for line, value in yaml_values.documents(text)]
