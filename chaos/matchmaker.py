"""Asks for game servers as an impatient client does: of one replica, then of the other, until it has one."""

import asyncio
import itertools
from collections.abc import Sequence
from contextlib import suppress

import aiohttp

from chaos.diary import Diary
from chaos.hazards import Hazards
from chaos.work import NAMESPACE, patiently
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.kube.client import Kube, ignoring

_PATIENCE = aiohttp.ClientTimeout(total=2)


class Matchmaker:
    def __init__(self, kube: Kube, allocators: Sequence[str], diary: Diary) -> None:
        self._kube, self._allocators, self._diary = kube, allocators, diary
        self._hazards = Hazards(kube, diary)

    async def play(self, fleet: str, match: str, seconds: float, then: str) -> None:
        """Two matches at once, each begun at another replica, so that they go for the same server."""

        async def one(first: int) -> None:
            server = await self.allocate(fleet, f"{match}-{first}", first)
            await self._hazards.evict(server)  # the reply must come after the protection
            await asyncio.sleep(seconds)
            await self.release(f"{keys.ALLOCATION_ID}={match}-{first}", then)

        await asyncio.gather(one(0), one(1))

    async def allocate(self, fleet: str, request: str, first: int = 0) -> str:
        body = {"namespace": NAMESPACE, "requestId": request, "selectors": [{"gameServerSet": fleet}]}
        turns = itertools.islice(itertools.cycle(self._allocators), first, None)
        while True:
            url = f"http://{next(turns)}/v1/allocate"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with aiohttp.request("POST", url, json=body, timeout=_PATIENCE) as response:
                    reply = await response.json()
                if reply.get("state") == "Allocated":
                    self._diary.note(request=request, server=reply["gameServerName"])
                    return str(reply["gameServerName"])
            await asyncio.sleep(0.4)

    async def release(self, selector: str = keys.ALLOCATION_ID, then: str = "None") -> None:
        async def attempt() -> None:
            for game in await self._kube.list(GAME_SERVER, NAMESPACE, selector):
                body = {"metadata": {"resourceVersion": game.metadata.resource_version}, "spec": {"opsState": then}}
                # A write that is abandoned may still land, and the audit log then shows it to the checker as a 504.
                with ignoring(404):
                    await asyncio.shield(self._kube.patch(GAME_SERVER, game.key, body))

        await patiently(attempt)
