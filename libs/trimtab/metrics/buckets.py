"""How far a histogram can be trusted at a target."""

import math
from collections.abc import Iterable


def bucket_ratio(edges: Iterable[float], target: float) -> float:
    """How coarse the buckets are at the target. Outside the finite edges, a histogram says nothing."""
    finite = [edge for edge in edges if 0 < edge < math.inf]
    below = max((edge for edge in finite if edge <= target), default=0)
    above = min((edge for edge in finite if edge >= target), default=math.inf)
    return min(above / below, 1000) if below else 1000
