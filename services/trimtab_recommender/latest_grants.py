"""The latest grant of each of an SLA's pods, for its status.

Contention leaves out a pod that has changed since its proposal, as a resize makes it do. That is no news of the SLA, so
the pod's previous grant stands in for as long as a message would.
"""

import time

from trimtab.api.meta import Key
from trimtab.messages.nodescales import VOID_AFTER_PERIODS, Entry
from trimtab.runtime.board import Board
from trimtab_recommender.member import Census


class LatestGrants:
    def __init__(self, grants: Board, period: float) -> None:
        self._grants, self._lasts = grants, VOID_AFTER_PERIODS * period
        self._seen: dict[Key, dict[str, tuple[float, Entry]]] = {}  # by SLA and pod UID: when, and what

    def of(self, sla: Key, census: Census) -> dict[str, Entry]:
        """By pod UID."""
        now, before = time.monotonic(), self._seen.get(sla, {})
        found = self._grants.entries_of(member.pod for member in census.members)
        seen = self._seen[sla] = {}
        for uid in (member.pod.metadata.uid for member in census.members):
            if uid in found and found[uid].sla == sla.name:
                seen[uid] = now, found[uid]
            elif uid in before and now - before[uid][0] <= self._lasts:
                seen[uid] = before[uid]
        return {uid: entry for uid, (_, entry) in seen.items()}

    def forget(self, sla: Key) -> None:
        self._seen.pop(sla, None)
