"""A fast reader for YAML in the block style that kubectl and Helm write.

Such files repeat few distinct lines many times, so each is taken apart once. A value that is not a plain word goes to
the full reader with the lines that continue it. On anything else this gives up, and never reports an error itself.
"""

import re
from typing import Any, NamedTuple

from trimtab.errors import InputError
from trimtab.scheduling.inputs import yaml_values

_LINE = re.compile(r"(?P<indent> *)(?P<dash>- +)?(?:(?P<key>[\w./][!-~]{0,500}):(?: +|$))?(?P<rest>.*)", re.ASCII)
_PLAIN = re.compile(r'(?P<word>[\w./][!-~]*(?<!:))|"(?P<quoted>[ !#-\[\]-~]*)"', re.ASCII)
# Tabs, and what YAML takes for line breaks or refuses.
_UNUSUAL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_MAX_INDENT = yaml_values.MAX_DEPTH // 2 - 2  # each column can open a list and a mapping
_OPEN, _INTRICATE = object(), object()  # in place of a value: none on this line; one for the full reader


class _Unusual(Exception):  # noqa: N818 - not a fault
    pass


class _Line(NamedTuple):
    dash: int  # the column of its dash, or -1
    column: int  # of what follows
    key: str | None
    value: Any


def documents(text: str) -> list[tuple[int, Any]] | None:
    """What `yaml_values.documents` gives for the documents that are not empty, or None."""
    text = text.replace("\r\n", "\n")
    if _UNUSUAL.search(text):
        return None
    try:
        return _Reader(text).documents()
    except (_Unusual, InputError):
        return None


class _Reader:
    def __init__(self, text: str) -> None:
        self._texts = text.split("\n")
        kinds = {line: _take_apart(line) for line in set(self._texts)}
        self._lines = [kinds[line] for line in self._texts]
        self._snippets: dict[str, Any] = {}

    def documents(self) -> list[tuple[int, Any]]:
        found: list[tuple[int, Any]] = []
        lines, number, end = self._lines, 0, len(self._lines)
        # The open collections, innermost last. A list ranks just right of a mapping in the same column.
        stack: list[tuple[int, Any]] = []
        rank = -1
        top: Any = None
        waiting: str | None = None  # a key of `top` whose value may follow below
        while number < end:
            line, number = lines[number], number + 1
            if line is None:
                if self._texts[number - 1].startswith("---"):
                    stack, rank, top, waiting = [], -1, None, None
                continue
            dash, column, key, value = line
            level = 2 * dash + 1 if dash >= 0 else 2 * column
            if level > rank:
                inner: Any = [] if dash >= 0 else {}
                if waiting is not None:
                    top[waiting] = inner
                elif top is None:
                    found.append((number, inner))
                else:
                    raise _Unusual
                stack.append((rank, top))
                rank, top = level, inner
            while level < rank:
                rank, top = stack.pop()
            if level != rank or top is None or column > _MAX_INDENT or (key is None and (dash < 0 or value is _OPEN)):
                raise _Unusual
            if value is _INTRICATE:
                value, number = self._in_full(number - 1, dash if key is None else column)
            if key is None:
                top.append(value)
                waiting = None
                continue
            if dash >= 0:
                stack.append((rank, top))
                top.append({})
                rank, top = 2 * column, top[-1]
            elif key in top:
                raise _Unusual
            top[key], waiting = (None, key) if value is _OPEN else (value, None)
        return found

    def _in_full(self, first: int, column: int) -> tuple[Any, int]:
        """The value of the entry that starts at this line and column, and the line after it."""
        texts, after = self._texts, first + 1
        while after < len(texts) and not texts[after][: column + 1].strip(" "):
            after += 1
        snippet = "\n".join([texts[first][column:], *(text[column:] for text in texts[first + 1 : after])])
        snippet += "\n" * (after < len(texts))
        if snippet not in self._snippets:
            self._snippets[snippet] = yaml_values.entry(snippet, depth=2 * column + 1)
        return self._snippets[snippet], after


def _take_apart(text: str) -> _Line | None:
    """None for a blank line, a comment or the start of a document."""
    if text.rstrip(" ") == "---" or text.lstrip(" ")[:1] in ("", "#"):
        return None
    parts = _LINE.fullmatch(text)
    assert parts is not None
    indent, dash, key, rest = parts.groups()
    if not rest:
        value = _OPEN
    elif plain := _PLAIN.fullmatch(rest):
        value = plain["quoted"] if plain["word"] is None else yaml_values.scalar(rest)
    else:
        value = _INTRICATE
    return _Line(len(indent) if dash else -1, len(indent) + len(dash or ""), key, value)
