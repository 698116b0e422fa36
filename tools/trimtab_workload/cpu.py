"""How Linux hands out CPU: a node's cores by weight, and a container's quota by period."""

import math
from collections.abc import Sequence
from typing import NamedTuple

CFS_PERIOD = 0.1  # seconds
SMALLEST_QUOTA = 0.01  # cores; the kernel enforces nothing under 1 ms a period
_SMALLEST_WEIGHT = 0.002  # cores; the two shares of a container with no request


class Claim(NamedTuple):
    """One container on a node, in cores."""

    request: float
    quota: float  # infinite with no limit
    demand: float  # what it would use now, if nothing held it back

    @property
    def weight(self) -> float:
        return max(self.request, _SMALLEST_WEIGHT)

    @property
    def wanted(self) -> float:
        return min(self.demand, self.quota)


def cores_available(capacity: float, claims: Sequence[Claim]) -> list[float]:
    """How fast each container can run: on what the others leave, or on its share by request if the node is full."""
    spare = capacity - sum(claim.wanted for claim in claims)
    if spare >= 0:
        shares = [claim.wanted + spare for claim in claims]
    else:
        level = _cores_per_weight(capacity, claims)
        shares = [claim.weight * level for claim in claims]
    return [min(max(share, claim.weight), claim.quota) for share, claim in zip(shares, claims, strict=True)]


def _cores_per_weight(capacity: float, claims: Sequence[Claim]) -> float:
    """Those who want less than their share are served first, and leave the rest to the others."""
    level, weights = 0.0, sum(claim.weight for claim in claims)
    for claim in sorted(claims, key=lambda claim: claim.wanted / claim.weight):
        level = capacity / weights
        if claim.wanted >= claim.weight * level:
            break
        capacity -= claim.wanted
        weights -= claim.weight
    return level


def throttled_share(used: float, quota: float, cpu_per_request: float) -> float:
    """The share of periods in which the quota runs out. `used` and `quota` are in cores.

    Requests come in bursts, so this happens well before the mean use reaches the quota. It is the chance that a
    queue at this utilisation holds more requests than one period's quota pays for.
    """
    if math.isinf(quota):
        return 0
    return math.pow(min(used / quota, 1), quota * CFS_PERIOD / cpu_per_request)
