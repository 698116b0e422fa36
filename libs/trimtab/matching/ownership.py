"""Who decides what when several SLAs match one pod: the oldest, and then the first by name."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from trimtab.api.core import Service
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.errors import InputError


def selected(sla: ServiceLevelAgreement, services: Iterable[Service]) -> list[Service]:
    """A malformed selector selects none."""
    with suppress(InputError):
        sla.spec.service.selector.validate("")
        return [service for service in services if sla.spec.service.selector.matches(service.metadata.labels)]
    return []


def seniority(sla: ServiceLevelAgreement) -> tuple[datetime, str]:
    """The lowest wins."""
    return sla.metadata.creation_timestamp or datetime.max.replace(tzinfo=UTC), sla.metadata.name


def count_owner(slas: Sequence[ServiceLevelAgreement]) -> ServiceLevelAgreement:
    """Of the SLAs that have won a pod's containers, the one that speaks for the number of such pods.

    It is the oldest that bounds its replicas. If none does, it is the oldest, and the count is left alone.
    """
    return min(slas, key=lambda sla: (sla.spec.replica_bounds is None, seniority(sla)))
