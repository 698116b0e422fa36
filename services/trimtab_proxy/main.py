"""The proxy. It also reads the variables of KOSMOS's sidecar, so that swapping the image is nearly enough."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from aiohttp import web
from cyclopts import Parameter
from cyclopts.validators import Number
from yarl import URL

from trimtab.api import duration
from trimtab.errors import InputError
from trimtab.metrics.window import RollingWindow
from trimtab.runtime.address import binding, host_and_port
from trimtab.runtime.shutdown import stop_requests
from trimtab.runtime.telemetry import configure_logs, log
from trimtab_proxy.forwarding import LINE_LIMIT, forward, is_websocket, tunnel, upstream_session
from trimtab_proxy.meter import Meter

_DRAIN_SECONDS = 25  # inside Kubernetes' default grace period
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

    async def traffic(request: web.BaseRequest) -> web.StreamResponse:
        if settings.metrics_listen is None and (own := meter.answer(request.path)) is not None:
            return own
        if is_websocket(request):  # it lasts as long as its user stays, which says nothing about latency
            return await tunnel(request, session, origin)
        with meter.timing(request) as exchange:
            return await forward(request, session, origin, exchange)

    async def metrics(request: web.BaseRequest) -> web.StreamResponse:
        own = meter.answer(request.path)
        return web.Response(status=404) if own is None else own

    async with AsyncExitStack() as stack:
        stop = stack.enter_context(stop_requests())
        session = await stack.enter_async_context(upstream_session())
        if settings.metrics_listen:
            await stack.enter_async_context(_serving(metrics, settings.metrics_listen, "--metrics-listen"))
        await stack.enter_async_context(_serving(traffic, settings.listen, "--listen"))
        log.info("started", listen=settings.listen, application=str(origin))
        await stop.wait()


@asynccontextmanager
async def _serving(
    handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], address: str, flag: str
) -> AsyncIterator[None]:
    limits = {"max_line_size": LINE_LIMIT, "max_field_size": LINE_LIMIT, "auto_decompress": False, "access_log": None}
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True, **limits), shutdown_timeout=_DRAIN_SECONDS)  # type: ignore[arg-type]
    await runner.setup()
    try:
        with binding(*(where := host_and_port(address, flag))):
            await web.TCPSite(runner, *where, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()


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
