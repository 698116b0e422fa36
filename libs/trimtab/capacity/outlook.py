"""What a workload's CPU demand may do before a new pod could serve: its forecast, and the surges it has shown."""

from typing import NamedTuple

import numpy as np

from trimtab.forecasting.forecaster import Forecaster
from trimtab.forecasting.series import DAY, HOUR, Series

STEP = 60  # seconds in a slot of the history
_QUANTILE = 0.99
_BEYOND_THE_LEAD = 120  # seconds, since the forecast is made only once a slot
# A surge is remembered in full for about a day, and in part for weeks: the greatest ones are also the rarest.
_SURGE_SHARES, _SURGE_FADES_IN = np.array([1, 0.2]), np.array([DAY, 14 * DAY])


class Outlook(NamedTuple):
    """Both in cores, for the whole workload."""

    forecast: float = 0  # the highest bound within the lead
    surge: float = 0  # the greatest rise within one lead that has been seen lately


class OutlookTracker:
    """Follows the demand minute by minute. Fitting takes up to a second, so it is done rarely."""

    def __init__(self, history: Series, lead: float) -> None:
        self.lead, self._start, self._fitted_at = lead, history.start, history.end
        self._forecaster = Forecaster(history, lead + _BEYOND_THE_LEAD)
        self._recent = history.values[-(history.steps_in(lead) + 1) :].tolist()
        self._span = history.steps_in(lead)
        rises = history.values[self._span :] - history.values[: -self._span]
        ages = STEP * np.arange(len(rises))[::-1]
        self._surges = np.fmax.reduce(rises * np.exp(-ages / _SURGE_FADES_IN[:, None]), axis=1, initial=0)
        self.outlook = self._look()

    @property
    def end(self) -> float:
        return self._forecaster.end

    @property
    def refit_is_due(self) -> bool:
        """Once a day, and sooner while that would double the history."""
        return self.end - self._fitted_at >= min(max(self._fitted_at - self._start, HOUR), DAY)

    def observe(self, cores: float) -> None:
        """Take the mean of the next slot. NaN is a gap."""
        self._forecaster.observe(cores)
        self._recent = [*self._recent[-self._span :], cores]
        self._surges = np.fmax(self._surges * np.exp(-STEP / _SURGE_FADES_IN), cores - self._recent[0])
        self.outlook = self._look()

    def refit(self) -> None:
        self._forecaster, self._fitted_at = self._forecaster.refitted(), self.end

    def _look(self) -> Outlook:
        surge = float((_SURGE_SHARES * self._surges).max()) * self.lead / (self._span * STEP)
        return Outlook(float(self._forecaster.forecast(_QUANTILE).upper.max()), surge)
