"""Finds the keys of an object that Kubernetes does not know there, and those that JSON repeats.

`fields.json` gives each type's fields, each with its own type: `[]T` is a list, `{}T` a map, and "" anything.
"""

import difflib
import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from trimtab.api.kinds import Kind


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with its repeats."""


def stray_keys(kind: Kind[Any], raw: Raw) -> list[str]:
    """Of a custom resource, only the spec of its pods is known."""
    is_custom = "." in kind.group and not kind.group.endswith(".k8s.io")
    if not is_custom and (kind.name not in _types() or _is_clean(kind.name, raw)):
        return []
    try:
        value = json.loads(bytes(raw), object_pairs_hook=_Pairs, parse_int=str)
        return list(_in_templates(value) if is_custom else _strays(value, kind.name, ""))
    except RecursionError:
        return ["it is nested too deeply to check its keys"]


def _in_templates(custom: _Pairs) -> Iterator[str]:
    for key, template in dict(custom).get("spec") or ():
        if key in ("template", "gameServerTemplate") and template:
            yield from _strays(dict(template).get("spec"), "PodSpec", f"spec.{key}.spec")


@cache
def _types() -> dict[str, dict[str, str]]:
    return msgspec.json.decode((files(__package__) / "fields.json").read_bytes(), type=dict[str, dict[str, str]])


def _is_clean(kind: str, raw: Raw) -> bool:
    """Many times quicker than the search. Of a repeated key only one is written back, so a colon goes missing."""
    try:
        strict = msgspec.json.decode(raw, type=_strict(kind))
    except msgspec.ValidationError:
        return False
    return msgspec.json.encode(strict).count(b":") == bytes(raw).count(b":")


@cache
def _strict(name: str) -> Any:
    if not name:
        return Raw
    if name.startswith(("[]", "{}")):
        item = _strict(name[2:])
        return (list[item] if name.startswith("[]") else dict[str, item]) | None  # type: ignore[valid-type]
    fields = [(key, _strict(inner), UNSET) for key, inner in _types()[name].items()]
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False) | None


def _strays(value: Any, name: str, path: str) -> Iterator[str]:
    if isinstance(value, _Pairs):
        fields = _types().get(name)
        for key, times in Counter(key for key, _ in value).items():
            if times > 1:
                yield f"{_joined(path, key)} is repeated, and only the last counts"
        for key, each in value:
            if fields is None or key in fields:
                yield from _strays(each, fields[key] if fields else name[2:], _joined(path, key))
            else:
                yield f"{_joined(path, key)} is not a field, and is not read{_hint(key[:60], name)}"
    elif isinstance(value, list) and name.startswith("[]"):
        for index, each in enumerate(value):
            yield from _strays(each, name[2:], f"{path}[{index}]")


def _joined(path: str, key: str) -> str:
    return f"{path}.{key[:60]}".removeprefix(".")


def _hint(key: str, name: str) -> str:
    fields = _types()[name]
    if close := difflib.get_close_matches(key, fields, 1, 0.8):
        return f"; did you mean {close[0]}?"
    homes = (field for field, inner in fields.items() if key in _types().get(inner.removeprefix("[]"), ()))
    return f"; does it belong under {home}?" if (home := next(homes, None)) else ""
