"""Samples scraped from each pod's own measuring sidecar."""

from datetime import UTC, datetime

import msgspec

from trimtab.messages.samples import Sample
from trimtab.metrics.pod_client import PodClient, Request
from trimtab.metrics.sidecar_format import PATH, SidecarReply
from trimtab.metrics.source import MalformedError

_REPLY_LIMIT = 64 * 1024
_DECODER = msgspec.json.Decoder(SidecarReply)


class _Body(bytearray):
    def feed(self, piece: bytes) -> None:
        self.extend(piece)


class Scraper:
    def __init__(self, client: PodClient | None = None) -> None:
        self._client = client or PodClient()
        self.close_unused = self._client.close_unused

    async def scrape(self, address: str, port: int, timeout: float) -> Sample:
        """Raises SourceError."""
        body = await self._client.get(Request(address, port, PATH, _REPLY_LIMIT), _Body, timeout)
        try:
            return _DECODER.decode(body).sample(datetime.now(UTC))
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise MalformedError(f"the reply to {PATH} is malformed: {error}") from error
