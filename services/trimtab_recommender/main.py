"""The recommender service."""

from trimtab.matching.pod_matcher import PodMatcher
from trimtab.matching.settings import SizingSettings
from trimtab.metrics.config import load_config
from trimtab.runtime.service import Service
from trimtab_recommender.proposer import Proposer
from trimtab_recommender.role import ROLE


async def main(*, settings: SizingSettings = SizingSettings()) -> None:
    """Propose each pod's size from its signals."""
    config = load_config(settings.metrics_config, settings.prometheus_url)  # for the names of the sources
    service = Service(ROLE, settings)
    matcher = PodMatcher(service.cache, config, service.pauses.on)
    service.pauses.on_change(lambda _: matcher.forget_pods())
    Proposer(service, matcher, settings.period)
    await service.run()
