"""`trimtab status`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from trimtab.api.catalogue import WATCHED
from trimtab.api.meta import Key
from trimtab.api.names import some_of
from trimtab.api.pause import ActivePause
from trimtab.bus.connection import Bus, BusSettings
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.messages.leases import LEASES
from trimtab.messages.notices import NOTICES, AgentCoverage, Notices, PauseNotice
from trimtab.messages.reconcile import STALE_AFTER, SYNCED
from trimtab.runtime import clock
from trimtab.runtime.replicas import ServiceStatus, service_status
from trimtab_cli.connecting import connected
from trimtab_cli.finding.flags import ReadingFlags, bus_of
from trimtab_cli.output import Output, print_json, printable, stdout, table
from trimtab_cli.pausing import marks
from trimtab_deploy.roles import OPTIONAL, ROLES


class KindStatus(Struct):
    kind: str
    state: str
    age: float | None = None
    problem: str = ""


class ObjectFault(Struct):
    kind: str
    namespace: str
    name: str
    service: str  # the first that gives this cause
    cause: str


class Status(Struct, rename="camel"):
    healthy: bool
    services: list[ServiceStatus]
    cache: list[KindStatus]
    pauses: list[PauseNotice]
    faults: list[ObjectFault]
    unlisted_faults: int
    agents: AgentCoverage


async def status(*, flags: ReadingFlags = ReadingFlags(), output: Output = "table") -> None:
    """Show the services, the age of the cache, the pauses and the objects at fault.

    Exits with 1 if a service is not ready.
    """
    async with bus_of(flags) as settings:
        found = await read_status(settings)
    if not flags.names_a_bus() and (stored := await _stored_pauses(flags)) is not None:
        found.pauses = stored
    if output == "json":
        print_json(found)
    else:
        _print(found)
    if not found.healthy:
        sys.exit(1)


async def read_status(settings: BusSettings) -> Status:
    async with connected(settings) as bus:
        services = []
        for role in ROLES:
            leases, _ = await bus.last(LEASES, (role.name,))
            if leases or role not in OPTIONAL:  # one that has never run is taken to be turned off
                services.append(service_status(role.name, leases, clock.now()))
        kinds = []
        for kind in WATCHED:
            if synced := (await bus.last(SYNCED, (kind.token,)))[0]:
                age = round((clock.now() - synced.time).total_seconds(), 1)
                kinds.append(
                    KindStatus(kind.name, "Stale" if age > STALE_AFTER else synced.availability, age, synced.problem)
                )
            else:
                kinds.append(KindStatus(kind.name, "Waiting"))
        notices = await _notices_of(services, bus)
    pauses = list(dict.fromkeys(pause for _, each in notices for pause in each.pauses))
    unlisted = sum(each.unlisted_faults for _, each in notices)
    healthy = all(service.ready for service in services)
    return Status(healthy, services, kinds, pauses, _faults_in(notices), unlisted, _agents_in(notices))


async def _stored_pauses(cluster: KubeSettings) -> list[PauseNotice] | None:
    """Unlike the services' word, they are there at once, and also while no service runs. None if they are not."""
    with suppress(InputError, UnavailableError):
        async with Kube(cluster, "trimtab") as kube:
            pauses, missing_permissions = await marks.visible(kube, "")
        return None if missing_permissions else [PauseNotice.of(ActivePause.of(pause)) for pause in pauses]
    return None


async def _notices_of(services: Sequence[ServiceStatus], bus: Bus) -> list[tuple[str, Notices]]:
    """Each running replica's, with the name of its service."""
    found = []
    for service in services:
        for replica in service.replicas:
            notices, _ = await bus.last(NOTICES, (service.name, replica.name))
            found.append((service.name, notices or Notices()))
    return found


def _faults_in(notices: Sequence[tuple[str, Notices]]) -> list[ObjectFault]:
    """Each cause once, since one service may ignore a field without which another can do nothing."""
    faults: dict[tuple[str, ...], ObjectFault] = {}
    for service, each in notices:
        for fault in each.faults:
            about = fault.kind, fault.namespace, fault.name
            faults.setdefault((*about, fault.cause), ObjectFault(*about, service, fault.cause))
    return [faults[about] for about in sorted(faults)]


def _agents_in(notices: Sequence[tuple[str, Notices]]) -> AgentCoverage:
    shares = [each.agents for _, each in notices if each.agents]
    silent = sorted(node for share in shares for node in share.silent)
    return AgentCoverage(sum(each.nodes for each in shares), sum(each.reporting for each in shares), tuple(silent))


def _print(found: Status) -> None:
    rows = []
    for service in found.services:
        if not service.replicas:
            rows.append([service.name, "-", "-", "-", "not running"])
        for replica in service.replicas:
            state = "; ".join(replica.problems) or ("ready" if replica.partitions else "standing by")
            rows.append([service.name, replica.name, str(replica.partitions), _age(replica.cache_age), state])
    stdout.print(table(["SERVICE", "REPLICA", "PARTITIONS", "CACHE AGE", "STATE"], rows), "")
    kinds = [[kind.kind, _age(kind.age), kind.problem or kind.state] for kind in found.cache]
    stdout.print(table(["KIND", "AGE", "STATE"], kinds))
    agents = found.agents
    if agents.reporting or agents.silent:
        stdout.print()
        _say(f"Agents report from {agents.reporting:,} of the {agents.nodes:,} nodes that have managed pods")
    if agents.silent:
        _say(f"The collector has taken over from silent agents on {some_of(agents.silent, 5)}")
    if found.pauses or found.faults:
        stdout.print()
    for pause in found.pauses:
        covered = " in ".join(filter(None, (pause.target, pause.namespace and f"the namespace {pause.namespace}")))
        reason = f": {pause.reason}" if pause.reason else ""
        _say(f"{pause.mode}: {covered or 'the whole cluster'}, by the {pause.kind} {pause.name}{reason}")
    for fault in found.faults:
        _say(f"At fault: {fault.kind} {Key(fault.namespace, fault.name)}, says the {fault.service}: {fault.cause}")
    if found.unlisted_faults:
        _say(f"At fault: {found.unlisted_faults:,} more, which the logs name")


def _say(line: str) -> None:
    """On one line, where a table would cut or fold a name."""
    stdout.print(printable(line), soft_wrap=True)


def _age(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.0f}s"
