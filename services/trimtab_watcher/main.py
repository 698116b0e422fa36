"""The watcher service. Its partitions are the kinds, so that each has one writer."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.catalogue import WATCHED
from trimtab.api.kinds import POD
from trimtab.bus import streams
from trimtab.bus.connection import SupersededError
from trimtab.errors import UnavailableError
from trimtab.messages.catalogue import STREAMS
from trimtab.messages.decisions import JOURNAL
from trimtab.runtime.service import Service
from trimtab.runtime.settings import ServiceSettings
from trimtab.runtime.telemetry import log
from trimtab.text import listed
from trimtab_watcher.crd_guard import CrdGuard
from trimtab_watcher.ledger import Ledger
from trimtab_watcher.mirror import FAULT_TOPIC, Mirror
from trimtab_watcher.role import GUARDED, ROLE

_KINDS = {kind.token: kind for kind in WATCHED}


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    stream_replicas: Annotated[int, Parameter(validator=Number(gte=1, lte=5))] = 1
    """Copies of each NATS stream. Use 3 with a NATS cluster."""
    ignored_groups: str = ""
    """API groups to report as not installed, separated by commas: those that another project still serves."""
    journal_hours: Annotated[int, Parameter(validator=Number(gte=1, lte=24 * 366))] = int(JOURNAL.max_age / 3600)
    """How long decisions are kept."""
    journal_mib: Annotated[int, Parameter(validator=Number(gte=1, lte=2**20))] = JOURNAL.max_bytes // 2**20
    """The size at which the oldest decisions go."""


async def main(*, settings: Settings = Settings()) -> None:
    """Watch the cluster and publish every change on the bus."""
    service = Service(ROLE, settings, partitions=list(_KINDS))
    replicas = settings.stream_replicas
    ignored = listed(settings.ignored_groups)
    guards = {
        each.kind: CrdGuard(each, name, service) for name, each in GUARDED.items() if each.kind.group not in ignored
    }

    async def mirror(token: str) -> float:
        kind = _KINDS[token]
        namespaces = settings.scopes if kind.namespaced and kind is not POD else [""]
        try:
            with suppress(SupersededError):  # the stream has changed under us; load it again
                ledger = Ledger(service.bus, kind)
                found = Mirror(
                    kind, namespaces, service.kube, ledger, service.problems, service.faults, guards.get(kind)
                )
                await (found.ignore() if kind.group in ignored else found.run())
        finally:
            service.problems.forget(token)
            service.faults.clear_all(FAULT_TOPIC, kind)
        return 0.25

    async def keep_journal() -> None:
        """Control goes on without it, so a NATS that has no room for it leaves us ready."""
        journal = replace(JOURNAL, max_age=3600 * settings.journal_hours, max_bytes=settings.journal_mib * 2**20)
        try:
            await streams.ensure(service.bus, journal, replicas)
        except UnavailableError as error:
            if service.problems.is_new(("journal", str(error))):
                log.warning("there is no journal; check --journal-mib against NATS's storage", cause=str(error))

    async def keep_streams() -> None:
        while True:
            try:
                for stream in STREAMS:
                    await (keep_journal() if stream is JOURNAL else streams.ensure(service.bus, stream, replicas))
                service.problems.clear("streams")
            except UnavailableError as error:
                service.problems.report("streams", str(error))
            await asyncio.sleep(0.5 if service.problems.current() else 10)

    for guard in guards.values():
        service.always(guard.run)
    service.background(keep_streams)
    service.controller("mirror", mirror, keys=_KINDS.keys, partition=str)
    await service.run()
