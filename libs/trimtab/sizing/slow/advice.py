"""Sizes to print, from a whole history. A container with too little of it is never shrunk."""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY
from trimtab.sizing.slow.law import Resources, walk

LEARN_FOR = DAY
_WEEK = 7 * DAY


class Advice(NamedTuple):
    """For one resource. A size is NaN where too little is known to rule out a shrink."""

    requested: Floats  # the latest that is known
    recommended: Floats  # now, for a pod that goes on being resized
    peak: Floats  # the week's highest recommendation, for a pod that keeps its size
    yet_to_learn: Floats  # seconds of samples


def advise(used: Resources, requested: Resources, start: float, step: float) -> tuple[Advice, Advice]:
    """For CPU and for memory. The histories have a row for each step and a column for each container."""
    requests = walk(used, start, step)
    return (
        _advice(used.cores, requested.cores, requests.cores, step),
        _advice(used.memory, requested.memory, requests.memory, step),
    )


def _advice(used: Floats, requested: Floats, requests: Floats, step: float) -> Advice:
    age = np.isnan(requested[::-1]).argmin(axis=0)
    present = requested[-1 - age, np.arange(len(age))]
    yet_to_learn = np.maximum(LEARN_FOR - step * (~np.isnan(used)).sum(axis=0), 0)
    least = np.where(yet_to_learn > 0, present, 0)
    peak = np.fmax.reduce(requests[-round(_WEEK / step) :], axis=0)
    return Advice(present, np.maximum(requests[-1], least), np.maximum(peak, least), yet_to_learn)
