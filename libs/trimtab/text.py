"""Reads text as people write it: a file in whichever encoding it was saved, a list in a setting, a mistyped name."""

import difflib
import heapq
from collections.abc import Iterable

from trimtab.errors import InputError

_UNICODE = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"
_ENCODINGS = "ascii", *_UNICODE, "cp1252"


def decode_text(content: bytes) -> str:
    """Raises InputError. Another legacy code page garbles only names and notes: digits are ASCII in all of them."""
    import chardet  # most programs that import this module read no file

    content = content.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise InputError("", "this is not a text file", "unpack it, or export it as text")
    return content.decode(encoding, errors="replace")


def listed(text: str | None) -> list[str]:
    """The items of a list that commas or spaces separate."""
    return (text or "").replace(",", " ").split()


def near_names(name: str, known: Iterable[str]) -> list[str]:
    """Up to three: those that begin with it, or else those that look like it."""
    names = sorted(set(known))
    if starting := [each for each in names if each.startswith(name)]:
        return starting[:3]
    # difflib is slow, so it sees only the names that share the most pairs of letters with this one.
    pairs = [name[index : index + 2] for index in range(min(len(name), 64) - 1)]
    likely = heapq.nlargest(300, names, key=lambda each: sum(map(each.__contains__, pairs)) / (len(name + each) or 1))
    return difflib.get_close_matches(name, likely, 3)
