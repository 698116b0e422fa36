"""The `labelSelector` of a query string, as kubectl and the HPA controller write it."""

import re
from collections.abc import Mapping

from trimtab.api.selector import Requirement

_TERM = re.compile(
    r"(?P<absent>!)?(?P<key>[\w./-]+)\s*(?:(?P<operator>!=|==?|notin|in)\s*(?P<values>\([^)]*\)|[\w.-]*))?"
)


def matches(query: str, labels: Mapping[str, str]) -> bool:
    return all(_requirement(term).matches(labels) for term in _TERM.finditer(query))


def _requirement(term: re.Match[str]) -> Requirement:
    if not term["operator"]:
        return Requirement(term["key"], "DoesNotExist" if term["absent"] else "Exists")
    values = tuple(value.strip() for value in term["values"].strip("()").split(","))
    return Requirement(term["key"], "NotIn" if term["operator"] in ("!=", "notin") else "In", values)
