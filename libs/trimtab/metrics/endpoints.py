"""Samples that a pod serves itself. Its node's agent can fetch them with no more than an `Endpoint`."""

from trimtab.api.pod import Pod
from trimtab.api.pod_address import address_of
from trimtab.api.scrape import Scrape
from trimtab.messages.agents import Endpoint, Page
from trimtab.messages.samples import Sample
from trimtab.metrics.pages.scraper import PageScraper
from trimtab.metrics.pod_client import PodClient
from trimtab.metrics.sidecar import Scraper
from trimtab.metrics.source import SourceError

SIDECAR, SCRAPE = "sidecar", "scrape"

_MOST_PROBE_PATHS, _LONGEST_PROBE_PATH = 8, 100


def endpoint_of(pod: Pod, source: str, port: int, page: Page | None = None) -> Endpoint | None:
    """None if the source is not the pod's own. Raises BadTargetError if the pod may not be dialled."""
    return Endpoint(source, address_of(pod, port), port, page) if page or source == SIDECAR else None


def page_of(pod: Pod, scrape: Scrape, target: float, percentile: float) -> Page:
    probes = [probe for container in pod.all_containers for probe in container.probes if probe.http_get]
    paths = {probe.http_get.path.partition("?")[0][:_LONGEST_PROBE_PATH] for probe in probes if probe.http_get}
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    return Page(
        scrape=scrape,
        life=f"{pod.metadata.uid}/{sum(status.restart_count for status in statuses)}",
        target=target,
        percentile=percentile,
        probe_paths=tuple(sorted(paths)[:_MOST_PROBE_PATHS]),
        probe_rate=sum(1 / max(probe.period_seconds, 1) for probe in probes),
    )


class EndpointScraper:
    def __init__(self) -> None:
        self._client = PodClient()
        self._sidecars, self._pages = Scraper(self._client), PageScraper(self._client)

    async def sample(self, endpoint: Endpoint, timeout: float) -> Sample:
        """Raises SourceError."""
        if endpoint.page:
            return await self._pages.sample(endpoint, endpoint.page, timeout)
        if endpoint.source != SIDECAR:
            raise SourceError(f"this release cannot scrape the source {endpoint.source}")
        return await self._sidecars.scrape(endpoint.address, endpoint.port, timeout)

    def forget_idle(self) -> None:
        """Called once a period."""
        self._pages.forget_idle()
        self._client.close_unused()
