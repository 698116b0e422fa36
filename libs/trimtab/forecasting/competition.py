"""Moves a forecast toward the best naive forecast, while that has less recent error than the fitted model.

A back-test judges days of history, and a load can change its habits in an hour. A naive forecast that has done no
better than the model gets nothing, so a burst that all of them missed leaves the blend as it was.
"""

import numpy as np

from trimtab.forecasting import scales
from trimtab.forecasting.features import Features
from trimtab.forecasting.model import Model
from trimtab.forecasting.series import HOUR, Floats, Indexes

_WINDOWS = HOUR * np.array([1, 6, 24])
_BETWEEN_ROWS = 300  # seconds
_FEWEST_ROWS = 8
_DECISIVE_GAIN = 0.5  # a naive forecast with half the model's error takes over
_FRESH = HOUR  # errors are known a lead late, so at longer leads they count for less


def with_recent_blend(model: Model, features: Features, origins: Indexes, lead: int) -> Model:
    """The model of one lead, with a blend for each of these rising origins that rests on what was known by then."""
    gains = _recent_gains(model, features, origins, lead)
    share = np.clip(gains.max(axis=0) / _DECISIVE_GAIN, 0, 1) * min(1, _FRESH / (lead * features.tracks.step))
    blend = model.blend * (1 - share)[:, None]
    blend[np.arange(len(origins)), scales.COUNT + gains.argmax(axis=0)] += share
    return model._replace(blend=blend)


def _recent_gains(model: Model, features: Features, origins: Indexes, lead: int) -> Floats:
    """By naive forecast and origin: the share of the model's error that it would have saved, averaged over windows."""
    tracks = features.tracks
    stride = max(1, int(_BETWEEN_ROWS / tracks.step))
    rows = np.maximum(_WINDOWS // (stride * tracks.step), _FEWEST_ROWS).astype(np.int64)
    first = max(0, (origins[0] - lead) // stride - rows[-1] + 1)
    past = np.arange(first * stride, max(origins[-1] - lead + 1, 0), stride)
    if not len(past):
        return np.zeros((model.blend.shape[1] - scales.COUNT, len(origins)))

    leads = np.array([lead])
    candidates = model.candidates(features.at(past, leads), tracks, past, leads)
    fitted = model.blend @ np.nan_to_num(candidates)
    actual = tracks.seen[past + lead]
    error = np.abs(fitted - actual)
    saved = error - np.abs(candidates[scales.COUNT :] - actual)

    ends = np.searchsorted(past, origins - lead, "right")
    starts = np.maximum(ends - rows[:, None], 0)
    gains: Floats = _sums(saved, starts, ends) / (_sums(error, starts, ends) + 1e-9)
    return np.where(ends >= _FEWEST_ROWS, gains.mean(axis=1), 0)


def _sums(terms: Floats, starts: Indexes, ends: Indexes) -> Floats:
    """By row of terms, window and origin. A gap, or a forecast that did not exist yet, adds nothing."""
    running = np.pad(np.nancumsum(terms, axis=1), ((0, 0), (1, 0)))
    sums: Floats = running[:, None, ends] - running[:, starts]
    return sums
