"""Waits for supervised processes to come up, and says which one does not."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable

import aiohttp

from trimtab.errors import UnavailableError
from trimtab_sandbox.supervisor import Supervisor

_STARTUP_SECONDS = 120
_DEATHS = 3


async def until_up(supervisor: Supervisor, name: str, probe: Callable[[], Awaitable[object]]) -> None:
    """Repeat the probe until it no longer raises UnavailableError."""
    deadline, deaths = time.monotonic() + _STARTUP_SECONDS, dict(supervisor.deaths)
    while True:
        try:
            await probe()
            return
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise UnavailableError(f"{name} is not ready: {error}; see {supervisor.log_of(name)}") from error
        for process, count in supervisor.deaths.items():
            if count - deaths.get(process, 0) >= _DEATHS:
                *_, last_words = ["", *supervisor.log_of(process).read_text(errors="replace").splitlines()]
                raise UnavailableError(f"{process} does not stay up: {last_words}")
        await asyncio.sleep(0.2)


async def answers(url: str) -> None:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(total=5)) as response:
            if not response.ok:
                raise UnavailableError((await response.text()).strip())
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnavailableError(str(error)) from error


def child_environment() -> dict[str, str]:
    """Ours, so that TRIMTAB_ and OTEL_ settings reach the services, less what would point them elsewhere."""
    elsewhere = ("TRIMTAB_NATS_", "KUBERNETES_", "KUBECONFIG", "ETCD_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
    return environment | dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,127.0.0.0/8,localhost")
