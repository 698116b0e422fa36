"""The aggregator service."""

from dataclasses import dataclass

from trimtab.matching.assembly import matcher_for
from trimtab.matching.settings import SizingSettings
from trimtab.messages.nodescales import GRANTED
from trimtab.metrics.config import load_config
from trimtab.runtime.service import Service
from trimtab.runtime.settings import Positive
from trimtab.runtime.writer import ApiWriter
from trimtab_aggregator.checkpointer import Checkpointer
from trimtab_aggregator.fault_events import FaultEvents
from trimtab_aggregator.reporter import Reporter
from trimtab_aggregator.role import ROLE


@dataclass(frozen=True, kw_only=True)
class Settings(SizingSettings):
    reports_per_second: Positive = 20
    """Writes of status, WorkloadSizes, PodScales, labels and events a second, over all replicas."""


async def main(*, settings: Settings = Settings()) -> None:
    """Store what is known of each workload, and report on each SLA."""
    config = load_config(settings.metrics_config, settings.prometheus_url)
    service = Service(ROLE, settings)
    matcher = matcher_for(service, config)
    writer = ApiWriter(service, settings.reports_per_second)
    Reporter(service, matcher, service.node_scales(GRANTED), writer, settings.period)
    Checkpointer(service, writer)
    FaultEvents(service, writer.events)
    await service.run()
