"""Tells when a game has stopped sending Health. Only the game's own silence counts, never an outage of ours."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from trimtab.api.game.sdk import Health
from trimtab.messages.sdk import SdkState
from trimtab_sdk.server import Server


@dataclass
class Silence:
    """Counts periods rather than time, so that a sidecar which was itself held up blames the game for one at most."""

    health: Health
    excused: bool = False  # in a match or a reservation, until the game is heard
    _started_at: datetime | None = None
    _age: int = 0
    _missed: int = 0

    def is_too_long(self, *, heard: bool, started_at: datetime | None, is_taken: bool = False) -> bool:
        """Call it at the end of each period. `started_at` is None while the game's container is not running."""
        if started_at != self._started_at:
            self._started_at, self._age, self._missed = started_at, 0, 0
        else:
            self._age += self.health.period_seconds
        self.excused = self.excused and not heard
        due = started_at is not None and self._age >= self.health.initial_delay_seconds
        due = due and not (self.excused and is_taken)
        self._missed = self._missed + 1 if due and not heard else 0
        return self._missed == self.health.failure_threshold


class HealthCheck:
    def __init__(self, server: Server, health: Health) -> None:
        self._server, self.health = server, health
        self._heard = False

    def hear(self) -> None:
        self._heard = True

    async def run(self) -> None:
        if self.health.disabled:
            return
        # A sidecar that starts after Ready has been restarted, and some SDKs never open their Health stream again.
        silence = Silence(self.health, excused=(await self._server.read()).state is not SdkState.SCHEDULED)
        while True:
            await asyncio.sleep(self.health.period_seconds)
            # A game with one thread cannot send Health while it waits for us.
            heard, self._heard = self._heard or self._server.calls_waiting > 0, self._server.calls_waiting > 0
            is_taken = (await self._server.read()).state.is_taken
            if silence.is_too_long(heard=heard, started_at=self._server.game_started_at, is_taken=is_taken):
                await self._server.give_up()
