"""Samples scraped from each pod's own sidecar."""

import asyncio
from datetime import UTC, datetime

import aiohttp
import msgspec
from yarl import URL

from trimtab.messages.samples import Sample
from trimtab.metrics.sidecar_format import PATH, SidecarReply
from trimtab.metrics.source import SourceError, bounded_body

_REPLY_LIMIT = 64 * 1024


def scrape_session() -> aiohttp.ClientSession:
    # With no limit on connections, pods that hang cannot use up the pool.
    connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, auto_decompress=False, skip_auto_headers=["Accept-Encoding"])


async def scrape(session: aiohttp.ClientSession, address: str, port: int, timeout: float) -> Sample:
    try:
        url = URL.build(scheme="http", host=address, port=port, path=PATH)
        # A redirect would let a pod point us at any address.
        async with asyncio.timeout(timeout), session.get(url, allow_redirects=False) as response:
            if response.status != 200:
                raise SourceError(f"port {port} answered {response.status} for {PATH}")
            body = await bounded_body(response, _REPLY_LIMIT)
        return msgspec.json.decode(body, type=SidecarReply).sample(datetime.now(UTC))
    except TimeoutError as error:
        raise SourceError(f"port {port} did not answer within {timeout:g} s") from error
    except aiohttp.ClientError as error:
        raise SourceError(f"no HTTP server on port {port}") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise SourceError(f"the reply to {PATH} is malformed: {error}") from error
