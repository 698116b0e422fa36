"""Follows every service's leases, which tell who is running and what troubles them."""

from datetime import datetime

from trimtab.bus.follower import Delivery
from trimtab.messages.leases import LEASES, LeaseTable
from trimtab.runtime.replicas import ServiceStatus, service_status

# These are missed even if they have never run. Any other is then taken to be turned off.
_LOOP = ("watcher", "collector", "recommender", "contention", "resizer", "aggregator")


class Health:
    stream = LEASES.stream

    def __init__(self) -> None:
        self._tables: dict[str, LeaseTable] = {}
        self.caught_up = False

    def services(self, now: datetime) -> list[ServiceStatus]:
        names = dict.fromkeys((*_LOOP, *sorted(self._tables)))
        return [service_status(name, self._tables.get(name), now) for name in names]

    def reset(self) -> None:
        self._tables.clear()

    def accept(self, delivery: Delivery) -> None:
        if (values := LEASES.values(delivery.subject)) is None:
            raise ValueError("the subject names no service")
        self._tables[values[0]] = LEASES.decode(delivery.payload)
