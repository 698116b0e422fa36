"""A set's `spec.autoscaling`: buffers of idle servers and of free capacity, which may change by schedule."""

from typing import Annotated

from trimtab.api.meta import Model, Time
from trimtab.api.schema import checked, doc, keyed_by, rule, rules

MOST_SERVERS = 10_000

Replicas = Annotated[int, checked(minimum=0, maximum=MOST_SERVERS)]
ORDERED_BOUNDS = rules(
    rule(
        "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
        "minReplicas is above maxReplicas",
    )
)
_LEAST = checked(minimum=0, pattern=r"^([0-9]{1,9}(\.[0-9]{1,9})?|[0-9]{1,2}%)$")
_MOST = checked(minimum=0, pattern=r"^[0-9]{1,2}%$")
_REPLICAS = checked(minimum=0, maximum=MOST_SERVERS)
_BUFFERS = checked(maxProperties=100)


class CapacityBuffer(Model, frozen=True):
    """The free places to keep in one counter or list, summed over the servers that can be allocated or filled."""

    min_available: Annotated[int | str, doc('A count, or their share of all places, as "20%".'), _LEAST] = 0
    max_available: Annotated[
        int | str | None, doc("Idle servers are removed while more places than this are free."), _MOST
    ] = None


class Between(Model, frozen=True):
    """The dates outside which a schedule does not apply."""

    start: Time | None = None
    end: Time | None = None


class ActivePeriod(Model, frozen=True):
    """A window that opens at each firing of a cron expression."""

    start_cron: Annotated[str, doc("Five fields, or @daily and its like."), checked(minLength=1, maxLength=256)]
    duration: Annotated[str, doc("Such as 90m or 4h."), checked(minLength=1, maxLength=32)]
    timezone: Annotated[str, doc("An IANA name. UTC if absent."), checked(maxLength=64)] = ""


class Schedule(Model, frozen=True):
    """While it applies, each field that it gives replaces the one in autoscaling."""

    name: Annotated[str, checked(minLength=1, maxLength=63)]
    between: Between = Between()
    active_period: ActivePeriod | None = None
    min_available: Annotated[int | str | None, _LEAST] = None
    max_available: Annotated[int | str | None, _MOST] = None
    min_replicas: Annotated[int | None, _REPLICAS] = None
    max_replicas: Annotated[int | None, _REPLICAS] = None
    counters: Annotated[dict[str, CapacityBuffer] | None, _BUFFERS] = None
    lists: Annotated[dict[str, CapacityBuffer] | None, _BUFFERS] = None


class Autoscaling(Model, frozen=True):
    """Sets replicas so that some servers are always idle, or some places always free."""

    min_available: Annotated[
        int | str, doc('Idle servers to keep: a count, or their share of the set, as "0.2" or "20%".'), _LEAST
    ] = 0
    max_available: Annotated[
        int | str | None, doc('Idle servers beyond this count, or this share as "30%", are removed.'), _MOST
    ] = None
    min_replicas: Replicas = 0
    max_replicas: Replicas = MOST_SERVERS
    scale_down_delay_seconds: Annotated[
        int,
        doc("How long a server is surplus or WaitToBeDeleted before it goes. 30 if absent."),
        checked(minimum=0, maximum=86400),
    ] = 30
    counters: Annotated[dict[str, CapacityBuffer], doc("By the names in spec.counters."), _BUFFERS] = {}
    lists: Annotated[dict[str, CapacityBuffer], doc("By the names in spec.lists."), _BUFFERS] = {}
    schedules: Annotated[
        tuple[Annotated[Schedule, ORDERED_BOUNDS], ...],
        doc("The first that applies is in force."),
        keyed_by("name"),
        checked(maxItems=32),
    ] = ()
