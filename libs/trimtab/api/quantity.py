"""Kubernetes quantities. They are compared by value, because the API server respells them."""

import math
import re
from fractions import Fraction
from functools import lru_cache

Quantity = int | str

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_LARGEST = 2**62
_DIGITS = 80  # that count
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d++(?:\.\d*+)?|\.\d++))"
    r"(?:[eE](?P<exponent>[+-]?\d++)|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))",
    re.ASCII,
)


@lru_cache(maxsize=16384)
def parse(quantity: Quantity) -> Fraction:
    """Return the exact value, or raise ValueError."""
    if (match := _QUANTITY.fullmatch(str(quantity))) is None:
        raise ValueError(f"{str(quantity)[:60]!r} is not a quantity")
    (whole, _, decimals), suffix = match["number"].partition("."), match["suffix"]
    # The API server accepts 1e999999999 and any number of digits. Their exact value would cost time and mean no more.
    digits = (whole + decimals).lstrip("+-0")
    scale = float(match["exponent"]) if suffix is None else _DECIMAL.get(suffix, 0)
    exponent = int(min(max(scale - len(decimals) + len(digits[_DIGITS:]), -200), 200))
    value = (int(digits[:_DIGITS] or 0) << _BINARY.get(suffix, 0)) * Fraction(10) ** exponent
    return -value if whole.startswith("-") else value


@lru_cache(maxsize=16384)
def units(resource: str, quantity: Quantity) -> int:
    """Millicores for CPU and whole units (bytes) for the rest, rounded up and capped as Kubernetes does."""
    return min(max(math.ceil(parse(quantity) * (1000 if resource == "cpu" else 1)), -_LARGEST), _LARGEST)


def spell(resource: str, amount: int) -> str:
    """The inverse of `units`, in the spelling that people expect."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, shift in reversed(_BINARY.items()):
        if amount and amount % (1 << shift) == 0:
            return f"{amount >> shift}{suffix}"
    return str(amount)
