"""The gameserver service."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.game.kinds import POD_PROBE_MARKER
from trimtab.messages.allocation import ALLOCATE, CONFIRM
from trimtab.runtime.address import host_and_port
from trimtab.runtime.grpc import serving_grpc
from trimtab.runtime.health import serving
from trimtab.runtime.service import Service
from trimtab.runtime.settings import Positive, ServiceSettings
from trimtab_gameserver.allocation.allocator import Allocator
from trimtab_gameserver.allocation.api import allocation_app
from trimtab_gameserver.fleet.reconciler import Fleets
from trimtab_gameserver.gauges import FleetGauges
from trimtab_gameserver.networks.host_ports import port_range
from trimtab_gameserver.qualities.prober import Prober
from trimtab_gameserver.role import ROLE
from trimtab_gameserver.scaler import Scaler
from trimtab_gameserver.sdk.endpoint import Endpoint
from trimtab_gameserver.sdk.sidecar import Sidecars
from trimtab_gameserver.server.reconciler import Servers
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import Writer


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    api_listen: str | None = None
    """HOST:PORT for allocation over HTTP. Off loopback it needs --token-file. NATS serves allocation in any case."""
    token_file: Path | None = None
    """Bearer tokens for that API: on each line a token, then the namespaces in which it may allocate."""
    scaler_listen: str | None = None
    """HOST:PORT for KEDA's external scaler."""
    sdk_listen: str | None = None
    """HOST:PORT for the sidecars that serve the Agones SDK. Each shows a token that is bound to its pod."""
    sdk_url: str | None = None
    """How pods reach that address, if not as it is written."""
    sdk_image: str = "trimtab:dev"
    """trimtab's image, for those sidecars."""
    probes: Literal["auto", "own", "kruise", "off"] = "auto"
    """Who runs the probes of service qualities. auto is kruise where the PodProbeMarker API is served, else own."""
    host_ports: str = "8000-9000"
    """The ports that Kubernetes-HostPort may use."""
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds. The waits before a reverted field is written again are multiples of it."""
    writes_per_second: Positive = 400
    """Writes a second, over all replicas. Allocations are not counted."""


async def main(*, settings: Settings = Settings()) -> None:
    """Run game-server fleets, and allocate their servers."""
    service = Service(ROLE, settings)

    def delegates() -> bool:
        return settings.probes == "kruise" or (settings.probes == "auto" and service.cache.installed(POD_PROBE_MARKER))

    view = View(service.cache, service.kube)
    service.background(view.run)
    writer = Writer(service, view, settings.writes_per_second)
    allocator = Allocator(service, view, writer)
    prober = Prober(service, view, writer, lambda: settings.probes != "off" and not delegates())
    sdk_url = settings.sdk_url or f"http://{settings.sdk_listen}"
    sidecars = Sidecars(settings.sdk_image, sdk_url) if settings.sdk_listen else None
    servers = Servers(service, view, writer, prober, port_range(settings.host_ports, "--host-ports"), sidecars)
    Fleets(service, view, writer, servers, delegates, settings.period)
    FleetGauges(view, servers.fleets)

    service.requests.answer(ALLOCATE, allocator.allocate)
    service.requests.answer(CONFIRM, allocator.confirm)
    if settings.api_listen:
        host, port = host_and_port(settings.api_listen, "--api-listen")
        app = allocation_app(allocator, host, settings.token_file)
        service.holding(lambda: serving(app, host, port))
    if settings.scaler_listen:
        address = host_and_port(settings.scaler_listen, "--scaler-listen")
        service.holding(lambda: serving_grpc(Scaler(service.cache, view), *address))
    if settings.sdk_listen:
        endpoint = Endpoint(service, view, writer, allocator)
        service.holding(partial(endpoint.serving, *host_and_port(settings.sdk_listen, "--sdk-listen")))
    await service.run()
