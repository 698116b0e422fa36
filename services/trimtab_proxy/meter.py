"""Times requests, and serves the figures in the sidecar format."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web

from trimtab.metrics.sidecar_format import part_at
from trimtab.metrics.window import RollingWindow


@dataclass
class Verdict:
    failed: bool = True  # until the whole response has been passed on


class Meter:
    def __init__(self, window: RollingWindow) -> None:
        self._window, self._in_flight = window, 0

    @contextmanager
    def timing(self) -> Iterator[Verdict]:
        started, verdict = time.monotonic(), Verdict()
        self._in_flight += 1
        try:
            yield verdict
        finally:
            self._in_flight -= 1
            now = time.monotonic()
            self._window.record(now, now - started, failed=verdict.failed)

    def answer(self, path: str) -> web.Response | None:
        """The response for one of the metrics paths; None for any other."""
        if not path.startswith("/metric"):
            return None
        part = part_at(path, self._window.report(time.monotonic(), self._in_flight))
        return None if part is None else web.json_response(part)
