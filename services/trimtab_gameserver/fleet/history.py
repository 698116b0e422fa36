"""A set's revisions, stored as ControllerRevisions. They hold templates, so they are read by name and never cached."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec

from trimtab.api.decoding import convert
from trimtab.api.game import keys
from trimtab.api.game.kinds import CONTROLLER_REVISION, WHOLE_SET
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Key, Object
from trimtab.errors import InputError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab.runtime import clock
from trimtab_gameserver.actions import owned_by
from trimtab_gameserver.fleet.fleet import Fleet, Server, Stall
from trimtab_gameserver.fleet.revision import TEMPLATE, Content, Revision
from trimtab_gameserver.fleet.validation import wanted_revision
from trimtab_gameserver.sdk.sidecar import Sidecars
from trimtab_gameserver.server.birth import pod_manifest
from trimtab_gameserver.server.surroundings import Surroundings

_UNUSED_KEPT = 10
_RETRY_SECONDS = 30  # an admission policy that refused a template may have changed


class _Stored(Object, frozen=True):
    data: Any = None
    revision: int = 0


_KIND = Kind(CONTROLLER_REVISION.name, CONTROLLER_REVISION.api_version, CONTROLLER_REVISION.plural, _Stored)


class History:
    def __init__(self, kube: Kube, uid: str, sidecars: Sidecars | None) -> None:
        self.uid, self._kube, self._sidecars = uid, kube, sidecars
        self.revisions: dict[str, Revision] = {}
        self._stored: dict[str, _Stored] = {}
        self._loaded = False
        self._verdict: tuple[int, float, Revision | Stall] | None = None

    async def wanted(self, owner: GameServerSet) -> Revision | Stall:
        """The revision that the spec asks for, once it is stored; or why there can be none."""
        if not self._loaded:
            await self._load(owner)
        if self._verdict and self._verdict[0] == owner.metadata.generation and time.monotonic() < self._verdict[1]:
            return self._verdict[2]
        wanted = wanted_revision(owner)
        if isinstance(wanted, Revision):
            wanted = (
                self.revisions.get(wanted.name)
                or await self._refusal(owner, wanted)
                or await self._store(owner, wanted)
            )
        good_for = _RETRY_SECONDS if isinstance(wanted, Stall) else float("inf")
        self._verdict = owner.metadata.generation, time.monotonic() + good_for, wanted
        return wanted

    async def prune(self, in_use: Collection[str]) -> None:
        unused = sorted((each for name, each in self._stored.items() if name not in in_use), key=lambda s: -s.revision)
        for stored in unused[_UNUSED_KEPT:]:
            with ignoring(409):
                await self._kube.delete(_KIND, stored)
            del self._stored[stored.key.name], self.revisions[stored.key.name]

    async def _load(self, owner: GameServerSet) -> None:
        for stored in await self._kube.list(_KIND, owner.key.namespace, f"{keys.OWNER}={owner.key.name}"):
            with suppress(InputError):  # then it is Kruise's, or someone else's
                revision = Revision.of(owner.key.name, convert(stored.data, Content))
                controller = stored.metadata.controller
                if revision.name != stored.key.name or (controller and controller.uid != self.uid):
                    continue
                if controller is None:  # left by a set that was deleted with --cascade=orphan
                    adoption = {"metadata": {"ownerReferences": owned_by(WHOLE_SET, owner)}}
                    stored = await self._kube.patch(_KIND, stored.key, adoption)
                self.revisions[revision.name], self._stored[revision.name] = revision, stored
        self._loaded = True

    async def _refusal(self, owner: GameServerSet, revision: Revision) -> Stall | None:
        """Try a pod without creating it, so that no running server is given up for one that cannot be made."""
        trial = Server(Fleet(owner, {}, revision), 0)
        try:
            pod = pod_manifest(trial, revision, Surroundings(clock.now(), sidecars=self._sidecars))
        except InputError as error:
            return Stall("InvalidSpec", str(error))
        pod["metadata"]["name"] = trial.key.name
        try:
            manifest = {"apiVersion": POD.api_version, "kind": POD.name, **pod}
            await self._kube.request("POST", POD.path(owner.key.namespace), manifest, query={"dryRun": "All"})
        except ApiError as error:
            if error.code in (400, 422) or (error.code == 403 and "violates PodSecurity" in error.message):
                return Stall("InvalidSpec", f"{TEMPLATE}: {error.message}")
        return None

    async def _store(self, owner: GameServerSet, revision: Revision) -> Revision:
        about = {
            "name": revision.name,
            "labels": {keys.OWNER: owner.key.name},
            "ownerReferences": owned_by(WHOLE_SET, owner),
        }
        number = 1 + max((each.revision for each in self._stored.values()), default=0)
        found = await self._kube.get(_KIND, Key(owner.key.namespace, revision.name))
        if found and ((controller := found.metadata.controller) is None or controller.uid != self.uid):
            await self._kube.delete(_KIND, found)  # of an earlier set with this name
            found = None
        body = {"metadata": about, "data": msgspec.to_builtins(revision.content), "revision": number}
        self._stored[revision.name] = found or await self._kube.create(_KIND, owner.key.namespace, body)
        self.revisions[revision.name] = revision
        return revision
