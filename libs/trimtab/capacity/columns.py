"""The inputs of the control laws: a row of floats for one pod, or a column of each for many.

CPU is in cores, times are in seconds, rates are per second, and NaN means unknown. A comparison with NaN is
false, so a rule that needs an unknown figure does not fire.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
F = TypeVar("F", float, Floats)


class Reading(NamedTuple, Generic[F]):
    time: F
    window: F
    size: F  # in force now
    mean_size: F  # over the window
    response_time: F
    throughput: F
    error_rate: F
    in_flight: F
    usage: F
    throttled: F
    cost: F  # CPU seconds per request, when it was measured anew
    rough_cost: F  # the same from the latest usage, however ill the windows match


def columns(rows: Sequence[Sequence[float]]) -> Floats:
    table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)
    return np.ascontiguousarray(table.T)


def or_else(figures: Floats, default: float = 0) -> Floats:
    """`np.nan_to_num`, at a tenth of its cost for each call."""
    return np.where(np.isnan(figures), default, figures)


def toward(old: Floats, new: Floats, weight: Floats | float) -> Floats:
    """A step of exponential smoothing. An unknown `old` is replaced, and an unknown `new` is ignored."""
    return np.where(np.isnan(old), new, np.where(np.isnan(new), old, old + weight * (new - old)))
