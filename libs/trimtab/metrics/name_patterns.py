"""Regular expressions that select pods or objects by name, short enough for any server to take the query."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile

QUERY_LIMIT = 16_000  # bytes; VictoriaMetrics takes 16 KiB by default, and a caller may add a function around it


def literal(text: str) -> str:
    """A regular expression, for Python and for Prometheus, that matches just this text."""
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)


def one_of(names: Sequence[str]) -> str:
    """Matches just these names. What the pods of one owner share is written once, as in `web-5d8f-(?:k2x9p|tq7mc)`."""
    endings: dict[str, list[str]] = defaultdict(list)
    for name in names:
        owner, dash, ending = name.rpartition("-")
        endings[literal(owner + dash)].append(literal(ending))
    return "|".join(
        f"{start}(?:{'|'.join(ends)})" if len(ends) > 1 else start + ends[0] for start, ends in endings.items()
    )


def query_naming(names: Sequence[str], build: Callable[[str], str]) -> str:
    """The query that `build` makes of a pattern for the names.

    If that is too long, the pattern matches all names that begin alike. The caller drops the others on arrival.
    """
    exact = build(one_of(names))
    if len(exact.encode()) <= QUERY_LIMIT:
        return exact
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    start = literal("".join(letters[0] for letters in shared))
    return build(f"{start}.*" if start else ".+")
