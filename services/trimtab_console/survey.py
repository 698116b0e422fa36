"""Looks at every workload once a period, so that no request has to, and keeps the history."""

import asyncio
from collections.abc import Hashable

from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import SLA
from trimtab.runtime import clock
from trimtab.runtime.cache import Cache
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab_console.history import Figures, History
from trimtab_console.views.autoscalers import Count, counts
from trimtab_console.views.overview import Standing, standings

LONGEST_INTERVAL = 5.0  # seconds


class Survey:
    def __init__(self, cache: Cache, grants: NodeScalesCache) -> None:
        self._cache, self._grants = cache, grants
        self.by_sla = GrantsBySla(grants)
        self.standings: list[Standing] = []
        self.counts: list[Count] = []
        self.history = History()

    async def run(self) -> None:
        while True:
            if self._cache.caught_up:  # half a cache would wipe the history of the other half
                self._look()
            messages = filter(None, map(self._grants.get, self._grants.nodes()))
            period = min((scales.period for scales in messages), default=1)
            await asyncio.sleep(min(max(period, 1), LONGEST_INTERVAL))

    def _look(self) -> None:
        self.standings, self.counts = standings(self._cache, self.by_sla.entries), counts(self._cache)
        if self._cache.stale_reason((SLA, IHPA)):
            return
        figures: dict[Hashable, Figures] = {(SLA, each.key): _figures(each) for each in self.standings}
        for each in self.counts:
            figures[IHPA, each.key] = Figures(replicas=each.replicas, desired_replicas=each.desired_replicas)
        self.history.record(clock.now().timestamp(), figures)


def _figures(of: Standing) -> Figures:
    if not of.pods:  # a gap, since no grant can as well mean that nobody is granting
        return Figures()
    return Figures(of.observed, of.rate, of.cores, of.wanted_cores, of.template_cores, of.pods, of.desired_replicas)
