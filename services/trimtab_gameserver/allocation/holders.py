"""Finds the servers that a request already has."""

from trimtab.api.game.server import GameServer
from trimtab.api.meta import Key
from trimtab_gameserver.allocation.grant import digest, holders_of
from trimtab_gameserver.allocation.locks import Request


class Holders:
    """An index that is updated by differences, since one server may list thousands of requests."""

    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], tuple[Key, ...]] = {}  # by namespace and digest

    def __getitem__(self, request: Request) -> tuple[Key, ...]:
        namespace, request_id = request
        return self._servers.get((namespace, digest(request_id)), ())

    def update(self, old: GameServer | None, new: GameServer | None) -> None:
        if (game := new or old) is None:
            return
        key, before, after = game.key, holders_of(old) if old else set(), holders_of(new) if new else set()
        for each in before - after:
            if others := tuple(other for other in self._servers.pop((key.namespace, each)) if other != key):
                self._servers[key.namespace, each] = others
        for each in after - before:
            self._servers[key.namespace, each] = (*self._servers.get((key.namespace, each), ()), key)
