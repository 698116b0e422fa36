"""From one pod's successive pages to its samples. No I/O, and time is an argument.

A sample covers the shortest window that says something. For a mean that is a few seconds. For a percentile it reaches
back until it holds enough requests, or until it is plain that the target is missed. All of a sample's figures are of
that one window, since the laws compare them with the size that the pod had in it.
"""

from collections import deque
from datetime import datetime
from typing import NamedTuple

from trimtab.messages.agents import Page
from trimtab.messages.samples import Sample
from trimtab.metrics.buckets import bucket_ratio
from trimtab.metrics.pages.increase import Counters, Increase
from trimtab.metrics.pages.presets import recipe_of
from trimtab.metrics.pages.roles import Roles, Verdict
from trimtab.metrics.pages.tally import Tally
from trimtab.metrics.pages.totals import Totals
from trimtab.metrics.source import MalformedError, SourceError

_SHORTEST_WINDOW, _LONGEST_WINDOW = 0.2, 60.0  # seconds
_IN_THE_TAIL = 5  # requests beyond the percentile, which takes 500 for the 99th
_PLAIN_MISS = 3  # times the share of slow requests that the percentile allows
_RESTARTS, _AMONG_PAGES = 3, 20  # more than a process that crashes would show, since the kubelet backs off


class _Step(NamedTuple):
    seconds: float
    increase: Increase


class PageWindow:
    def __init__(self, page: Page) -> None:
        """Raises InputError."""
        self._page, self.recipe = page, recipe_of(page.scrape)
        self._roles, self._counters = Roles(self.recipe, page.probe_paths), Counters(self.recipe)
        self._verdicts: dict[int, Verdict] = {}
        self._steps: deque[_Step] = deque()  # the newest first
        self._restarts: deque[bool] = deque(maxlen=_AMONG_PAGES)
        self._read_at = 0.0

    def blank(self) -> Totals:
        """To feed the next page into."""
        return Totals(self.recipe, self._roles, self._verdicts, with_buckets=bool(self._page.percentile))

    def sample(self, totals: Totals, time: datetime, monotonic: float) -> Sample:
        """Raises SourceError."""
        totals.finish()
        self._advance(totals, monotonic)
        series = totals.counted(totals.histogram)
        if not totals.histogram:
            names = " or ".join(self.recipe.histograms)
            raise SourceError(f"{self.recipe.path} has no {names}; the name is wrong, or no request has come yet")
        if not totals.has_included_series:
            raise SourceError(f"no series of {totals.histogram} has the labels to include")
        if self._page.percentile and not all(len(each.buckets) > 1 for each in series):
            raise SourceError(f"{totals.histogram} has no buckets; turn them on, or remove the percentile")
        if sum(step.seconds for step in self._steps) < _SHORTEST_WINDOW:
            raise SourceError("its counters are new, and a rate takes two scrapes")

        tally, seconds = self._shortest_window()
        tells_failures = self.recipe.responses or any(each.verdict.failed is not None for each in series)
        ratios = [bucket_ratio(edges, self._page.target) for edges in tally.buckets]
        return Sample(
            time=time,
            window=seconds,
            response_time=tally.mean,
            throughput=tally.count / seconds,
            error_rate=min(tally.errors, tally.count) / seconds if tells_failures else None,
            in_flight=totals.in_flight,
            percentile_time=tally.quantile(self._page.percentile / 100) if self._page.percentile else None,
            bucket_ratio=max(ratios, default=None),
        )

    def _advance(self, totals: Totals, monotonic: float) -> None:
        increase, seconds = self._counters.advance(totals), monotonic - self._read_at
        self._verdicts, self._read_at = totals.verdicts, monotonic
        self._restarts.append(self._counters.restarted)
        if increase is None:
            self._steps.clear()
        else:
            self._steps.appendleft(_Step(seconds, increase))
        while len(self._steps) > 1 and sum(step.seconds for step in self._steps) > _LONGEST_WINDOW + 1:
            self._steps.pop()
        if sum(self._restarts) >= _RESTARTS:
            raise MalformedError("its counters keep going back; if several processes serve the page, add theirs up")

    def _shortest_window(self) -> tuple[Tally, float]:
        tally, seconds = Tally(), 0.0
        with_probed = self._are_users_on_probed_routes()
        for step in self._steps:
            seconds += step.seconds
            tally.add(step.increase.served)
            if with_probed:
                tally.add(step.increase.probed)
            if seconds >= self.recipe.least_window and self._is_telling(tally):
                break
        return tally, seconds

    def _is_telling(self, tally: Tally) -> bool:
        if not self._page.percentile:
            return True
        allowed = tally.count * (100 - self._page.percentile) / 100
        return allowed >= _IN_THE_TAIL or tally.slower_than(self._page.target) >= _PLAIN_MISS * max(allowed, 1)

    def _are_users_on_probed_routes(self) -> bool:
        """A probe of / must not hide a service's whole load. So such routes count once probes cannot explain them."""
        count, seconds = 0.0, 0.0
        for step in self._steps:
            count, seconds = count + step.increase.probed.count, seconds + step.seconds
            if count > 2 * self._page.probe_rate * seconds + 3:  # a pod's three probes may all come at once
                return True
        return False
