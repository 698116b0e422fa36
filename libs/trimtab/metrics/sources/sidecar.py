"""Each pod's own measuring sidecar."""

from trimtab.api.pod import Pod
from trimtab.api.pod_address import BadTargetError, address_of
from trimtab.messages.samples import Sample
from trimtab.metrics.sidecar import Scraper
from trimtab.metrics.source import SourceError
from trimtab.metrics.sources.protocol import Clients


class SidecarSource:
    def __init__(self, clients: Clients) -> None:
        self._scraper, self._timeout = Scraper(), clients.calls.patience

    async def sample(self, pod: Pod, port: int) -> Sample:
        try:
            address = address_of(pod, port)
        except BadTargetError as error:
            raise SourceError(str(error)) from error
        return await self._scraper.scrape(address, port, self._timeout)

    def forget_idle(self) -> None:
        self._scraper.close_unused()
