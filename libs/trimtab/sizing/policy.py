"""What an SLA asks for, as numbers."""

from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.api.scrape import Scrape
from trimtab.api.size import UNBOUNDED
from trimtab.api.sla import UTILISATION, MemoryPolicy
from trimtab.sizing.laws import DEFAULT_LAW

USAGE_ALONE = ""  # in place of a source


class Bounds(NamedTuple):
    default: int = 0
    least: int = 0
    most: int = UNBOUNDED

    def clamp(self, amount: int) -> int:
        return min(max(amount, self.least), self.most)


@dataclass(frozen=True, kw_only=True)
class Policy:
    container: str
    target: float
    source: str
    law: str = DEFAULT_LAW
    port: int = 0
    scrape: Scrape | None = None
    preview: bool = False
    scales_limits: bool = True
    cpu: Bounds = field(default_factory=Bounds)
    memory: Bounds = field(default_factory=Bounds)
    percentile: float = 0  # 0 for the mean
    utilisation: float = UTILISATION
    memory_policy: MemoryPolicy = "Grow"
    kept_peak: float = 0
    warm_up: float = 0
    warm_up_cpu: int = 0
    counted: bool = False

    @property
    def has_latency(self) -> bool:
        return self.source != USAGE_ALONE
