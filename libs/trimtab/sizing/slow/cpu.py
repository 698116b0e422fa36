"""The CPU request: a little above the recent peak and a rise that may go on, and ahead of a pattern that has paid.

Three quarters of an hour of peaks cover a steady load. What they miss is the first minutes of a job, so a sharp rise is
expected to go on, though not past the week's peak. The hour's usual peak covers those minutes too, but is waste where
jobs keep no hours. So it counts only for a container on which it would have been the cheaper forecast.
"""

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY, HOUR
from trimtab.sizing.slow.peaks import Peaks, SampledPeaks

LEAST = 0.01
_MARGIN = 1.055
_SLOT, _RECENT_SLOTS, _CALM_SLOTS = 300, 9, 6
_NOISE = 0.15  # a rise by less than this share of the use is none
_MOMENTUM = 1.5  # times the rise, which the next sample may add
_SHORTFALL_PRICE = 25  # in idle cores, for each core of work above the request
_PATTERN_HALF_LIFE = 3 * DAY
_PATTERN_DOUBT = 1.01

_GROWTH, _LEAST_GROWTH = 1.05, 0.02
_SURPLUS = 0.09  # of the request. Less is not worth a resize
_RESIZE_PRICE = 0.05 * HOUR  # in idle core-seconds: 3 minutes of a core, or an hour of 50m


class CpuHistory:
    def __init__(self, rows: int) -> None:
        self.recent = SampledPeaks(_SLOT, _RECENT_SLOTS + 1, rows)
        self.hourly = Peaks(HOUR, 7 * 24 + 1, rows)
        self.latest: Floats = np.full(rows, np.nan)
        self.rise: Floats = np.zeros(rows)
        self.costs: Floats = np.zeros((2, rows))  # of the forecast without the pattern and with it, lately
        self._pattern, self._weeks_peak = np.zeros(rows), np.zeros(rows)

    def advance(self, now: float) -> None:
        self.recent.advance(now)
        if self.hourly.advance(now):
            self._pattern, self._weeks_peak = _usual_peak(self.hourly), self.hourly.highest()

    def note(self, cores: Floats, seconds: float) -> None:
        """The mean use over the last so many seconds."""
        known, forecasts = ~np.isnan(cores), self._forecasts()
        spent = seconds * (forecasts + _SHORTFALL_PRICE * np.maximum(cores - forecasts, 0))
        self.costs = np.where(np.isnan(spent), self.costs, self.costs * 0.5 ** (seconds / _PATTERN_HALF_LIFE) + spent)
        before = self.recent.highest(slice(1, 1 + _CALM_SLOTS))
        self.rise = np.where(known, np.maximum((1 - _NOISE) * cores - before, 0), self.rise)
        self.latest = np.where(known, cores, self.latest)
        self.recent.note(cores)
        self.hourly.note(cores)

    def recommendation(self) -> Floats:
        """In whole millicores, or NaN before the first sample."""
        without, with_pattern = self._forecasts()
        has_paid = _PATTERN_DOUBT * self.costs[1] < self.costs[0]
        cores: Floats = np.ceil(1000 * np.where(has_paid, with_pattern, without)) / 1000
        return cores.clip(min=LEAST)

    def _forecasts(self) -> Floats:
        rising = np.minimum(self.latest + _MOMENTUM * self.rise, np.maximum(self._weeks_peak, self.latest))
        recent = np.maximum(self.recent.highest(), rising)
        forecasts: Floats = _MARGIN * np.array([recent, np.maximum(recent, self._pattern)])
        return forecasts


def next_request(request: Floats, recommendation: Floats, mismatch: Floats, seconds: Floats) -> tuple[Floats, Floats]:
    """The request, and the core-seconds by which it has been off so far. `seconds` were sampled since the last call.

    It grows at once. A surplus, or a shortfall of a few millicores, is mended when it has come to the price of a
    resize, so that writes go to large pods.
    """
    is_short, is_ample = recommendation > _GROWTH * request, recommendation < (1 - _SURPLUS) * request
    mismatch = np.where(is_short | is_ample, mismatch + seconds * np.abs(request - recommendation), 0)
    is_urgent = np.isnan(request) | (is_short & (recommendation - request > _LEAST_GROWTH))
    is_due = is_urgent | (mismatch > _RESIZE_PRICE)
    return np.where(is_due, recommendation, request), np.where(is_due, 0, mismatch)


def _usual_peak(hourly: Peaks) -> Floats:
    """What this hour has reached on each of the last three days, or a week ago and on most days."""
    days = np.nan_to_num(hourly.values[24::24])
    usual: Floats = np.maximum(days[:3].min(axis=0), np.minimum(days[-1], np.median(days, axis=0)))
    return usual
