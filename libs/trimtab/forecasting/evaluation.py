"""Replays the last fifth of a series with a rolling origin, and scores the forecasts of one horizon.

Each row is forecast from the rows that are at least a horizon older, by a model that was fitted on no others.
"""

import math
from datetime import tzinfo
from itertools import pairwise

import numpy as np
from msgspec import Struct

from trimtab.forecasting import naive
from trimtab.forecasting.competition import Competition
from trimtab.forecasting.features import Features
from trimtab.forecasting.fitting import fit_lead
from trimtab.forecasting.forecaster import Forecast
from trimtab.forecasting.series import HOUR, NoDataError, Series
from trimtab.forecasting.tracks import Tracks
from trimtab.forecasting.wall_clock import WallClock

_REFIT_EVERY = 6 * HOUR
_MOST_FITS = 24
_ROWS_AT_ONCE = 10_000


class Evaluation(Struct, frozen=True, eq=False):
    forecast: Forecast
    rows: int  # that were scored: those of the last fifth that are no gaps
    fits: int
    mae: float
    coverage: float
    naive: str  # the best one
    naive_mae: float


def evaluate(series: Series, horizon: float, quantile: float = 0.95, zone: tzinfo | None = None) -> Evaluation:
    length, lead = len(series.values), series.steps_in(horizon)
    first = length * 4 // 5
    actual = series.values[first:]
    known = ~np.isnan(actual)
    if first < lead or np.isnan(series.values[: first - lead + 1]).all() or not known.any():
        raise NoDataError("the last fifth must have samples, and more than a horizon of history before it")
    fits = min(_MOST_FITS, len(actual), math.ceil(len(actual) * series.step / _REFIT_EVERY))
    forecast = replay(series, lead, np.linspace(first, length, fits + 1).astype(int).tolist(), quantile, zone)

    # A naive forecast that lands on a gap takes the sample before it.
    held = series.values[np.maximum.accumulate(np.where(np.isnan(series.values), 0, np.arange(length)))]
    origins = np.arange(first, length)[known] - lead
    guesses = naive.naive_forecasts(held, WallClock(series, zone), origins, np.array([lead]))
    best = naive.best(guesses, actual[known])
    return Evaluation(
        forecast,
        rows=int(known.sum()),
        fits=fits,
        mae=float(np.abs(forecast.expected - actual)[known].mean()),
        coverage=float((actual <= forecast.upper)[known].mean()),
        naive=naive.NAMES[best],
        naive_mae=float(np.abs(guesses[best] - actual[known]).mean()),
    )


def replay(series: Series, lead: int, edges: list[int], quantile: float, zone: tzinfo | None) -> Forecast:
    """What a `Forecaster` would have said of the rows from the first edge to the last, if refitted at each edge."""
    parts = []
    for first, end in pairwise(edges):
        tracks = Tracks(Series(series.start, series.step, series.values[: first - lead + 1]), zone)
        features, origin = Features(tracks), tracks.length - 1
        model = fit_lead(features, lead).model
        tracks.extend(series.values[first - lead + 1 : end - lead])
        batches = np.array_split(np.arange(origin, tracks.length), 1 + (end - first) // _ROWS_AT_ONCE)
        competition = Competition(model, features, lead)
        for origins in batches:
            blended = model._replace(blend=competition.blend_at(origins))
            parts.append(blended.forecast(features, origins, np.array([lead]), quantile))
    return Forecast(series.times[edges[0] : edges[-1]], *np.hstack(parts))
