"""The latest grant of an SLA's container in each of its pods, for its status.

Contention leaves out a container that has changed since its proposal, as a resize makes it do. That is no news of the
SLA, so the previous grant stands in for as long as a message would.
"""

import time

from trimtab.api.meta import Key
from trimtab.api.pod import ContainerId
from trimtab.matching.managed_pod import Coverage
from trimtab.messages.nodescales import VOID_AFTER_PERIODS, Entry
from trimtab.runtime.grants_by_sla import GrantsBySla


class LatestGrants:
    def __init__(self, grants: GrantsBySla, period: float) -> None:
        self._grants, self._lasts = grants, VOID_AFTER_PERIODS * period
        self._seen: dict[Key, dict[ContainerId, tuple[float, Entry]]] = {}  # by SLA and container: when, and what
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def of(self, sla: Key, coverage: Coverage) -> dict[ContainerId, Entry]:
        now, before = time.monotonic(), self._seen.get(sla, {})
        found = {entry.id: entry for entry in self._grants.entries(sla)}
        seen = self._seen[sla] = {}
        for container in (managed.id for managed in coverage.managed_pods):
            if container in found:
                seen[container] = now, found[container]
            elif container in before and now - before[container][0] <= self._lasts:
                seen[container] = before[container]
        self._count += len(seen) - len(before)
        return {container: entry for container, (_, entry) in seen.items()}

    def forget(self, sla: Key) -> None:
        self._count -= len(self._seen.pop(sla, {}))
