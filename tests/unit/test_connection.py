"""Connecting to a bus that is not there."""

import asyncio

from trimtab.bus.connection import Bus, BusSettings
from trimtab_sandbox.supervisor import free_port


async def test_connecting_ends_when_it_is_cancelled_just_as_an_attempt_fails():
    settings = BusSettings(nats_url=f"127.0.0.1:{free_port()}")
    for turns in range(30):
        task = asyncio.create_task(Bus(settings, "test").connect())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
