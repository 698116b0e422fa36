"""Serves the admission webhook, with a certificate that follows its files. It needs neither the bus nor the cache."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from aiohttp import web

from trimtab.api.nesting import cut_deep_values
from trimtab.runtime import clock
from trimtab.runtime.health import serving
from trimtab.runtime.telemetry import log
from trimtab_horizontal.gate.admission import Review, answer

PATH = "/mutate-v1-pod"
_BODY_LIMIT = 8 * 1024 * 1024  # a review holds the pod twice
_LOOK_EVERY = 2  # seconds


class Certificate:
    """While the files are absent or broken, the last good pair serves. With none, the API server goes on without us."""

    def __init__(self, folder: Path) -> None:
        self._files = folder / "tls.crt", folder / "tls.key"
        self._seen: object = None
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)

    def refresh(self) -> None:
        seen = [path.is_file() and (path.stat().st_ino, path.stat().st_mtime_ns) for path in self._files]
        if seen != self._seen:
            self._seen = seen
            # A trial first, since a pair that does not match would spoil the context that serves.
            for context in (ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), self.context):
                context.load_cert_chain(*self._files)
            log.info("loaded the webhook's certificate")

    async def follow(self) -> None:
        while True:
            try:
                self.refresh()
            except OSError as error:
                log.warning("cannot load the webhook's certificate", file=str(self._files[0]), cause=str(error))
            await asyncio.sleep(_LOOK_EVERY)


@asynccontextmanager
async def serving_webhook(host: str, port: int, folder: Path) -> AsyncIterator[int]:
    async def mutate(request: web.Request) -> web.Response:
        try:
            review = msgspec.json.decode(cut_deep_values(await request.read()), type=Review)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return web.Response(status=400, text=f"not an AdmissionReview of a pod: {error}\n")
        return web.Response(body=msgspec.json.encode(answer(review, clock.now())), content_type="application/json")

    app, certificate = web.Application(client_max_size=_BODY_LIMIT), Certificate(folder)
    app.router.add_post(PATH, mutate)
    following = asyncio.create_task(certificate.follow())
    try:
        async with serving(app, host, port, certificate.context) as bound:
            yield bound
    finally:
        following.cancel()
