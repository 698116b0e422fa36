"""Keeps one object's fault its own, and remembers it so that the object can be named.

Code that works through many objects does each under `faults.guard`. A fault is logged once. While it lasts it is in
the replica's notices, from which `trimtab status` lists it and the aggregator writes an Event on the object.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import Counter

from trimtab.api.kinds import Kind
from trimtab.api.meta import Identity, Key, Object, ObjectMeta
from trimtab.api.names import NAME_LIMIT
from trimtab.api.reading import UnreadableError
from trimtab.errors import InputError
from trimtab.messages.notices import Fault
from trimtab.runtime.problems import Problems
from trimtab.runtime.telemetry import log

UNTIL_CLEARED = math.inf
_LASTS = 15.0  # seconds, which outlasts a controller's longest wait before it tries again
_CAUSE_LIMIT = 300
_FAULTS = Counter("trimtab_faults_total", "Objects that could not be read, measured or decided.", ["kind"])


class Faults:
    def __init__(self) -> None:
        self._open: dict[tuple[str, Kind[Any], Key], tuple[Fault, float]] = {}  # by topic, with the time that it lapses
        self._said = Problems()

    def note(
        self, topic: str, kind: Kind[Any], about: Identity | ObjectMeta, cause: str | Exception, lasts: float = _LASTS
    ) -> Fault:
        """Noting it again only prolongs it, so that a cause with a figure in it is not news each time."""
        place, now = (topic, kind, Key(about.namespace, about.name)), time.monotonic()
        fault, lapses_at = self._open.get(place, (None, 0))
        if fault is None or fault.uid != about.uid or lapses_at < now:
            fault = Fault(kind.name, about.namespace, about.name[:NAME_LIMIT], about.uid, _told(cause)[:_CAUSE_LIMIT])
            self._log(fault, cause)
        self._open[place] = fault, now + lasts
        return fault

    def clear(self, topic: str, kind: Kind[Any], key: Key) -> None:
        self._open.pop((topic, kind, key), None)

    def clear_all(self, topic: str, kind: Kind[Any]) -> None:
        self._open = {place: each for place, each in self._open.items() if place[:2] != (topic, kind)}

    @contextmanager
    def guard(self, kind: Kind[Any], item: Object) -> Iterator[None]:
        """Whatever the block raises is this object's fault, and goes no further."""
        try:
            yield
        except Exception as error:
            self.blame(kind, item, error)

    def blame(self, kind: Kind[Any], item: Object, error: Exception) -> None:
        self.note("decide", kind, item.metadata, error)

    def current(self) -> list[Fault]:
        """The oldest first."""
        now = time.monotonic()
        self._open = {place: each for place, each in self._open.items() if each[1] >= now}
        return list(dict.fromkeys(fault for fault, _ in self._open.values()))

    def _log(self, fault: Fault, cause: str | Exception) -> None:
        if not self._said.is_new(fault):
            return
        _FAULTS.labels(fault.kind).inc()
        fields = {"kind": fault.kind, "object": str(fault.key), "cause": fault.cause}
        if isinstance(cause, str | InputError | UnreadableError):
            log.warning("object at fault", **fields)
        else:
            log.error("object at fault", exc_info=cause, **fields)


def _told(cause: str | Exception) -> str:
    if isinstance(cause, str | InputError | UnreadableError):
        return str(cause)
    return f"trimtab failed on it with {type(cause).__name__}: {cause}"
