"""Cuts from JSON whatever is nested too deeply to decode.

The API server stores 10,000 levels. Decoders recurse even over the fields that they skip, and give up near 1,000, so
one such object would make the whole list that holds it unreadable.
"""

DEPTH_LIMIT = 100
CUT = b'{"trimtab.io/nested-too-deeply":{}}'  # stands where a value was cut

_AS_PARENTHESES = bytes.maketrans(b"{[]}", b"(())")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"{[]}'))


def cut_deep_values(text: bytes) -> bytes:
    """The same JSON, with `CUT` for each object or array that lies under `DEPTH_LIMIT` others."""
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")  # each quote that is left begins or ends a string
    if not _is_too_deep(unescaped):
        return text
    kept, position = [], 0
    for start, end in _deep_values(unescaped):
        kept.append(text[position:start])
        position = end + 1
    return CUT.join([*kept, text[position:]])


def _is_too_deep(unescaped: bytes) -> bool:
    """Every reply passes through here, so it works on whole strings of bytes."""
    structure = unescaped.translate(_AS_PARENTHESES, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    for _ in range(DEPTH_LIMIT):
        brackets = brackets.replace(b"()", b"")  # the innermost level
    return b"()" in brackets


def _deep_values(unescaped: bytes) -> list[tuple[int, int]]:
    """The positions of their first and last bytes."""
    import numpy as np  # most processes never meet such a value

    codes = np.frombuffer(unescaped.translate(_AS_PARENTHESES), np.uint8)
    is_structure = np.isin(np.frombuffer(unescaped, np.uint8), list(b"{[]}"))
    is_quoted = np.logical_xor.accumulate(codes == ord('"'))
    positions = np.flatnonzero(is_structure & ~is_quoted)
    opens = codes[positions] == ord("(")
    depths = np.cumsum(np.where(opens, 1, -1))
    starts, ends = positions[opens & (depths == DEPTH_LIMIT + 1)], positions[~opens & (depths == DEPTH_LIMIT)]
    return list(zip(starts.tolist(), ends.tolist(), strict=False))
