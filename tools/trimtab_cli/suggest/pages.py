"""Reads pods' own metrics pages through the API server, since their addresses cannot be reached from outside."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from trimtab.api.kinds import POD
from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab.messages.samples import Sample
from trimtab.metrics.pages.scraper import ACCEPT, PAGE_LIMIT
from trimtab.metrics.source import SourceError
from trimtab.runtime import clock
from trimtab_cli.suggest.discovery import Export, Place, best_export, places_of

_TIMEOUT = 5  # seconds


class PodPages:
    def __init__(self, kube: Kube, pods: Sequence[Pod], export: Export) -> None:
        self._kube, self.export = kube, export
        self._windows = [(pod, export.window_for(pod)) for pod in pods]

    async def start(self) -> None:
        """A rate takes two readings, and this is the first."""
        await self.samples()
        await asyncio.sleep(self._windows[0][1].recipe.least_window)

    async def samples(self) -> dict[str, Sample]:
        samples = {}
        for pod, window in self._windows:
            if page := await _fetch(self._kube, pod, self.export.place):
                with suppress(SourceError):
                    totals = window.blank()
                    totals.feed(page)
                    samples[pod.key.name] = window.sample(totals, clock.now(), time.monotonic())
        return samples


async def find_pages(kube: Kube, pods: Sequence[Pod]) -> PodPages | None:
    """Searches one pod, which is a ready one if there is any."""
    pod = next((pod for pod in pods if pod.ready_since), pods[0])
    places = places_of(pod)
    pages = await asyncio.gather(*(_fetch(kube, pod, place) for place in places))
    export = best_export(pod, dict(zip(places, pages, strict=True)))
    return PodPages(kube, pods, export) if export else None


async def _fetch(kube: Kube, pod: Pod, place: Place) -> bytes:
    """Empty if there is no page."""
    with suppress(UnavailableError):
        return await kube.proxied(f"{POD.path(*pod.key)}:{place.port}/proxy{place.path}", ACCEPT, PAGE_LIMIT, _TIMEOUT)
    return b""
