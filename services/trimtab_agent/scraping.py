"""Scrapes the pods of this node for each report. What fails here, the collector tries itself, and names if it must."""

import asyncio
from collections import Counter
from collections.abc import Mapping

from trimtab.messages.agents import Endpoint
from trimtab.messages.samples import Sample
from trimtab.metrics.endpoints import EndpointScraper
from trimtab.metrics.source import checked
from trimtab.runtime.telemetry import log

_TRIES, _THEN_EVERY = 3, 12  # periods; so that a slow page is not fetched by both of us for long


class Scraping:
    def __init__(self) -> None:
        self._scraper = EndpointScraper()
        self._failed_periods: Counter[Endpoint] = Counter()

    async def samples(self, endpoints: Mapping[str, Endpoint], timeout: float) -> dict[str, Sample]:
        """By container ID, of those that answer in time."""
        self._failed_periods = Counter({each: self._failed_periods[each] for each in endpoints.values()})
        distinct = list(self._failed_periods)
        answers = await asyncio.gather(*(self._sample(each, timeout) for each in distinct))
        self._scraper.forget_idle()
        found = dict(zip(distinct, answers, strict=True))
        return {id_: sample for id_, each in endpoints.items() if (sample := found[each])}

    async def _sample(self, endpoint: Endpoint, timeout: float) -> Sample | None:
        failed = self._failed_periods[endpoint]
        self._failed_periods[endpoint] += 1
        if failed % _THEN_EVERY >= _TRIES:
            return None
        try:
            sample = checked(await self._scraper.sample(endpoint, timeout))
        except Exception as error:  # whatever one pod serves, the others are reported
            if failed == _TRIES - 1:
                log.info("left to the collector", address=endpoint.address, port=endpoint.port, cause=str(error)[:300])
            return None
        self._failed_periods[endpoint] = 0
        return sample
