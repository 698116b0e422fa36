"""Waits for a state with a deadline, in place of a fixed sleep."""

import asyncio
import inspect
import time

from trimtab.errors import UnavailableError


async def _value(probe):
    result = probe()
    return await result if inspect.isawaitable(result) else result


async def eventually(probe, holds=bool, *, within=45, every=0.1):
    """Return the probe's value once it passes the test. A key or an item that is missing may yet come."""
    deadline = time.monotonic() + within
    while True:
        try:
            if holds(value := await _value(probe)):
                return value
        except (UnavailableError, AssertionError, LookupError) as error:
            value = error
        assert time.monotonic() < deadline, f"after {within} s it is still {value!r}"
        await asyncio.sleep(every)


async def throughout(seconds, probe, holds=bool, *, every=0.1):
    """For what must not happen: there is no state to wait for, only a stretch of time to watch."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        value = await _value(probe)
        assert holds(value), f"it became {value!r}"
        await asyncio.sleep(every)


async def steady(probe, seconds, *, within=60):
    """Return the probe's value once it has stayed the same for this long."""
    last, since = None, time.monotonic()

    def unchanged(value):
        nonlocal last, since
        if value != last:
            last, since = value, time.monotonic()
        return time.monotonic() - since >= seconds

    return await eventually(probe, unchanged, within=within)
