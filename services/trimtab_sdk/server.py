"""The server that a game acts on, wherever it is kept."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from trimtab.messages.sdk import Change, RefusedError, SdkState, SdkView, SetState
from trimtab.runtime import clock

_WATCH_BACKLOG = 256


class Server(ABC):
    def __init__(self) -> None:
        self.view: SdkView | None = None
        self.game_started_at: datetime | None = None
        self.calls_waiting = 0
        self.reachable = asyncio.Event()
        self._known = asyncio.Event()
        self._watchers: set[asyncio.Queue[SdkView]] = set()

    @abstractmethod
    async def change(self, change: Change) -> SdkView:
        """Raises RefusedError."""

    @abstractmethod
    async def run(self) -> None:
        """Keep the view current."""

    @abstractmethod
    async def give_up(self) -> None:
        """The game has stopped sending Health."""

    @abstractmethod
    async def flush(self) -> None:
        """Wait until what the game was promised is stored."""

    async def read(self) -> SdkView:
        await self._known.wait()
        assert self.view is not None
        return self.view

    async def set_state(self, state: SdkState, seconds: int = 0) -> None:
        await self.change(SetState(state, clock.now(), seconds))

    async def watch(self) -> AsyncIterator[SdkView]:
        """The present view, then each new one. A reader that falls far behind misses the oldest."""
        views = asyncio.Queue[SdkView](_WATCH_BACKLOG)
        views.put_nowait(await self.read())
        self._watchers.add(views)
        try:
            while True:
                yield await views.get()
        finally:
            self._watchers.discard(views)

    async def end_reservations(self) -> None:
        """The timer runs here, so that in an outage the end of a reservation cannot overtake the game's Allocate."""

        async def end_at(time: datetime) -> None:
            await asyncio.sleep((time - clock.now()).total_seconds())
            with suppress(RefusedError):
                await self.change(SetState(SdkState.READY, clock.now(), ends=time))

        async with asyncio.TaskGroup() as timers:
            timer = None
            async for view in self.watch():
                if timer:
                    timer.cancel()
                timer = timers.create_task(end_at(view.reserved_until)) if view.reserved_until else None

    def show(self, view: SdkView) -> None:
        old, self.view = self.view, view
        self._known.set()
        # The object's versions also move for much that a game cannot see.
        if old and view != replace(old, resource_version=view.resource_version, generation=view.generation):
            for views in self._watchers:
                if views.full():
                    views.get_nowait()
                views.put_nowait(view)
