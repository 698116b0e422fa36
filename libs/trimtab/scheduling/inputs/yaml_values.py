"""Builds plain values from libyaml's events, reading scalars as kubectl does.

PyYAML's own loaders are several times slower, recurse without limit and expand aliases without limit.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml
from yaml import events

from trimtab.api.decoding import fraction
from trimtab.errors import InputError

MAX_DEPTH = 100
MAX_ALIASED = 4 * 2**20  # characters that the aliases of one file may stand for

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, object] = {
    spelling: value
    for value, words in ((None, "null ~ "), (True, "true yes on y"), (False, "false no off n"))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "bool", "null")}
_REMEDIES = {
    "{{": "render it with helm template",
    "\t": "indent with spaces",
    "\N{NO-BREAK SPACE}": "replace the no-break spaces with spaces",
    "```": "remove the Markdown fence",
    "// ": "remove the // comment",
}
_INTEGER = re.compile(r"[-+]?(?:(?P<octal>0[0-7]{1,21})|0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}|0|[1-9][0-9_]{0,24})")


def documents(text: str, remarks: list[str]) -> Iterator[tuple[int, Any]]:
    """Each document with its first line. Fractions and times stay text."""
    try:
        yield from _Builder(text, remarks).documents()
    except yaml.MarkedYAMLError as error:
        # The parser puts the end of the text on a line after the last.
        line = min(error.problem_mark.line, text.count("\n")) if error.problem_mark else 0
        nearby = "\n".join(text.split("\n", line + 1)[max(line - 2, 0) : line + 1])
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in nearby), "")
        raise InputError(f"line {line + 1}", f"not valid YAML or JSON: {error.problem}", remedy) from error
    except yaml.YAMLError as error:
        raise InputError("", "this is not a text file", "give YAML or JSON") from error


@lru_cache(maxsize=16384)
def _scalar(text: str) -> Any:
    """The value of text without quotes."""
    if number := _INTEGER.fullmatch(text):
        return int(text.replace("_", ""), 8 if number["octal"] else 0)
    return _WORDS[text] if text in _WORDS else fraction(text)


class _Builder:
    def __init__(self, text: str, remarks: list[str]) -> None:
        self._remarks = remarks
        self._next = _Loader(text).get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # a value, its size and its depth
        self._aliased = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        while (event := self._next()) is not None:
            if type(event) is events.DocumentStartEvent:
                self._anchors.clear()
                first = self._next()
                yield first.start_mark.line + 1, self._value(first, depth=0)

    def _value(self, event: Any, depth: int) -> Any:
        kind, value = type(event), None
        if kind is events.ScalarEvent:
            value = _scalar(event.value) if event.implicit[0] or event.tag in _TYPED else event.value
        elif kind is events.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_DEPTH:
            raise _error(event, f"it is nested more than {MAX_DEPTH} levels deep")
        elif kind is events.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not events.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, *_measure(value)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merges: dict[str, Any] = {}
        next_event, value_of = self._next, self._value
        while type(event := next_event()) is not events.MappingEndEvent:
            key = event.value if type(event) is events.ScalarEvent and not event.anchor else value_of(event, depth)
            if type(key) is not str:
                raise _error(event, "a key must be text", "if this is a Helm template, render it with helm template")
            value = value_of(next_event(), depth)
            if key == "<<":
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise _error(event, "<< can merge only mappings")
                    merges = merged | merges
            elif depth == 1 and key in ("kind", "items") and key in mapping:
                raise _error(event, f"{key} appears twice", "put a line of --- between objects")
            else:
                if key in mapping:
                    self._remarks.append(str(_error(event, f"{key[:60]} is repeated, and only the last counts")))
                mapping[key] = value
        return merges | mapping if merges else mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"the alias *{event.anchor} has no complete anchor before it")
        value, size, height = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise _error(event, f"aliases expand to more than {MAX_ALIASED // 2**20} MiB")
        if depth + height > MAX_DEPTH:
            raise _error(event, f"it is nested more than {MAX_DEPTH} levels deep")
        return value


def _measure(value: Any) -> tuple[int, int]:
    """Roughly its size as JSON, and its depth."""
    if not isinstance(value, dict | list):
        return len(str(value)) + 4, 0
    parts = [_measure(each) for each in ((*value, *value.values()) if isinstance(value, dict) else value)]
    return 4 + sum(size for size, _ in parts), 1 + max((depth for _, depth in parts), default=0)


def _error(event: Any, cause: str, remedy: str = "") -> InputError:
    return InputError(f"line {event.start_mark.line + 1}", cause, remedy)
