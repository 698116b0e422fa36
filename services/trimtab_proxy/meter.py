"""Times requests, and gives the figures in the sidecar format."""

import time
from urllib.parse import unquote

import msgspec

from trimtab.metrics.sidecar_format import part_at
from trimtab.metrics.window import RollingWindow
from trimtab_proxy.exchanges import Ending, Exchange, Exchanges, route_of
from trimtab_proxy.heads import Request


class Timer:
    """One request's."""

    def __init__(self, exchange: Exchange, exchanges: Exchanges, window: RollingWindow) -> None:
        self._exchange, self._exchanges, self._window = exchange, exchanges, window
        self._paused_at: float | None = None
        self._is_stopped = False

    def leave_out(self) -> None:
        """It lasts as long as its user stays, which says nothing about latency."""
        self._exchange.is_stream = True

    def pause(self) -> None:
        """The request is over, although how it ended is not known yet."""
        self._paused_at = time.monotonic()

    def stop(self, ending: Ending) -> None:
        """Only the first call counts."""
        if self._is_stopped:
            return
        self._is_stopped, self._exchange.ending = True, ending
        now = time.monotonic()
        ended = self._paused_at or now
        if self._exchanges.end(self._exchange, ended):
            self._window.record(now, ended - self._exchange.started, failed=ending is not Ending.ANSWERED)


class Meter:
    def __init__(self, window: RollingWindow) -> None:
        self._window, self._exchanges = window, Exchanges()

    def start(self, request: Request) -> Timer:
        path, _, query = request.line.target.partition("?")
        names = (pair.partition("=")[0] for pair in query.split("&") if pair)
        route = route_of(request.line.method, unquote(path), names)
        is_probe = request.fields["user-agent"].startswith("kube-probe/")
        timer = Timer(self._exchanges.begin(route, time.monotonic(), is_probe=is_probe), self._exchanges, self._window)
        if request.fields["upgrade"] == "websocket":
            timer.leave_out()
        return timer

    def figures_at(self, target: str) -> bytes | None:
        """The JSON for one of the sidecar's own paths; None for any other."""
        if not target.startswith("/metric"):
            return None
        now = time.monotonic()
        part = part_at(target, self._window.report(now, self._exchanges.in_flight(now)))
        return None if part is None else msgspec.json.encode(part)
