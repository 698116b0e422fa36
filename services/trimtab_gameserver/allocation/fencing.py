"""What the API server must be asked after a wipe of NATS, before the new locks can be trusted."""

import asyncio
from datetime import datetime

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import ALLOCATED, IDLE, GameServer
from trimtab.kube.client import ApiError, ignoring
from trimtab.runtime.jobs import all_of
from trimtab.runtime.service import Service
from trimtab_gameserver.actions import metadata
from trimtab_gameserver.allocation.locks import PATCH_SECONDS
from trimtab_gameserver.stored import stamp
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import Writer

_AT_ONCE = 8


class Fencing:
    def __init__(self, service: Service, view: View, writer: Writer) -> None:
        self._service, self._view, self._writer = service, view, writer

    async def fence(self, epoch: datetime) -> None:
        """Give each server that can be allocated a version newer than the wipe. One that refuses holds up no other."""
        mark, failures = stamp(epoch, exact=True), list[ApiError]()
        unfenced = [game for game in await self._list() if game.metadata.annotations.get(keys.FENCED_FOR) != mark]
        waiting = (game.key for state in (IDLE, ALLOCATED) for game in unfenced if game.ops_state == state)

        async def work() -> None:
            body = metadata(annotations={keys.FENCED_FOR: mark})
            for key in waiting:
                try:
                    with ignoring(404):
                        await self._writer.patch_now(GAME_SERVER, key, body, PATCH_SECONDS)
                except ApiError as error:
                    failures.append(error)
                    await asyncio.sleep(error.retry_after)

        await all_of(work() for _ in range(_AT_ONCE))
        if failures:
            raise failures[0]

    async def read_holders(self) -> None:
        for game in await self._list():
            if keys.ALLOCATION_ID in game.metadata.labels or keys.BACKFILLS in game.metadata.annotations:
                self._view[GAME_SERVER].advance(game)

    async def _list(self) -> list[GameServer]:
        found: list[GameServer] = []
        for namespace in self._service.settings.scopes:
            with ignoring(404):
                found += await self._service.kube.list(GAME_SERVER, namespace)
        return found
