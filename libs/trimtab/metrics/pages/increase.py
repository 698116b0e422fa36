"""What a pod's counters have added since its last page. No I/O.

Each series is followed alone. One that is new has counted from zero, and one that is gone takes nothing away.
"""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from trimtab.metrics.pages.presets import Recipe
from trimtab.metrics.pages.roles import Role
from trimtab.metrics.pages.tally import Edges, Tally
from trimtab.metrics.pages.totals import Series, Totals

_KEPT_PAGES = 3  # for which an absent series is remembered, so that it does not bring back its whole count as new


class Increase(NamedTuple):
    served: Tally
    probed: Tally


class _Seen(NamedTuple):
    page: int
    requests: float
    seconds: float
    edges: Edges
    buckets: Sequence[float]


class Counters:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._seen: dict[tuple[str, int], _Seen] = {}
        self._page, self._started_at = 0, 0.0
        self.restarted = False  # between the last two pages

    def advance(self, totals: Totals) -> Increase | None:
        """None for the first page and after a restart, when nothing says how long the counts took."""
        self._page += 1
        self.restarted = self._page > 1 and abs(totals.started_at - self._started_at) > 1
        self._started_at = totals.started_at
        increase, seen = Increase(Tally(), Tally()), {}
        for metric in (totals.histogram, self._recipe.responses):
            unit = self._recipe.seconds_in(metric)
            for series in totals.counted(metric) if metric else ():
                key = metric, series.verdict.series
                seen[key] = now = self._read(series, unit)
                added = self._added(self._seen.get(key), now)
                tally = increase.probed if series.verdict.role is Role.PROBED else increase.served
                if metric != self._recipe.responses:
                    tally.add(added)
                if series.verdict.failed and metric == (self._recipe.responses or metric):
                    tally.errors += added.count
        absent = {key: each for key, each in self._seen.items() if self._page - each.page <= _KEPT_PAGES}
        self._seen = seen if self.restarted else absent | seen
        return None if self.restarted or self._page == 1 else increase

    def _read(self, series: Series, unit: float) -> _Seen:
        uppers = tuple(sorted(series.buckets))
        buckets = array("d", map(series.buckets.__getitem__, uppers))
        return _Seen(self._page, series.count or 0, unit * (series.sum or 0), _in_seconds(uppers, unit), buckets)

    def _added(self, before: _Seen | None, now: _Seen) -> Tally:
        if before and (now.requests < before.requests or now.edges != before.edges):
            self.restarted |= before.page == self._page - 1  # otherwise it had expired, and has begun again
            before = None
        before = before or _Seen(0, 0, 0, now.edges, [0.0] * len(now.edges))
        added = Tally(now.requests - before.requests, max(now.seconds - before.seconds, 0))
        if added.count and now.edges:
            # Requests finish while a page is written, so its lines can disagree by a few.
            rises = (max(new - old, 0) for new, old in zip(now.buckets, before.buckets, strict=True))
            added.add_buckets(now.edges, accumulate(rises, max))
        return added


@lru_cache(maxsize=64)
def _in_seconds(edges: Edges, unit: float) -> Edges:
    """One tuple for all the series that share it. The rounding makes 350 ms equal to a target of 0.35 s."""
    return tuple(round(edge * unit, 12) for edge in edges)
