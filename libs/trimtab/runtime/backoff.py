"""How long to wait after a failure."""

import random


def backoff(failures: int, *, first: float = 0.25, most: float = 30.0) -> float:
    """Doubles with each failure in a row. The jitter keeps replicas from retrying in step."""
    return min(first * 2.0 ** min(failures - 1, 30), most) * random.uniform(0.8, 1.0)
