"""Keeps the history of a workload's demand, and the outlook that follows from it."""

import asyncio
import math
from contextlib import suppress
from datetime import datetime
from statistics import fmean

import numpy as np

from trimtab.capacity.outlook import STEP, Outlook, OutlookTracker
from trimtab.forecasting.series import DAY, NoDataError
from trimtab.metrics.queries import Query
from trimtab.metrics.reader import MetricsReader
from trimtab.metrics.source import SourceError
from trimtab_horizontal.portrait.history import Record

_HISTORY = 28 * DAY
_LEAD_TOLERANCE = 0.25


class OutlookSource:
    """The past is the pods' CPU usage, if Prometheus has it. Fetching and fitting never hold up a decision."""

    def __init__(self, reader: MetricsReader) -> None:
        self._record = Record(reader, _HISTORY)
        self._tracker: OutlookTracker | None = None
        self._fitting: asyncio.Task[OutlookTracker | None] | None = None
        self._slot, self._demands = 0.0, list[float]()

    def look(self, demand: float, lead: float, usage: Query, now: datetime) -> Outlook:
        if self._fitting and self._fitting.done():
            self._tracker = self._fitting.result()
        if (slot := now.timestamp() // STEP * STEP) > self._slot:
            if self._demands and self._fitting and self._fitting.done():
                self._record.put(np.array([self._slot]), np.array([fmean(self._demands)]))
            self._slot, self._demands = slot, []
            self._refit_if_due(lead, usage, now)
        self._demands.append(demand)
        if self._tracker is None:
            return Outlook()
        if self._tracker.end < slot - STEP:
            missed = np.arange(self._tracker.end + STEP, slot, STEP)
            for cores in self._record.series.at(missed).tolist():
                self._tracker.observe(cores)
        return self._tracker.outlook

    def _refit_if_due(self, lead: float, usage: Query, now: datetime) -> None:
        known = self._tracker
        due = known is None or known.refit_is_due or not math.isclose(known.lead, lead, rel_tol=_LEAD_TOLERANCE)
        if self._fitting is None or (self._fitting.done() and due):
            self._fitting = asyncio.create_task(self._fit(lead, None if self._fitting else usage, now))

    async def _fit(self, lead: float, usage: Query | None, now: datetime) -> OutlookTracker | None:
        if usage:
            with suppress(SourceError):
                await self._record.update(usage, now)
        with suppress(NoDataError):
            if len((series := self._record.series).values):
                return await asyncio.to_thread(OutlookTracker, series, lead)
        return None
