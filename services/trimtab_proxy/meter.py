"""Times requests, and serves the figures in the sidecar format."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from trimtab.metrics.sidecar_format import part_at
from trimtab.metrics.window import RollingWindow
from trimtab_proxy.exchanges import Ending, Exchange, Exchanges, route_of


class Meter:
    def __init__(self, window: RollingWindow) -> None:
        self._window, self._exchanges = window, Exchanges()

    @contextmanager
    def timing(self, request: web.BaseRequest) -> Iterator[Exchange]:
        route = route_of(request.method, request.path, request.query)
        is_probe = request.headers.get("User-Agent", "").startswith("kube-probe/")
        exchange = self._exchanges.begin(route, time.monotonic(), is_probe=is_probe)
        try:
            yield exchange
        finally:
            now = time.monotonic()
            if self._exchanges.end(exchange, now):
                self._window.record(now, now - exchange.started, failed=exchange.ending is not Ending.ANSWERED)

    def answer(self, path: str) -> web.Response | None:
        """The response for one of the metrics paths; None for any other."""
        if not path.startswith("/metric"):
            return None
        now = time.monotonic()
        part = part_at(path, self._window.report(now, self._exchanges.in_flight(now)))
        return None if part is None else web.json_response(part)
