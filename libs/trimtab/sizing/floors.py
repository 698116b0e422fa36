"""The least CPU that a container is left with, in millicores."""

_PROBES = 100  # a quota of 10 ms in each 100 ms, in which an interpreter or a JVM still answers a probe
_SHARE_OF_TEMPLATE = 4


def default_floor(template: int) -> int:
    """For a container whose limit follows its request: a quarter of its template, and at least 100m."""
    return min(max(-(-template // _SHARE_OF_TEMPLATE), _PROBES), template)
