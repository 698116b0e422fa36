"""Splits a file of YAML or JSON into documents, each as JSON that is not yet decoded."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw

from trimtab.errors import InputError
from trimtab.scheduling.inputs.folders import DUMP_IS_PARTIAL
from trimtab.text import decode_text

MAX_BYTES = 2**30
_JSON = msgspec.json.Decoder(Raw)
_EMPTY = Raw(b"null"), Raw(b"{}")
_LOG_START, _LOG_END = "==== START logs for ", "==== END logs for "


class Document(NamedTuple):
    line: int
    raw: Raw


def read_documents(path: Path, remarks: list[str] | None = None) -> list[Document]:
    """What is read in part is told in `remarks`. Neither they nor errors name the file."""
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
    return parse_documents(content, remarks)


def read_one(path: Path, kind: str) -> Raw:
    if len(documents := read_documents(path)) != 1:
        raise InputError("", f"it has {len(documents)} documents", f"give one {kind}")
    return documents[0].raw


def parse_documents(content: bytes, remarks: list[str] | None = None) -> list[Document]:
    """Empty documents are left out."""
    text = decode_text(content).replace("\N{BYTE ORDER MARK}", "")  # files that were joined have one at each seam
    remarks = [] if remarks is None else remarks
    if f"\n{_LOG_START}" in text:
        text = "\n".join(_without_logs(text))
        remarks.append(DUMP_IS_PARTIAL)
    try:
        documents = list(_from_json(text.encode()))
    except msgspec.DecodeError:
        documents = _from_yaml(text, remarks)
    except RecursionError:
        raise InputError("", "it is nested too deeply") from None
    return [document for document in documents if document.raw not in _EMPTY]


def _without_logs(text: str) -> Iterator[str]:
    """kubectl cluster-info dump prints containers' logs between its lists. The other lines keep their numbers."""
    inside = False
    for line in text.split("\n"):
        inside = inside or line.startswith(_LOG_START)
        yield "" if inside else line
        inside = inside and _LOG_END not in line
    if inside:
        raise InputError("", "it ends in the middle of a container's log", "dump the cluster again")


def _from_json(content: bytes) -> Iterator[Document]:
    """One value, or the output of several commands in one file, which is not YAML."""
    line, previous, end = 1, 0, 0
    for raw in _JSON.decode_lines(content):
        start = content.index(memoryview(raw)[0], end)
        line += content.count(b"\n", previous, start)
        previous, end = start, start + len(raw)
        yield Document(line, raw)


def _from_yaml(text: str, remarks: list[str]) -> list[Document]:
    from trimtab.scheduling.inputs import yaml_values  # JSON is spared the import

    if indent := re.search(r"^ *\N{NO-BREAK SPACE}", text, re.MULTILINE) if "\xa0" in text else None:
        line = text.count("\n", 0, indent.start()) + 1
        raise InputError(f"line {line}", "it is indented with no-break spaces", "replace them with spaces")
    return [Document(line, Raw(msgspec.json.encode(value))) for line, value in yaml_values.documents(text, remarks)]
