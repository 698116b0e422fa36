"""The Agones SDK's sidecar, and its local mode."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import aiohttp
from aiohttp import web
from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.game.sdk import Health, SdkServer
from trimtab.errors import InputError
from trimtab.runtime.address import binding
from trimtab.runtime.grpc import serving_grpc
from trimtab.runtime.shutdown import stop_requests
from trimtab_sdk.calls import Sdk
from trimtab_sdk.cluster import ClusterServer
from trimtab_sdk.grpc_api import GrpcApi
from trimtab_sdk.health import HealthCheck
from trimtab_sdk.log import log
from trimtab_sdk.rest_api import rest_app
from trimtab_sdk.server import Server

_FLUSH_SECONDS = 1.5  # the kubelet leaves a sidecar 2 s if the game has used up the grace period
_USUAL = SdkServer()
_PORT, _POSITIVE = Number(gte=1, lte=65535), Number(gte=1, lt=2**31)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    local: bool = False
    """Keep a server in memory, with no cluster."""
    file: Path | None = None
    """With --local: an Agones GameServer or a GameServerSet to start from. Saving it replaces the server."""
    url: str | None = None
    """The gameserver service's address for sidecars."""
    token_file: Path | None = None
    """A ServiceAccount token that is bound to the server's pod, for the audience trimtab.io/sdk."""
    address: str = "127.0.0.1"
    """Where to listen. Whoever reaches it can act as the game."""
    grpc_port: Annotated[int, Parameter(env_var="AGONES_SDK_GRPC_PORT", validator=_PORT)] = _USUAL.grpc_port
    """For gRPC."""
    http_port: Annotated[int, Parameter(env_var="AGONES_SDK_HTTP_PORT", validator=_PORT)] = _USUAL.http_port
    """For REST."""
    health_disabled: bool = False
    """Expect no Health."""
    initial_delay_seconds: Annotated[int, Parameter(validator=Number(gte=0, lt=2**31))] = (
        _USUAL.health.initial_delay_seconds
    )
    """From the game's start to the first check of its Health."""
    period_seconds: Annotated[int, Parameter(validator=_POSITIVE)] = _USUAL.health.period_seconds
    """Between two checks."""
    failure_threshold: Annotated[int, Parameter(validator=_POSITIVE)] = _USUAL.health.failure_threshold
    """How many checks in a row may find no Health before the server is replaced."""

    @property
    def health(self) -> Health:
        return Health(self.health_disabled, self.initial_delay_seconds, self.period_seconds, self.failure_threshold)


async def main(*, settings: Settings = Settings()) -> None:
    """Serve the Agones SDK to a game, as its sidecar or with no cluster."""
    async with AsyncExitStack() as stack:
        stop = stack.enter_context(stop_requests())
        server = await _server(settings, stack)
        sdk = Sdk(server, HealthCheck(server, settings.health))
        await stack.enter_async_context(serving_grpc(GrpcApi(sdk), settings.address, settings.grpc_port))
        await stack.enter_async_context(_serving(rest_app(sdk), settings.address, settings.http_port))
        log("info", "started", address=settings.address, grpcPort=settings.grpc_port, httpPort=settings.http_port)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in (server.run(), server.end_reservations(), sdk.health.run())]
            await stop.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(server.flush(), _FLUSH_SECONDS)
            for task in tasks:
                task.cancel()


async def _server(settings: Settings, stack: AsyncExitStack) -> Server:
    if settings.local:
        from trimtab_sdk.local import LocalServer  # a sidecar has no use for a YAML parser

        return LocalServer(settings.file)
    if settings.file:
        raise InputError("--file", "it is for the local mode", "add --local")
    if settings.url is None or settings.token_file is None:
        raise InputError("--url and --token-file", "a sidecar needs both", "to run with no cluster, give --local")
    if not settings.url.startswith(("http://", "https://")):
        raise InputError("--url", f"{settings.url[:80]!r} is not a URL", "write http://HOST:PORT")
    return ClusterServer(await stack.enter_async_context(aiohttp.ClientSession()), settings.url, settings.token_file)


@asynccontextmanager
async def _serving(app: web.Application, host: str, port: int) -> AsyncIterator[None]:
    # Cancelling is what ends a watch whose reader has gone.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        with binding(host, port):
            await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
