"""The collector service."""

import uvloop

from trimtab.matching.pod_matcher import PodMatcher
from trimtab.matching.settings import SizingSettings
from trimtab.metrics.config import load_config
from trimtab.metrics.prometheus import query_session
from trimtab.runtime.service import Service
from trimtab_collector.collector import Collector
from trimtab_collector.role import ROLE
from trimtab_collector.sampling import Sampler


def main(*, settings: SizingSettings = SizingSettings()) -> None:
    """Measure each managed pod's requests and usage."""
    uvloop.run(_serve(settings))  # with a request to every pod in every period, the loop itself is much of the cost


async def _serve(settings: SizingSettings) -> None:
    config = load_config(settings.metrics_config, settings.prometheus_url)
    service = Service(ROLE, settings)
    matcher = PodMatcher(service.cache, config, lambda *_: None)  # a paused pod is measured like any other
    async with query_session() as session:
        Collector(service, matcher, Sampler(service, matcher, config, session, settings.period), settings.period)
        await service.run()
