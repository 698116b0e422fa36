"""The agent's scrapes, of servers on loopback."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

from aiohttp import web

from trimtab.messages.agents import Endpoint
from trimtab.runtime.health import serving
from trimtab_agent.scraping import Scraping

PAGES = {
    "good": '{"response_time": 120, "request_count": 50, "throughput": 10}',
    "malformed": "{",
    "huge": " " * 1_000_000,
}


async def test_a_bad_page_costs_the_others_nothing_and_is_soon_left_to_the_collector():
    asked, scraping = Counter(), Scraping()

    def app_of(name):
        async def page(_):
            asked[name] += 1
            return web.Response(text=PAGES[name]) if name in PAGES else await asyncio.Future()

        app = web.Application()
        app.router.add_get("/metrics/", page)
        return app

    async with AsyncExitStack() as stack:

        async def endpoint(name):
            port = await stack.enter_async_context(serving(app_of(name), "127.0.0.1", 0, grace=0.01))
            return Endpoint("sidecar", "127.0.0.1", port)

        endpoints = {name: await endpoint(name) for name in PAGES}
        for _ in range(10):
            samples = await scraping.samples(endpoints, timeout=30)
            assert {name: sample.response_time for name, sample in samples.items()} == {"good": 0.12}
        assert asked == {"good": 10, "malformed": 3, "huge": 3}
        assert await scraping.samples({"slow": await endpoint("slow")}, timeout=0.05) == {}
