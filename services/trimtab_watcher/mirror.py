"""Lists and watches one kind, and tells the bus how current it is."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Raw

from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.crd import INSTALL_COMMAND
from trimtab.api.kinds import CRD, Kind
from trimtab.api.meta import Identity, Key
from trimtab.api.reading import identity_of
from trimtab.kube.client import Kube, WatchEvent, ignoring
from trimtab.messages.reconcile import Availability, ReconcileEvent, Stub, Synced
from trimtab.runtime import clock
from trimtab.runtime.faults import UNTIL_CLEARED, Faults
from trimtab.runtime.jobs import all_of
from trimtab.runtime.problems import Problems
from trimtab_watcher.crd_guard import CrdGuard
from trimtab_watcher.ledger import Change, Ledger, deletion
from trimtab_watcher.plan import event_for, has_subject

FAULT_TOPIC = "read"
_WATCH_SECONDS = 10  # short, because its clean end is the only proof of being current: an event may be old
_RETRY_SECONDS = 3
_RELIST_SECONDS = 600  # a new list also repairs whatever else was written to our subjects


class _UnusableError(Exception):
    """The installed CRD would prune our fields, and a pruned `mode: Preview` reads as live."""


class Mirror:
    def __init__(
        self,
        kind: Kind[Any],
        namespaces: list[str],
        kube: Kube,
        ledger: Ledger,
        problems: Problems,
        faults: Faults,
        guard: CrdGuard | None = None,
    ) -> None:
        self._faults, self._guard = faults, guard
        self._kind, self._kube, self._ledger, self._problems = kind, kube, ledger, problems
        self._definition = next((definition for definition in DEFINITIONS if definition.kind is kind), None)
        self._proofs: dict[str, datetime | None] = dict.fromkeys(namespaces)
        self._generations: dict[Key, tuple[str, int]] = {}

    async def run(self) -> None:
        """Mirror until it is time to list again."""
        await self._ledger.load()
        await self._ledger.purge_deletions()
        deadline = time.monotonic() + _RELIST_SECONDS
        while time.monotonic() < deadline:
            self._proofs = dict.fromkeys(self._proofs)
            self._faults.clear_all(FAULT_TOPIC, self._kind)  # the list finds those that are left
            try:
                with ignoring(404):
                    with ignoring(410):  # our version has expired
                        await all_of(self._follow(namespace, deadline) for namespace in self._proofs)
                    return
                await self._ledger.delete(self._ledger.live_keys())
                problem = (
                    f"the CRD {self._definition.name} is missing; run: {INSTALL_COMMAND}" if self._definition else ""
                )
                await self._confirm(Synced(clock.now(), Availability.NOT_INSTALLED, problem))
            except _UnusableError as error:
                await self._until_replaced(str(error))
            await asyncio.sleep(_RETRY_SECONDS)  # also, the API server prunes by a replaced CRD for a moment longer

    async def ignore(self) -> None:
        await self._ledger.load()
        await self._ledger.delete(self._ledger.live_keys())
        while True:
            await self._confirm(Synced(clock.now(), Availability.NOT_INSTALLED))
            await asyncio.sleep(_WATCH_SECONDS)

    async def _follow(self, namespace: str, deadline: float) -> None:
        version = await self._list(namespace)
        while time.monotonic() < deadline:
            started, behind = time.monotonic(), False
            async with aclosing(self._kube.watch_in_batches(self._kind, namespace, version, _WATCH_SECONDS)) as batches:
                async for events, backed_up in batches:
                    version = await self._publish(events)
                    behind |= backed_up
            await self._check_definition()  # the server ends every watch of a CRD that has changed
            if not behind:
                ended_ago = max(time.monotonic() - started - _WATCH_SECONDS, 0)
                await self._prove(namespace, clock.now() - timedelta(seconds=ended_ago))
            await self._ledger.purge_deletions()
            await asyncio.sleep(started + 1 - time.monotonic())

    async def _list(self, namespace: str) -> str:
        started, version = clock.now(), ""
        gone = {key for key in self._ledger.live_keys() if len(self._proofs) == 1 or self._owns(namespace, key)}
        async for items, version in self._kube.pages(self._kind, namespace):  # noqa: B007
            await self._check_definition()
            changes: list[Change] = []
            for item in items:
                identity = identity_of(item)
                self._note_generation(identity)
                gone.discard(identity.key)
                changes += self._changes_for(identity, item)
            await self._ledger.write(changes)
        await self._ledger.delete(gone)
        await self._prove(namespace, started)
        return version

    async def _publish(self, events: Sequence[WatchEvent]) -> str:
        """Returns the version that they lead to."""
        changes: list[Change] = []
        edited = False
        for event in events:
            identity = identity_of(event.object)
            if event.type == "DELETED":
                self._generations.pop(identity.key, None)
                self._faults.clear(FAULT_TOPIC, self._kind, identity.key)
                if has_subject(identity.key):
                    changes.append((identity.key, deletion()))
            elif event.type != "BOOKMARK":
                edited |= self._note_generation(identity)
                changes += self._changes_for(identity, event.object)
        if edited:  # a watch outlives a change of its CRD by a second, in which a pruned spec could get through
            await self._check_definition()
        await self._ledger.write(changes)
        return identity.resource_version

    def _changes_for(self, identity: Identity, raw: Raw) -> list[Change]:
        """One, or none if not even a stub can be published."""
        self._faults.clear(FAULT_TOPIC, self._kind, identity.key)
        if not has_subject(identity.key):
            self._note_fault(identity, "its name is too long, so it is ignored")
            return []
        ignored: list[str] = []
        try:
            event = event_for(self._kind, raw, ignored.append)
        except Exception as error:
            self._note_fault(identity, error)
            event = ReconcileEvent(stub=Stub("it cannot be read", identity.uid, identity.generation))
        if fault := event.stub.problem if event.stub else "; ".join(ignored):
            self._note_fault(identity, fault)
        return [(identity.key, event)]

    def _note_fault(self, identity: Identity, cause: str | Exception) -> None:
        self._faults.note(FAULT_TOPIC, self._kind, identity, cause, UNTIL_CLEARED)

    def _owns(self, namespace: str, key: Key) -> bool:
        """The first namespace also clears away those that are no longer managed."""
        return key.namespace == namespace or (key.namespace not in self._proofs and namespace == min(self._proofs))

    def _note_generation(self, identity: Identity) -> bool:
        """Whether it is a new spec, of a kind that another project's CRD would prune."""
        if not (self._definition and self._definition.adds_to_spec and self._definition.status_subresource):
            return False
        known = self._generations.get(identity.key)
        self._generations[identity.key] = identity.uid, identity.generation
        return self._generations[identity.key] != known

    async def _check_definition(self) -> None:
        if complaint := await self._complaint():
            raise _UnusableError(complaint)

    async def _until_replaced(self, complaint: str) -> None:
        with ignoring(404):
            while complaint:
                await self._confirm(Synced(clock.now(), Availability.UNUSABLE, complaint))
                await asyncio.sleep(_RETRY_SECONDS)
                complaint = await self._complaint()

    async def _complaint(self) -> str:
        if self._definition is None:
            return ""
        installed = await self._kube.request("GET", CRD.path(name=self._definition.name))
        unpaused = self._guard.unpaused if self._guard else ""
        return self._definition.complaint(msgspec.json.decode(installed)) or unpaused

    async def _prove(self, namespace: str, at: datetime) -> None:
        self._proofs[namespace] = at
        if len(times := list(filter(None, self._proofs.values()))) == len(self._proofs):
            await self._confirm(Synced(min(times), Availability.CURRENT))

    async def _confirm(self, synced: Synced) -> None:
        await self._ledger.confirm(synced)
        self._problems.note(self._kind.token, synced.problem)
