"""The horizontal service."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import aiohttp
from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.horizontal.portrait import BURST, EXTERNAL_JOB, FORECAST, KUBE_HPA, PREDICTIVE, REACTIVE
from trimtab.errors import InputError
from trimtab.kube.discovery import Discovery
from trimtab.messages.nodescales import GRANTED
from trimtab.metrics.config import load_config
from trimtab.metrics.metrics_apis import MetricsApis
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.reader import MetricsReader
from trimtab.metrics.rules import load_rules
from trimtab.runtime.address import host_and_port
from trimtab.runtime.grpc import serving_grpc
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.scale_selectors import ScaleSelectors
from trimtab.runtime.service import Service
from trimtab.runtime.settings import Positive, ServiceSettings
from trimtab.text import listed
from trimtab_horizontal.agreement.plan import AGREEMENT
from trimtab_horizontal.agreement.portrait import AgreedCount
from trimtab_horizontal.agreement.reconciler import Agreements
from trimtab_horizontal.autoscaler.reconciler import Autoscalers
from trimtab_horizontal.gate.opener import Opener
from trimtab_horizontal.gate.webhook import serving_webhook
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.metrics_service.server import MetricsService
from trimtab_horizontal.moving.mover import Mover
from trimtab_horizontal.portrait.burst import Bursts
from trimtab_horizontal.portrait.generator import Factory
from trimtab_horizontal.portrait.job import ExternalJob
from trimtab_horizontal.portrait.job_template import JobDefaults
from trimtab_horizontal.portrait.predictive import Predictive
from trimtab_horizontal.portrait.reactive import Reactive
from trimtab_horizontal.portrait.reconciler import ANY_TYPE, Portraits
from trimtab_horizontal.profile.reconciler import Profiles
from trimtab_horizontal.rivals import CLAIMANTS, Rivals
from trimtab_horizontal.role import ROLE
from trimtab_horizontal.workloads import Workloads
from trimtab_horizontal.writer import Writer


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds between two stability checks. Other polls are multiples of it."""
    writes_per_second: Positive = 50
    """Writes a second, over all replicas. Those that add capacity go first."""
    metrics_config: Path | None = None
    """The recommender's metrics file, for its Prometheus and credentials."""
    prometheus_url: str | None = None
    """A Prometheus for metrics and their history. It overrides the file's."""
    metrics_rules: Path | None = None
    """YAML file that says which series serve which metric, in prometheus-adapter's format."""
    grpc_listen: str | None = None
    """HOST:PORT at which algorithm jobs can read metrics."""
    grpc_address: str | None = None
    """That address as a job dials it. By default, --grpc-listen."""
    job_account: str = "trimtab-algorithm-job"
    """The ServiceAccount of every algorithm job, in the job's namespace."""
    job_images: str = ""
    """Default images of algorithm jobs, as TYPE=IMAGE, separated by commas."""
    webhook_listen: str | None = None
    """HOST:PORT of the readiness-gate webhook. It is off without --webhook-certificates."""
    webhook_certificates: Path | None = None
    """A folder with tls.crt and tls.key. They are read again when they change."""

    def job_defaults(self) -> JobDefaults:
        entries = [entry.partition("=") for entry in listed(self.job_images)]
        if bad := [type_ for type_, _, image in entries if not (type_ and image)]:
            raise InputError(
                "--job-images", f"{bad[0]!r} is not TYPE=IMAGE", "write one such as Predictive=example/job:1"
            )
        images = {type_: image for type_, _, image in entries}
        return JobDefaults(self.job_account, self.grpc_address or self.grpc_listen or "", images)


async def main(*, settings: Settings = Settings()) -> None:
    """Scale replicas ahead of load."""
    service = Service(ROLE, settings)
    writer = Writer(service, settings.writes_per_second)
    async with aiohttp.ClientSession() as session:
        meter = _meter(service, settings, session)
        rivals = Rivals(service.cache, meter.workloads, ScaleSelectors(service, *CLAIMANTS))
        grants = service.node_scales(GRANTED)
        portraits = Portraits(service, writer, _algorithms(service, settings, meter, writer, grants))
        if settings.grpc_listen:
            address = host_and_port(settings.grpc_listen, "--grpc-listen")
            service.holding(partial(serving_grpc, MetricsService(service, meter), *address))
        if settings.webhook_listen and settings.webhook_certificates:
            address = host_and_port(settings.webhook_listen, "--webhook-listen")
            service.holding(partial(serving_webhook, *address, settings.webhook_certificates))
        Profiles(service, writer, meter.workloads, rivals, settings.period)
        Autoscalers(service, writer, meter, portraits, rivals, settings.period)
        Agreements(service, writer, grants, settings.period)
        Mover(service, writer, grants, settings.period)
        Opener(service, writer)
        await service.run()


def _meter(service: Service, settings: Settings, session: aiohttp.ClientSession) -> Meter:
    server = load_config(settings.metrics_config, settings.prometheus_url).prometheus
    rules, discovery = load_rules(settings.metrics_rules), Discovery(service.kube)
    prometheus = Prometheus(server, session) if server else None
    reader = MetricsReader(MetricsApis(service.kube, discovery), rules, prometheus, server)
    return Meter(reader, Workloads(service.kube, service.cache, discovery, rules.workload_pod_name_patterns or ()))


def _algorithms(
    service: Service, settings: Settings, meter: Meter, writer: Writer, grants: NodeScalesCache
) -> dict[tuple[str, str], Factory]:
    """By portrait type and algorithm type."""
    defaults, period = settings.job_defaults(), settings.period
    return {
        (REACTIVE, KUBE_HPA): partial(Reactive, meter=meter),
        (BURST, KUBE_HPA): partial(Bursts, meter=meter),
        (PREDICTIVE, FORECAST): partial(Predictive, meter=meter, retry=3 * period),
        (AGREEMENT, AGREEMENT): partial(
            AgreedCount, service=service, writer=writer, meter=meter, grants=grants, period=period
        ),
        (ANY_TYPE, EXTERNAL_JOB): partial(
            ExternalJob, kube=service.kube, writer=writer, defaults=defaults, period=2 * period
        ),
    }
