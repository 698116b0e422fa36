"""Fetches pods' pages, and keeps each one's window from one period to the next."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from trimtab.messages.agents import Endpoint, Page
from trimtab.messages.samples import Sample
from trimtab.metrics.pages.window import PageWindow
from trimtab.metrics.pod_client import PodClient, Request
from trimtab.metrics.source import OversizeError

PAGE_LIMIT = 16 * 2**20
ACCEPT = "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1"
_HEADERS = f"Accept: {ACCEPT}\r\nAccept-Encoding: gzip\r\nUser-Agent: trimtab\r\n"
_KEPT_PERIODS = 6
_REST_PERIODS = 12  # after a page that is too large, since each try takes time from the other pods


@dataclass
class _Followed:
    window: PageWindow
    asked_in: int = 0  # the period
    rests_until: int = 0
    refusal: str = ""


class PageScraper:
    def __init__(self, client: PodClient) -> None:
        self._client, self._period = client, 0
        self._followed: dict[Endpoint, _Followed] = {}

    async def sample(self, endpoint: Endpoint, page: Page, timeout: float) -> Sample:
        """Raises SourceError."""
        followed = self._followed.get(endpoint) or self._followed.setdefault(endpoint, _Followed(PageWindow(page)))
        followed.asked_in, window = self._period, followed.window
        if self._period < followed.rests_until:
            raise OversizeError(followed.refusal)
        request = Request(endpoint.address, endpoint.port, window.recipe.path, PAGE_LIMIT, _HEADERS)
        try:
            totals = await self._client.get(request, window.blank, timeout)
        except OversizeError as error:
            followed.rests_until, followed.refusal = self._period + _REST_PERIODS, str(error)
            raise
        return window.sample(totals, datetime.now(UTC), time.monotonic())

    def forget_idle(self) -> None:
        """Called once a period."""
        self._period += 1
        oldest = self._period - _KEPT_PERIODS
        self._followed = {key: each for key, each in self._followed.items() if each.asked_in >= oldest}
