"""What the workload model knows about one Service, and no sidecar could measure. No service reads it."""

from msgspec import Struct


class Figures(Struct, rename="camel"):
    rate: float = 0  # requests per second, now
    response_time: float = 0  # seconds, now
    arrived: float = 0  # requests so far
    late: float = 0  # those that arrived while their pod was over the SLA's target
    failed: float = 0  # requests so far that were dropped, refused or cut off, or that found no ready pod
