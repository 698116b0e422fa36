"""The console service."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import aiohttp
from aiohttp import web
from cyclopts import Parameter

from trimtab.metrics.config import load_config
from trimtab.metrics.prometheus import Prometheus
from trimtab.runtime.address import host_and_port
from trimtab.runtime.health import serving
from trimtab.runtime.http_api import guarded_app
from trimtab.runtime.service import Service
from trimtab.runtime.settings import ServiceSettings
from trimtab_console.api.cluster import ClusterRoutes
from trimtab_console.api.pages import add_pages
from trimtab_console.api.simulator import SimulatorRoutes
from trimtab_console.role import ROLE
from trimtab_console.workbench.client import Workbench

_LARGEST_SNAPSHOT = 512 * 2**20  # it is passed on as it arrives, and never held


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    namespaces: Annotated[str, Parameter(show=False)] = ""  # it shows whatever the watcher publishes
    api_listen: str = "127.0.0.1:8090"
    """HOST:PORT for the pages and their API. Off loopback it needs --token-file."""
    token_file: Path | None = None
    """Bearer tokens: on each line a token, then any namespaces that it is limited to."""
    workbench_url: str | None = None
    """Base URL of the simulator's workbench, such as http://127.0.0.1:1212."""
    workbench_token_file: Path | None = None
    """The workbench's file of tokens. The first that is not limited to namespaces is sent."""
    metrics_config: Path | None = None
    """The recommender's YAML file, for Prometheus's address and credentials."""
    prometheus_url: str | None = None
    """A Prometheus that scrapes the aggregator, for longer charts. It overrides the file's."""


async def main(*, settings: Settings = Settings()) -> None:
    """Serve the web console and its JSON API."""
    config = load_config(settings.metrics_config, settings.prometheus_url).prometheus
    host, port = host_and_port(settings.api_listen, "--api-listen")
    api = guarded_app(host, settings.token_file, body_limit=_LARGEST_SNAPSHOT)
    service = Service(ROLE, settings)
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        workbench = Workbench(session, settings.workbench_url, settings.workbench_token_file)
        api.add_routes(ClusterRoutes(service, Prometheus(config, session) if config else None).routes())
        api.add_routes(SimulatorRoutes(service.bus, workbench).routes())
        app = web.Application()
        app.add_subapp("/api/v1", api)
        add_pages(app)
        service.holding(lambda: serving(app, host, port))
        await service.run()
