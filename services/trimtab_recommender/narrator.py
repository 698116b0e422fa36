"""Tells the journal what the recommender wants, and what it has taken back."""

from collections.abc import Sequence

from trimtab.api.kinds import POD
from trimtab.capacity.size_story import outcome_of, verdict_on, verdict_on_rollback
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import WANT
from trimtab.messages.nodescales import Binding, Entry
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.rollbacks import ROLLBACKS
from trimtab.runtime.service import Service

_JITTER = 0.1  # of a size, which is not news


class Narrator:
    def __init__(self, service: Service, grants: NodeScalesCache) -> None:
        self._journal, self._pods, self._grants = service.journal, service.cache[POD], grants
        self._faults = service.faults
        ROLLBACKS.labels("size")  # from zero, so that the first one is an increase

    def tell_of_wants(self, node: str, entries: Sequence[Entry]) -> None:
        """Contention speaks for a container that is short, until it no longer is."""
        grants = self._grants.get(node)
        short = {entry.id for entry in grants.entries if entry.shortfall} if grants else ()
        for entry in entries:
            about = Reference(POD.name, entry.namespace, entry.pod)
            waits = entry.binding == Binding.RESIZING and entry.capped == entry.requested
            # Only a size that is applied has a dead band to keep it still.
            tolerance = _JITTER if entry.preview or entry.capped != entry.applied else 0
            if entry.id in short:
                self._journal.lapse(about, WANT, entry.part)
            elif waits or self._journal.has_said(about, WANT, entry.binding, outcome_of(entry), tolerance, entry.part):
                continue
            elif pod := self._pods.get(entry.key):
                with self._faults.guard(POD, pod):
                    self._journal.stance(verdict_on(pod, entry, WANT), tolerance=tolerance)

    def tell_of_rollback(self, entry: Entry) -> None:
        ROLLBACKS.labels("size").inc()
        if entry.rollback and (pod := self._pods.get(entry.key)):
            self._journal.action(verdict_on_rollback(pod, entry, entry.rollback))
