"""The resizer service."""

from dataclasses import dataclass

from trimtab.runtime.service import Service
from trimtab.runtime.settings import Positive, ServiceSettings
from trimtab_resizer.reconciler import Resizer
from trimtab_resizer.role import ROLE


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    writes_per_second: Positive = 100
    """Resizes a second, over all replicas. Pods that miss their target go first."""


async def main(*, settings: Settings = Settings()) -> None:
    """Apply grants to running pods."""
    service = Service(ROLE, settings)
    Resizer(service, settings.writes_per_second)
    await service.run()
