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
    peers: F  # the pods that shared the load, over the window
    age: F  # of the sample
    outdated: F  # 1 if all of it is from before the last resize
    piled_up: F  # how much `in_flight` has risen over the window, if that reaches back beyond the previous sample


class Goal(NamedTuple, Generic[F]):
    target: F  # for the mean response time
    utilisation: F  # the most, at the expected rate
    peers: F  # the pods that share the load now, this one included
    staying: F  # those of them that must be able to carry it alone


def columns(rows: Sequence[Sequence[float]]) -> Floats:
    table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)
    return np.ascontiguousarray(table.T)
