"""A forecaster that fits itself to a series, and then follows it point by point without another fit."""

import math
from datetime import tzinfo

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from trimtab.forecasting.competition import Competition
from trimtab.forecasting.features import Features
from trimtab.forecasting.fitting import fit_lead
from trimtab.forecasting.model import interpolate, shares_of
from trimtab.forecasting.series import Floats, Series, as_load
from trimtab.forecasting.tracks import Tracks

MAX_LEADS = 50_000
_LEAD_RATIO = 4  # at most, between two leads that are fitted
_REACH = 0.6  # as a share of the lead


class Forecast(Struct, frozen=True, eq=False):
    times: Floats
    expected: Floats  # the median
    upper: Floats


class Forecaster:
    def __init__(self, series: Series, horizon: float, zone: tzinfo | None = None) -> None:
        """Fit and back-test. `zone` is the one whose clocks the load follows."""
        if (steps := series.steps_in(horizon)) > MAX_LEADS:
            raise ValueError(f"the horizon is more than {MAX_LEADS:,} steps of {series.step:g}s")
        self._horizon, self._zone = horizon, zone
        self._tracks = Tracks(series, zone)
        self._features = Features(self._tracks)
        self._leads = np.arange(1, steps + 1)
        count = 1 + math.ceil(math.log(steps, _LEAD_RATIO))
        fitted = np.unique(np.geomspace(1, steps, count).round()).astype(int).tolist()
        reaches = [self._reach(lead) for lead in fitted]
        if reaches[-1]:  # the full horizon still gets a fit of its own
            fitted, reaches = [*fitted[:-1], steps - 1, steps], [*reaches, 0]
        fits = [fit_lead(self._features, lead, reach) for lead, reach in zip(fitted, reaches, strict=True)]
        self._shares = shares_of(np.array(fitted), self._leads)
        self._competitions = [
            Competition(fit.model, self._features, lead) for lead, fit in zip(fitted, fits, strict=True)
        ]
        self._model = interpolate([fit.model for fit in fits], self._shares)
        self.seasons = self._tracks.seasons
        # Each lead is tested and falls back on its own. These two speak of the full horizon.
        self.backtest, self.fallback = fits[-1].backtest, fits[-1].fallback

    @property
    def end(self) -> float:
        """The time of the newest slot."""
        return self._tracks.start + (self._tracks.length - 1) * self._tracks.step

    def observe(self, values: ArrayLike) -> None:
        """Take the next slot or slots. NaN is a gap."""
        self._tracks.extend(as_load(values))

    def forecast(self, quantile: float = 0.95) -> Forecast:
        """Each step up to the horizon, with a bound that this share of the loads should stay under."""
        origins = np.array([self._tracks.length - 1])
        blends = np.vstack([each.blend_at(origins) for each in self._competitions])
        model = self._model._replace(blend=self._shares @ blends)
        expected, upper = model.forecast(self._features, origins, self._leads, quantile)
        return Forecast(self.end + self._tracks.step * self._leads.astype(np.float64), expected, upper)

    def refitted(self) -> "Forecaster":
        return Forecaster(self._tracks.series, self._horizon, self._zone)

    def _reach(self, lead: int) -> int:
        """A fit on one long lead learns that part of a season, and would mislead the leads around it."""
        return int(_REACH * lead) if lead > 2 and (lead > self._tracks.periods / 12).any() else 0
