"""The fitted numbers of one lead, and how they turn inputs into a forecast with a bound."""

from typing import NamedTuple

import numpy as np

from trimtab.forecasting import scales
from trimtab.forecasting.features import BRIEF, LASTING, Features, Inputs
from trimtab.forecasting.naive import naive_forecasts
from trimtab.forecasting.series import Floats, Indexes
from trimtab.forecasting.tracks import Tracks

LOGITS: Floats = np.linspace(-7, 7, 57)  # the quantiles at which margins are kept, dense in the tails
_HEADROOM = 2  # no forecast is above this multiple of the highest load so far
_ROUNDING = 1e-9


class Regression(NamedTuple):
    """One for each scale. Each array begins with an axis of leads, which has length 1 for a single lead.

    A history without a shift of level teaches a model to take any departure for noise. So a forecast may lie only
    about as far from the anchors as it did in the history.
    """

    coefficients: Floats  # lead, scale, column
    below: Floats  # lead, scale, anchor
    above: Floats

    def loads(self, inputs: Inputs, peak: Floats) -> Floats:
        """By scale and row. Both anchors must agree before they overrule it, since a burst moves one of them."""
        brief, lasting = inputs.anchors[..., BRIEF], inputs.anchors[..., LASTING]
        lowest = np.minimum(lasting - self.below[..., LASTING].T, brief)
        highest = np.maximum(lasting + self.above[..., LASTING].T, brief)
        scaled = np.minimum(np.maximum(inputs.combined(self.coefficients), lowest), highest)
        return np.minimum(scales.from_scales(scaled), _HEADROOM * peak)

    def surge(self, inputs: Inputs, expected: Floats) -> Floats:
        """The load if a rise beyond all precedent goes on, or else 0. The bound does not wait to see."""
        brief = inputs.anchors[..., BRIEF]
        least = scales.from_scales(brief - self.below[..., BRIEF].T)[scales.ROOT]
        return np.where(least > expected, scales.from_scales(brief)[scales.ROOT], 0)


class Model(NamedTuple):
    regression: Regression
    blend: Floats  # by lead: the share of each scale, and then of each naive forecast
    spread: Floats  # a constant and coefficients for the logarithm of the usual error
    margins: Floats  # the error at each of LOGITS, in spreads

    def forecast(self, features: Features, origins: Indexes, leads: Indexes, quantile: float) -> tuple[Floats, Floats]:
        """The median and the bound, in the series' own unit."""
        tracks, inputs = features.tracks, features.at(origins, leads)
        expected = np.nansum(self.blend.T * self.candidates(inputs, tracks, origins, leads), axis=0)
        margins = self._margins(quantile) * spreads(self.spread, spread_columns(expected, inputs))
        upper = np.maximum(expected, self.regression.surge(inputs, expected)) + np.maximum(margins, 0)
        return expected * tracks.unit, upper * tracks.unit * (1 + _ROUNDING)

    def candidates(self, inputs: Inputs, tracks: Tracks, origins: Indexes, leads: Indexes) -> Floats:
        """The forecasts that are blended, a row each. A naive one that has no history to repeat is NaN."""
        guesses = naive_forecasts(tracks.load, tracks.clock, origins, leads)
        return np.concatenate((self.regression.loads(inputs, tracks.peak[origins]), guesses))

    def _margins(self, quantile: float) -> Floats:
        if not 0.5 <= quantile < 1:
            raise ValueError(f"the quantile must be at least 0.5 and below 1, not {quantile}")
        position = float(np.interp(np.log(quantile / (1 - quantile)), LOGITS, np.arange(len(LOGITS))))
        below = min(int(position), len(LOGITS) - 2)
        return self.margins[:, below] + (position - below) * (self.margins[:, below + 1] - self.margins[:, below])


def shares_of(fitted: Indexes, leads: Indexes) -> Floats:
    """For each lead, how much each fitted lead counts."""
    return np.array([np.interp(leads, fitted, row) for row in np.eye(len(fitted))]).T


def interpolate(models: list[Model], shares: Floats) -> Model:
    """A model for every lead, from those of a few. Each keeps its own inputs, so no peak is smoothed away."""

    def between(arrays: tuple[Floats, ...]) -> Floats:
        return np.tensordot(shares, np.concatenate(arrays), 1)

    regressions, *others = zip(*models, strict=True)
    return Model(Regression(*map(between, zip(*regressions, strict=True))), *map(between, others))


def spread_columns(expected: Floats, inputs: Inputs) -> Floats:
    calm = 0.05 * inputs.unrest[:, 2:3] + 1e-6  # a moment without movement is not one without risk
    return np.log(np.column_stack((expected + scales.FLOOR, inputs.unrest + calm)))


def spreads(spread: Floats, columns: Floats) -> Floats:
    logarithms: Floats = spread[:, 0] + (spread[:, 1:] * columns).sum(axis=1)
    return np.exp(np.clip(logarithms, -50, 50))
