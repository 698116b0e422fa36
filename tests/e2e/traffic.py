"""Real requests, which arrive by chance and never wait for one another."""

import asyncio
import random
import time
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import aiohttp
import numpy as np

PATIENCE = 10  # seconds


class Reply(NamedTuple):
    at: float  # when the request was due
    took: float  # a failure counts as the client's whole patience
    ok: bool


def arrivals(*points, seed=0):
    """Poisson times, for a rate that runs straight from each (second, requests per second) to the next."""
    (seconds, rates), chance, times, now = zip(*points, strict=True), random.Random(seed), [], 0.0
    while (now := now + chance.expovariate(max(rates))) < seconds[-1]:
        if chance.random() * max(rates) < np.interp(now, seconds, rates):
            times.append(now)
    return times


async def send(url, times):
    """Each request has a connection of its own, so that a new pod gets its share at once."""
    started, requests = time.monotonic(), []

    async def request(session, at):
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.get(url) as response:
                if response.status == 204:
                    return Reply(at, time.monotonic() - started - at, True)
        return Reply(at, PATIENCE, False)

    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(PATIENCE)) as session:
        for at in times:
            await asyncio.sleep(started + at - time.monotonic())
            requests.append(asyncio.create_task(request(session, at)))
        return await asyncio.gather(*requests)


def in_steps(replies, seconds=5):
    """The number of requests in each step, and their mean time."""
    steps = {}
    for reply in replies:
        steps.setdefault(reply.at // seconds, []).append(reply.took)
    return [(len(times), fmean(times)) for times in steps.values()]
