"""The recommender service."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import uvloop
from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.nodescales import GRANTED
from trimtab.metrics.config import load_config
from trimtab.metrics.prometheus import query_session
from trimtab.runtime.service import Service
from trimtab.runtime.settings import Positive, ServiceSettings
from trimtab_recommender.proposer import Proposer
from trimtab_recommender.reporter import Reporter
from trimtab_recommender.role import ROLE
from trimtab_recommender.sampling import Sampler


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds between two decisions on a pod."""
    metrics_config: Path | None = None
    """YAML file with Prometheus's credentials and the sources that SLAs may name."""
    prometheus_url: str | None = None
    """A Prometheus for the istio source and for CPU usage. It overrides the file's."""
    reports_per_second: Positive = 20
    """Writes of status, PodScales, labels and events a second, over all replicas."""


def main(*, settings: Settings = Settings()) -> None:
    """Read each pod's samples, propose its size, and report on its SLA."""
    uvloop.run(_serve(settings))  # with a request to every pod in every period, the loop itself is much of the cost


async def _serve(settings: Settings) -> None:
    config = load_config(settings.metrics_config, settings.prometheus_url)
    service = Service(ROLE, settings)
    matcher = PodMatcher(service.cache, config, service.pauses.on)
    service.pauses.on_change(lambda _: matcher.forget_pods())
    async with query_session() as session:
        sampler, grants = Sampler(service, matcher, config, session, settings.period), service.node_scales(GRANTED)
        proposer = Proposer(service, matcher, sampler, grants, settings.period)
        Reporter(service, matcher, grants, proposer, settings.period, settings.reports_per_second)
        await service.run()
