"""The bus, for a command that must not wait long for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from cyclopts import Parameter

from trimtab.bus.connection import Bus, BusSettings
from trimtab.errors import UnavailableError

BusFlags = Annotated[BusSettings, Parameter(name="*")]

_PATIENCE = 5  # seconds


@asynccontextmanager
async def connected(settings: BusSettings) -> AsyncIterator[Bus]:
    bus = Bus(settings, "cli")
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await bus.connect()
        if bus.problem:
            raise UnavailableError(f"{bus.problem}; name the bus with TRIMTAB_NATS_URL or --nats-url")
        yield bus
    finally:
        await bus.close()
