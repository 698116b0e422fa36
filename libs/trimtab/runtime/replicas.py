"""How a service is doing, as its table of leases tells."""

from datetime import datetime

from msgspec import Struct

from trimtab.messages.leases import LeaseTable
from trimtab.runtime.partitions import PREDECESSOR


class Replica(Struct, rename="camel"):
    name: str
    version: str
    partitions: int
    cache_age: float | None
    problems: tuple[str, ...]


class ServiceStatus(Struct):
    name: str
    ready: bool
    replicas: list[Replica]


def service_status(name: str, leases: LeaseTable | None, now: datetime) -> ServiceStatus:
    leases = leases or LeaseTable()
    replicas = [
        Replica(
            replica,
            member.version,
            len(leases.holders.get(replica, ())),
            member.cache_age and round(member.cache_age, 1),
            member.problems,
        )
        for replica, member in sorted(leases.members.items())
        if replica != PREDECESSOR and (now - member.renewed_at).total_seconds() < member.lease_seconds
    ]
    return ServiceStatus(name, any(replica.partitions and not replica.problems for replica in replicas), replicas)
