"""The latest grant of each of an SLA's pods, for its status.

Contention leaves out a pod that has changed since its proposal, as a resize makes it do. That is no news of the SLA, so
the pod's previous grant stands in for as long as a message would.
"""

import time

from trimtab.api.meta import Key
from trimtab.matching.managed_pod import Coverage
from trimtab.messages.nodescales import VOID_AFTER_PERIODS, Entry
from trimtab.runtime.node_scales_cache import NodeScalesCache


class LatestGrants:
    def __init__(self, grants: NodeScalesCache, period: float) -> None:
        self._grants, self._lasts = grants, VOID_AFTER_PERIODS * period
        self._seen: dict[Key, dict[str, tuple[float, Entry]]] = {}  # by SLA and pod UID: when, and what
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def of(self, sla: Key, coverage: Coverage) -> dict[str, Entry]:
        """By pod UID."""
        now, before = time.monotonic(), self._seen.get(sla, {})
        found = self._grants.entries_of(managed.pod for managed in coverage.managed_pods)
        seen = self._seen[sla] = {}
        for uid in (managed.pod.metadata.uid for managed in coverage.managed_pods):
            if uid in found and found[uid].sla == sla.name:
                seen[uid] = now, found[uid]
            elif uid in before and now - before[uid][0] <= self._lasts:
                seen[uid] = before[uid]
        self._count += len(seen) - len(before)
        return {uid: entry for uid, (_, entry) in seen.items()}

    def forget(self, sla: Key) -> None:
        self._count -= len(self._seen.pop(sla, {}))
