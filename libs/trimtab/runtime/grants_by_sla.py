"""The grants, which arrive by node, regrouped by the SLA that governs each container."""

import math
import time
from collections import defaultdict
from typing import NamedTuple

from trimtab.api.meta import Key
from trimtab.messages.nodescales import Entry, NodeScales
from trimtab.runtime import clock
from trimtab.runtime.node_scales_cache import NodeScalesCache

_SWEEP_SECONDS = 60  # between two searches for nodes that are gone; their entries only take memory meanwhile


class _Share(NamedTuple):
    """One SLA's entries in one node's message."""

    scales: NodeScales
    entries: list[Entry]


class GrantsBySla:
    """A message is regrouped once, and only when somebody asks. Void messages are left out."""

    def __init__(self, grants: NodeScalesCache) -> None:
        self._grants = grants
        self._shares: dict[Key, dict[str, _Share]] = {}  # by SLA and node
        self._slas_on: dict[str, list[Key]] = {}
        self._changed = set(grants.nodes())
        self._swept_at = -math.inf
        grants.on_change(self._changed.add)

    def entries(self, sla: Key) -> list[Entry]:
        return [entry for share in self._current(sla) for entry in share.entries]

    def placed(self, sla: Key) -> list[tuple[str, Entry]]:
        """Each entry with its node."""
        return [(share.scales.node, entry) for share in self._current(sla) for entry in share.entries]

    def _current(self, sla: Key) -> list[_Share]:
        if time.monotonic() - self._swept_at >= _SWEEP_SECONDS:
            self._changed.update(self._slas_on.keys() - self._grants.nodes())
            self._swept_at = time.monotonic()
        while self._changed:
            self._regroup(self._changed.pop())
        now = clock.now()
        # In the order of the nodes' names, so that a report which names one pod keeps naming the same.
        return [share for _, share in sorted(self._shares.get(sla, {}).items()) if not share.scales.is_void(now)]

    def _regroup(self, node: str) -> None:
        for sla in self._slas_on.pop(node, ()):
            del self._shares[sla][node]
            if not self._shares[sla]:
                del self._shares[sla]
        if (scales := self._grants.get(node)) is None:
            return
        by_name: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in scales.entries:
            by_name[entry.namespace, entry.sla].append(entry)
        self._slas_on[node] = [Key(*name) for name in by_name]
        for sla in self._slas_on[node]:
            self._shares.setdefault(sla, {})[node] = _Share(scales, by_name[sla])
