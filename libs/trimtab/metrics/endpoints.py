"""Samples that a pod serves itself. Its node's agent can fetch them with no more than an `Endpoint`."""

from trimtab.api.pod import Pod
from trimtab.api.pod_address import BadTargetError, address_of
from trimtab.messages.agents import Endpoint
from trimtab.messages.samples import Sample
from trimtab.metrics.sidecar import Scraper
from trimtab.metrics.source import SourceError

SIDECAR = "sidecar"


def endpoint_of(pod: Pod, source: str, port: int) -> Endpoint | None:
    """None if the source is not the pod's own, or the pod may not be dialled."""
    try:
        return Endpoint(source, address_of(pod, port), port) if source == SIDECAR else None
    except BadTargetError:
        return None


class EndpointScraper:
    def __init__(self) -> None:
        self._sidecars = Scraper()

    async def sample(self, endpoint: Endpoint, timeout: float) -> Sample:
        """Raises SourceError."""
        if endpoint.source != SIDECAR:
            raise SourceError(f"this release cannot scrape the source {endpoint.source}")
        return await self._sidecars.scrape(endpoint.address, endpoint.port, timeout)

    def forget_idle(self) -> None:
        self._sidecars.close_unused()
