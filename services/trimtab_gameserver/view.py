"""The latest that is known of each fleet's objects, and the servers that they make up."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from trimtab.api.game import keys
from trimtab.api.game.ids import split_name
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET, INGRESS, POD_PROBE_MARKER, WHOLE_SET
from trimtab.api.kinds import BUDGET, CLAIM, POD, SERVICE, Kind, T
from trimtab.api.meta import Key, Object
from trimtab.api.storage import PersistentVolumeClaim
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab.runtime.cache import Cache
from trimtab.runtime.latest import Latest
from trimtab_gameserver.fleet.fleet import Fleet, Server

_WRITTEN: tuple[Kind[Any], ...] = (GAME_SERVER_SET, GAME_SERVER, POD, SERVICE, INGRESS, CLAIM, BUDGET, POD_PROBE_MARKER)


def owner_by_name(key: Key) -> Key | None:
    """The set that a server of this name would belong to."""
    return Key(key.namespace, name[0]) if (name := split_name(key.name)) else None


def server_of(claim: PersistentVolumeClaim) -> Key | None:
    owner, name = claim.metadata.labels.get(keys.OWNER), split_name(claim.key.name)
    return Key(claim.key.namespace, f"{owner}-{name[1]}") if name and name[0].endswith(f"-{owner}") else None


class View:
    def __init__(self, cache: Cache, kube: Kube) -> None:
        self._kube = kube
        self._stores: dict[Kind[Any], Latest[Any]] = {kind: Latest() for kind in (*_WRITTEN, WHOLE_SET)}
        for kind in _WRITTEN:
            self._stores[kind].follow(cache, kind)
        self._pods = self[POD].index(lambda pod: [owner_by_name(pod.key)])
        self._games = self[GAME_SERVER].index(lambda game: [owner_by_name(game.key)])
        self._claims = self[CLAIM].index(
            lambda claim: [key, (owner_by_name(key),)] if (key := server_of(claim)) else []
        )

    def __getitem__(self, kind: Kind[T]) -> Latest[T]:
        return self._stores[kind]

    def on_change(self, kinds: Iterable[Kind[Any]], listener: Callable[[Object], None]) -> None:
        for kind in kinds:
            self[kind].on_change(listener)

    async def refresh(self, kind: Kind[T], key: Key) -> T | None:
        """Ask the API server itself."""
        known, found = self[kind].get(key), await self._kube.get(kind, key)
        if known and (found is None or found.metadata.uid != known.metadata.uid):
            self[kind].bury(known)
        if found:
            self[kind].advance(found)
        return found

    async def run(self) -> None:
        """Check on the objects that the cache has never caught up with."""
        while True:
            await asyncio.sleep(5)
            for kind in _WRITTEN:
                for key in self[kind].overdue():
                    with suppress(UnavailableError):
                        await self.refresh(kind, key)

    def server(self, fleet: Fleet, id_: int) -> Server:
        key = fleet.key_of(id_)
        return Server(fleet, id_, self[POD].get(key), self[GAME_SERVER].get(key))

    def servers(self, fleet: Fleet) -> dict[int, Server]:
        """Every id that is managed or has a pod or a GameServer, lowest first."""
        pods = {_id_of(pod.key): pod for pod in self._pods[fleet.owner.key]}
        games = {_id_of(game.key): game for game in self._games[fleet.owner.key]}
        ids = sorted({*fleet.managed, *pods, *games})
        return {id_: Server(fleet, id_, pods.get(id_), games.get(id_)) for id_ in ids}

    def claims_of(self, server: Key) -> list[PersistentVolumeClaim]:
        return self._claims[server]

    def server_keys(self, fleet: Fleet) -> Iterator[Key]:
        """Also those of which only a claim is left."""
        yield from map(fleet.key_of, self.servers(fleet))
        yield from filter(None, map(server_of, self._claims[fleet.owner.key,]))


def _id_of(key: Key) -> int:
    return int(key.name.rpartition("-")[2])
