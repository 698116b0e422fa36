"""The proxy. It also reads the variables of KOSMOS's sidecar, so that swapping the image is nearly enough."""

from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from aiohttp import web
from cyclopts import Parameter
from cyclopts.validators import Number
from yarl import URL

from trimtab.api import duration
from trimtab.errors import InputError
from trimtab.metrics.window import RollingWindow
from trimtab.runtime.address import host_and_port
from trimtab.runtime.health import serving
from trimtab.runtime.shutdown import stop_requests
from trimtab.runtime.telemetry import configure_logs, log
from trimtab_proxy.meter import Meter
from trimtab_proxy.relay import Relay
from trimtab_proxy.sockets import accepting, connect

_MOST_BUCKETS = 100_000


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: str = "127.0.0.1:8000"
    """HOST:PORT for the traffic. In a pod, use 0.0.0.0:8000."""
    metrics_listen: str | None = None
    """Serve /metrics/ here instead, so that clients cannot read it and the application keeps its own."""
    address: Annotated[str, Parameter(env_var="ADDRESS")] = "127.0.0.1"
    """The application's host."""
    port: Annotated[int, Parameter(env_var="PORT", validator=Number(gte=1, lte=65535))] = 8080
    """The application's port."""
    window_size: Annotated[str, Parameter(env_var="WINDOW_SIZE")] = "5s"
    """How far back the figures reach."""
    window_granularity: Annotated[str, Parameter(env_var="WINDOW_GRANULARITY")] = "100ms"
    """The steps in which the window moves."""


async def main(*, settings: Settings = Settings()) -> None:
    """Measure an application's requests, as its sidecar."""
    configure_logs("proxy", "info")
    meter, origin = Meter(_window(settings)), _origin(settings)
    to_application = partial(connect, settings.address, settings.port)
    relay = partial(Relay, connect=to_application, meter=meter, serves_metrics=not settings.metrics_listen)

    async with AsyncExitStack() as stack:
        stop = stack.enter_context(stop_requests())
        if settings.metrics_listen:
            where = host_and_port(settings.metrics_listen, "--metrics-listen")
            await stack.enter_async_context(serving(_metrics_app(meter), *where))
        await stack.enter_async_context(accepting(*host_and_port(settings.listen, "--listen"), relay))
        log.info("started", listen=settings.listen, application=str(origin))
        await stop.wait()


def _metrics_app(meter: Meter) -> web.Application:
    async def figures(request: web.Request) -> web.Response:
        if (body := meter.figures_at(request.path)) is None:
            raise web.HTTPNotFound
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_get("/{path:.*}", figures)
    return app


def _origin(settings: Settings) -> URL:
    host, port = host_and_port(settings.listen, "--listen")
    if port == settings.port and settings.address in (host, "127.0.0.1", "localhost"):
        raise InputError("--port", f"{port} is the proxy's own port", "name the application's")
    try:
        return URL.build(scheme="http", host=settings.address, port=settings.port)
    except ValueError as error:
        raise InputError("--address", f"{settings.address!r} is not a host") from error


def _window(settings: Settings) -> RollingWindow:
    def seconds(flag: str, text: str) -> float:
        try:
            return duration.seconds(text)
        except ValueError as error:
            raise InputError(flag, str(error)) from error

    size, step = (
        seconds("--window-size", settings.window_size),
        seconds("--window-granularity", settings.window_granularity),
    )
    if not 0.1 <= size <= 3600:
        raise InputError("--window-size", f"{settings.window_size} is not between 100ms and 1h")
    if not size / _MOST_BUCKETS <= step <= size:
        raise InputError("--window-granularity", f"it must divide the window into 1 to {_MOST_BUCKETS:,} steps")
    return RollingWindow(size, step)
