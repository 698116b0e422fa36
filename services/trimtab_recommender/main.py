"""The recommender service."""

from trimtab.matching.assembly import matcher_for
from trimtab.matching.settings import SizingSettings
from trimtab.metrics.config import load_config
from trimtab.runtime.service import Service
from trimtab_recommender.proposer import Proposer
from trimtab_recommender.role import ROLE


async def main(*, settings: SizingSettings = SizingSettings()) -> None:
    """Propose each pod's size from its signals."""
    config = load_config(settings.metrics_config, settings.prometheus_url)  # for the names of the sources
    service = Service(ROLE, settings)
    Proposer(service, matcher_for(service, config), settings.period)
    await service.run()
