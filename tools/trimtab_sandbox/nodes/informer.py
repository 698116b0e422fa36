"""A kind's objects, straight from the API server. A kubelet does not depend on trimtab's bus."""

import asyncio
from typing import Generic

from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key
from trimtab.api.reading import UnreadableError, read
from trimtab.kube.client import Kube
from trimtab.kube.listwatch import Listing, Seen, changes
from trimtab.runtime.store import Store
from trimtab.runtime.telemetry import log


class Informer(Store[T], Generic[T]):
    def __init__(self, kube: Kube, kind: Kind[T]) -> None:
        super().__init__()
        self._kube, self._kind = kube, kind
        self.listed = asyncio.Event()

    def advance(self, item: T) -> None:
        """Keep the newer of two versions, since the reply to our own write overtakes the watch."""
        old = self.get(item.key)
        if old is None or int(old.metadata.resource_version) < int(item.metadata.resource_version):
            self.put(item.key, item)

    async def run(self) -> None:
        async for change in changes(self._kube, self._kind, "", on_outage=lambda _: None):
            if isinstance(change, Listing):
                gone = set[Key](self.keys()) - {seen.identity.key for seen in change.items}
                for seen in (*change.items, *map(Seen.gone, gone)):
                    self._note(seen)
                self.listed.set()
            else:
                self._note(change)

    def _note(self, seen: Seen) -> None:
        if seen.deleted:
            self.put(seen.identity.key, None)
            return
        try:
            self.advance(read(self._kind, seen.raw))
        except UnreadableError as error:
            log.warning("skipped an object", kind=self._kind.name, cause=str(error))
