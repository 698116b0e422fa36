"""The VerticalPodAutoscaler's histogram and the recommendation that it gives, for many containers at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY

_BUCKETS = 176
_PERCENTILES = np.array([0.5, 0.9, 0.95])
_MARGIN = 0.15


class Scale(NamedTuple):
    first_bucket: float  # in the samples' unit
    units: int  # of a recommendation, in one of the samples'
    floor: int


CPU = Scale(first_bucket=0.01, units=1000, floor=25)
MEMORY = Scale(first_bucket=1e7, units=1, floor=250 * 2**20)


class DecayingHistograms:
    """One for each row. A sample's weight halves each day."""

    def __init__(self, scale: Scale, rows: int) -> None:
        self._scale, self._edges = scale, scale.first_bucket * (1.05 ** np.arange(_BUCKETS + 1) - 1) / 0.05
        self._weights, self._last = np.zeros((rows, _BUCKETS)), -np.inf

    def add(self, times: Floats | float, rows: NDArray[np.intp], samples: Floats, weight: float) -> None:
        """A negative weight takes samples back."""
        if (last := float(np.max(times))) != self._last:
            self._weights *= 2 ** ((self._last - last) / DAY)
            self._last = last
        buckets = np.minimum(np.searchsorted(self._edges, samples, "right"), _BUCKETS) - 1
        np.add.at(self._weights, (rows, buckets), weight * 2 ** ((times - last) / DAY))

    def recommendation(self, days: Floats) -> Floats:
        """The lower bounds, targets and upper bounds, in millicores or bytes. More days of use narrow the bounds."""
        running = self._weights.cumsum(axis=1)
        buckets = (running >= _PERCENTILES[:, None, None] * running[:, -1:]).argmax(axis=2)
        edges = np.floor(self._edges[buckets + 1] * self._scale.units)
        low, target, high = edges + np.floor(edges * _MARGIN)
        days = np.maximum(days, 1e-9)
        amounts: Floats = np.floor([low * (1 + 0.001 / days) ** -2, target, high * (1 + 1 / days)])
        return amounts.clip(min=self._scale.floor)
