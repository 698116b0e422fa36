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
    holders: dict[str, str] = {}


LEASES = Subject(
    "leases",
    ("service",),
    LeaseTable,
    Stream("trimtab-leases", ("leases",), internal_format=1),
    "The replicas of one service and the partitions that each holds.",
)
