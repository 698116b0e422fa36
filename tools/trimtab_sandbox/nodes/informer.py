"""A kind's objects, straight from the API server. A kubelet does not depend on trimtab's bus."""

import asyncio
from contextlib import suppress
from typing import Generic

import msgspec

from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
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
        while True:
            with suppress(UnavailableError):
                version = await self._list()
                while True:
                    async for event in self._kube.watch(self._kind, "", version, 240):
                        if event.type != "BOOKMARK" and (item := self._decode(event.object)):
                            version = item.metadata.resource_version
                            self.put(item.key, None) if event.type == "DELETED" else self.advance(item)
                    await asyncio.sleep(0.1)
            await asyncio.sleep(0.5)

    async def _list(self) -> str:
        gone, version = set[Key](self.keys()), ""
        async for items, version in self._kube.pages(self._kind):  # noqa: B007
            for item in filter(None, map(self._decode, items)):
                gone.discard(item.key)
                self.advance(item)
        for key in gone:
            self.put(key, None)
        self.listed.set()
        return version

    def _decode(self, raw: msgspec.Raw) -> T | None:
        try:
            return msgspec.json.decode(raw, type=self._kind.type)
        except msgspec.ValidationError as error:
            log.warning("skipped an object", kind=self._kind.name, cause=str(error))
            return None
