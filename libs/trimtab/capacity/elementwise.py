"""numpy's elementwise functions, for a column of many pods or the bare number of one.

numpy takes a microsecond to enter a function, which is most of what a law costs for a few pods. Its scalars add and
compare in a twentieth of that, with the same NaN and infinity. These functions keep the rest as cheap, so that one
text of each law serves both. The types say columns; a `np.float64` may stand in for any of them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import float64, ndarray

from trimtab.capacity.columns import Flags, Floats

Operand = Floats | float


def _either(for_columns: np.ufunc, takes_first: Callable[[Any, Any], Any]) -> Callable[[Operand, Operand], Floats]:
    def choose(a: Any, b: Any) -> Any:
        if type(a) is ndarray or type(b) is ndarray:
            return for_columns(a, b)
        chosen = a if takes_first(a, b) else b
        return chosen if type(chosen) is float64 else float64(chosen)

    return choose


maximum = _either(np.maximum, lambda a, b: a >= b or a != a)
minimum = _either(np.minimum, lambda a, b: a <= b or a != a)
fmax = _either(np.fmax, lambda a, b: a >= b or b != b)  # these two ignore a NaN
fmin = _either(np.fmin, lambda a, b: a <= b or b != b)


def where(condition: Flags, then: Operand, otherwise: Operand) -> Floats:
    if type(condition) is ndarray:
        return np.where(condition, then, otherwise)
    chosen: Any = then if condition else otherwise
    return chosen if type(chosen) is float64 else float64(chosen)  # type: ignore[return-value]


def isnan(figures: Floats) -> Flags:
    unknown: Flags = figures != figures
    return unknown


def clip(figures: Floats, least: Operand, most: Operand) -> Floats:
    return minimum(maximum(figures, least), most)


def or_else(figures: Floats, default: float = 0) -> Floats:
    return where(figures != figures, default, figures)


def toward(old: Floats, new: Floats, weight: Operand) -> Floats:
    """A step of exponential smoothing. An unknown `old` is replaced, and an unknown `new` is ignored."""
    return where(old != old, new, where(new != new, old, old + weight * (new - old)))


def pick(rows: Sequence[Floats], index: Floats) -> Floats:
    """For each pod, its figure in the row of this index, which is rounded and held within the rows."""
    index = clip(or_else(index) + 0.5, 0, len(rows) - 1)
    return np.choose(index.astype(np.intp), rows) if type(index) is ndarray else rows[int(index)]
