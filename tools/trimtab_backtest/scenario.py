"""The service that is modelled, and what goes wrong with it. The defaults are the reference backtest."""

from dataclasses import dataclass
from typing import Literal

from trimtab.api.sla import Survive

STEP = 5  # seconds
USAGE_EVERY = 3  # steps, as metrics-server is commonly run
ZONES = 3
NEW_NODE = 180  # seconds
PROMETHEUS_DELAY = 30  # seconds; a scrape's age, and half of a rate's window

Signals = Literal["agent", "prometheus"]
Mishap = Literal[
    "varying-cost",
    "drifting-cost",
    "random-balancing",
    "rollout",
    "lost-zone",
    "packed-nodes",
    "quota-bursts",
    "bursting",
    "real-seconds",
]


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Times are in seconds, and sizes in cores."""

    service_time: float = 0.02
    target: float = 0.2
    wait: float = 0
    start_up: float = 60
    metric_delay: float = 0
    pod_cores: float = 1
    max_cores: float = 4
    survive: Survive = "Pod"
    mishaps: frozenset[Mishap] = frozenset()
    seed: int = 0
    min_replicas: int = 1  # of the HPA
    scale_in: float | None = None  # the HPA's stabilisation window, if it is not the default
    utilisation: float | None = None  # trimtab's target, for an SLA with no response time
    signals: Signals | None = None  # trimtab's; the reference has a sidecar's latency and metrics-server's usage

    @property
    def has_quota(self) -> bool:
        return "bursting" not in self.mishaps

    @property
    def packed(self) -> bool:
        return "packed-nodes" in self.mishaps

    @property
    def pod_delay(self) -> float:
        """From a pod's creation until it serves."""
        return self.start_up + NEW_NODE * self.packed
