"""Who is running, and who does which part of the work. Internal: the format may change with any release."""

from trimtab.api.meta import Model, Time
from trimtab.messages.subject import Stream, Subject


class Member(Model, frozen=True):
    """One replica. Its peers take it for dead when this entry stops changing; they never compare clocks."""

    renewed_at: Time
    lease_seconds: float
    version: str = ""
    cache_age: float | None = None
    problems: tuple[str, ...] = ()


class LeaseTable(Model, frozen=True):
    """All leases of one service, in one value that is only ever replaced by compare-and-set."""

    members: dict[str, Member] = {}
    # Each member's partitions. A release that divides the work anew must give this field another type: replicas that
    # cannot read each other's tables never work at the same time. With 16 partitions it was each partition's member.
    holders: dict[str, tuple[str, ...]] = {}


LEASES = Subject(
    "leases",
    ("service",),
    LeaseTable,
    Stream("trimtab-leases", ("leases",), internal_format=1),
    "The replicas of one service and the partitions that each holds.",
)
