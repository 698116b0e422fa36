"""Pauses the cluster when another project's CRD takes the place of one of ours.

Any write under that CRD erases our fields from the object, and an SLA that has lost `mode: Preview` is live. Putting
the CRD right does not bring them back, so only a person can say when it is safe to go on.

Every replica watches each such CRD, with no lease and no bus, so a swap is seen however short it is, and while NATS is
away. The pause is an ordinary ClusterPause, so it outlasts us, and `trimtab resume --all` lifts it.
"""

import asyncio
from contextlib import aclosing
from dataclasses import replace

import msgspec
from msgspec import Raw

from trimtab.api.crd import Definition
from trimtab.api.kinds import CRD
from trimtab.api.meta import Key
from trimtab.api.pause import CLUSTER_PAUSE
from trimtab.api.reading import identity_of
from trimtab.errors import UnavailableError
from trimtab.kube.client import ignoring
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log

_WATCH_SECONDS = 60
_RETRY_SECONDS = 2


class CrdGuard:
    def __init__(self, definition: Definition, pause_name: str, service: Service) -> None:
        self._definition, self._pause_key, self._service = definition, Key("", pause_name), service
        self._kind = replace(CRD, field_selector=f"metadata.name={definition.name}")
        self._version = ""
        self._foreign = False
        self.unpaused = ""  # why a pause that is due could not be written

    async def run(self) -> None:
        while True:
            try:
                if not self._version:
                    await self._list()
                if self._foreign or self.unpaused:  # to resume is of no use while the CRD still erases
                    await self._pause()
                await self._watch()
            except UnavailableError as error:
                self._service.unavailable(error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _list(self) -> None:
        async for items, version in self._service.kube.pages(self._kind):
            self._version, self._foreign = version, any(map(self._is_foreign, items))

    async def _watch(self) -> None:
        """Returns when the watch ends, or at the first sight of a foreign CRD."""
        seconds = _RETRY_SECONDS if self._foreign else _WATCH_SECONDS
        with ignoring(410):
            async with aclosing(self._service.kube.watch(self._kind, "", self._version, seconds)) as events:
                async for event in events:
                    self._version = identity_of(event.object).resource_version
                    if event.type != "BOOKMARK":
                        self._foreign = event.type != "DELETED" and self._is_foreign(event.object)
                    if self._foreign:
                        return
            await asyncio.sleep(0.2)  # a server that is stopping ends each watch at once
            return
        self._version = ""  # it has expired

    def _is_foreign(self, installed: Raw) -> bool:
        return self._definition.is_foreign(msgspec.json.decode(installed))

    async def _pause(self) -> None:
        kube, name, key = self._service.kube, self._definition.name, self._pause_key
        reason = (
            f"another project's CRD replaced {name} and may have erased fields. "
            "Restore ours, apply your manifests again, and run: trimtab resume --all"
        )
        try:
            if await kube.get(CLUSTER_PAUSE, key) is None:
                await kube.apply(CLUSTER_PAUSE, key, {"spec": {"reason": reason}})
                log.warning("paused the cluster", reason=reason)
        except UnavailableError as error:
            self.unpaused = f"another project's CRD replaced {name}, and the cluster cannot be paused: {error}"
            raise
        self.unpaused = ""
