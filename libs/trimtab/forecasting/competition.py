"""Moves a forecast toward the best naive forecast, while that has less recent error than the fitted model.

A back-test judges days of history, and a load can change its habits in an hour. A naive forecast that has done no
better than the model gets nothing, so a burst that all of them missed leaves the blend as it was.
"""

import numpy as np

from trimtab.forecasting import naive, scales
from trimtab.forecasting.features import Features
from trimtab.forecasting.model import Model
from trimtab.forecasting.series import HOUR, Floats, Indexes

_WINDOWS = HOUR * np.array([1, 6, 24])
_BETWEEN_ROWS = 300  # seconds
_FEWEST_ROWS = 8
_DECISIVE_GAIN = 0.5  # a naive forecast with half the model's error takes over
_FRESH = HOUR  # errors are known a lead late, so at longer leads they count for less


class Competition:
    """For the model of one lead. A row is a past origin whose target has come."""

    def __init__(self, model: Model, features: Features, lead: int) -> None:
        self._model, self._features, self._lead = model, features, lead
        step = features.tracks.step
        self._stride = max(1, int(_BETWEEN_ROWS / step))
        self._windows = np.maximum(_WINDOWS // (self._stride * step), _FEWEST_ROWS).astype(np.int64)  # in rows
        self._most_share = min(1, _FRESH / (lead * step))
        self._origins: Indexes = np.empty(0, dtype=np.int64)
        self._errors: Floats = np.empty((1 + len(naive.NAMES), 0))  # the model's, and what each naive forecast saved

    def blend_at(self, origins: Indexes) -> Floats:
        """A blend for each origin, from what was known by then. Origins never go back."""
        self._score(origins)
        ends = np.searchsorted(self._origins, origins - self._lead, "right")
        starts = np.maximum(ends - self._windows[:, None], 0)
        # A gap, or a naive forecast that had nothing to repeat, adds nothing.
        running = np.hstack((np.zeros((len(self._errors), 1)), np.nancumsum(self._errors, axis=1)))
        sums = running[:, None, ends] - running[:, starts]
        gains = (sums[1:] / (sums[0] + 1e-9)).mean(axis=1) * (ends >= _FEWEST_ROWS)

        share = np.clip(gains.max(axis=0) / _DECISIVE_GAIN, 0, 1) * self._most_share
        blend: Floats = self._model.blend * (1 - share)[:, None]
        blend[np.arange(len(origins)), scales.COUNT + gains.argmax(axis=0)] += share
        return blend

    def _score(self, origins: Indexes) -> None:
        """Add the rows that have become known, and drop those that no window reaches."""
        oldest = max(0, (origins[0] - self._lead) // self._stride - self._windows[-1] + 1) * self._stride
        first = max(oldest, self._origins[-1] + self._stride) if len(self._origins) else oldest
        if not len(new := np.arange(first, origins[-1] - self._lead + 1, self._stride)):
            return
        tracks, leads = self._features.tracks, np.array([self._lead])
        candidates = self._model.candidates(self._features.at(new, leads), tracks, new, leads)
        actual = tracks.seen[new + self._lead]
        error = np.abs(self._model.blend @ np.nan_to_num(candidates) - actual)
        saved = error - np.abs(candidates[scales.COUNT :] - actual)
        kept = self._origins >= oldest
        self._origins = np.concatenate((self._origins[kept], new))
        self._errors = np.hstack((self._errors[:, kept], np.vstack((error, saved))))
