"""`trimtab allocate`."""

import sys
import time
import uuid
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.game.server import Address
from trimtab.bus.connection import BusSettings
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.kubeconfig import context_namespace
from trimtab.messages.allocation import (
    ALLOCATE,
    CONFIRM,
    AllocationConfirmation,
    AllocationMetadata,
    AllocationReply,
    AllocationRequest,
    ServerSelector,
)
from trimtab_cli.connecting import BusFlags, connected
from trimtab_cli.context import NamespaceFlag
from trimtab_cli.output import Output, print_json, progress, stdout, table

_PATIENCE = 15  # seconds


async def allocate(
    *sets: str,
    namespace: NamespaceFlag = None,
    selector: Annotated[Sequence[str], Parameter(name=["--selector", "-l"])] = (),
    request_id: str | None = None,
    scheduling: Literal["Packed", "Distributed"] = "Packed",
    label: Sequence[str] = (),
    annotation: Sequence[str] = (),
    ttl_seconds: Annotated[int, Parameter(validator=Number(gte=0, lte=86400))] = 0,
    confirm: bool = False,
    bus: BusFlags = BusSettings(),
    output: Output = "table",
) -> None:
    """Take an idle game server. Exits with 1 if there is none.

    Args:
        sets: GameServerSets, in the order of preference. Without any, every set of the namespace will do.
        selector: KEY=VALUE labels that the GameServer must have, separated by commas.
        request_id: The same id gets the same server. By default a new one is made.
        scheduling: Packed prefers the node with the most allocated servers, and Distributed the one with the fewest.
        label: A KEY=VALUE label to add until the release. A gs-sync/ key also reaches the pod.
        annotation: The same for an annotation.
        ttl_seconds: Kill the server unless the allocation is confirmed in this time.
        confirm: Confirm the allocation of --request-id, in place of making one.
    """
    if confirm and not request_id:
        raise InputError("--confirm", "it needs the --request-id of the allocation")
    request_id, namespace = request_id or str(uuid.uuid4()), namespace or context_namespace()
    names = [name.rpartition("/")[2] for name in sets]
    wanted = _pairs("--selector", [pair for each in selector for pair in each.split(",")])
    selectors = tuple(ServerSelector(name, wanted) for name in names or [""])
    metadata = AllocationMetadata(_pairs("--label", label), _pairs("--annotation", annotation))
    request = AllocationRequest(namespace, request_id, selectors, scheduling, metadata, ttl_seconds)
    reply = await _ask(bus, AllocationConfirmation(namespace, request_id) if confirm else request)

    if output == "json":
        print_json({"requestId": request_id} | msgspec.to_builtins(reply))
    elif reply.state == "Allocated":
        addresses = " ".join(text for address in reply.external_addresses for text in _spelled(address))
        row = [reply.game_server_name, reply.node_name, addresses or reply.pod_ip, request_id]
        stdout.print(table(["SERVER", "NODE", "ADDRESS", "REQUEST"], [row]), crop=False, width=1000)
    if reply.state != "Allocated":
        missing = f"no server is allocated to {request_id}" if confirm else _no_server(namespace, names)
        progress(f"trimtab: {missing if reply.state == 'UnAllocated' else 'others were quicker each time; try again'}")
        sys.exit(1)


def _no_server(namespace: str, sets: Sequence[str]) -> str:
    """The allocator answers the same for a fleet that is dry and for one that does not exist."""
    remedy = f"; see `trimtab explain gss/{sets[0]} -n {namespace}`" if sets else ""
    return f"no idle server in {namespace} matches{remedy}"


async def _ask(settings: BusSettings, request: AllocationRequest | AllocationConfirmation) -> AllocationReply:
    """Asking again is safe, since the request keeps its id."""
    deadline = time.monotonic() + _PATIENCE
    async with connected(settings) as bus:
        while True:
            try:
                if isinstance(request, AllocationConfirmation):
                    reply = await bus.ask(CONFIRM, request, _PATIENCE)
                else:
                    reply = await bus.ask(ALLOCATE, request, _PATIENCE)
            except UnavailableError as error:
                raise UnavailableError(f"{error}; try again with --request-id {request.request_id}") from error
            if reply.state != "Contention" or time.monotonic() > deadline:
                return reply


def _pairs(flag: str, given: Sequence[str]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair or pair.partition("=")[0].endswith("!"):
            raise InputError(flag, f"{pair[:80]!r} is not KEY=VALUE")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given)}


def _spelled(address: Address) -> list[str]:
    if not address.ip:  # an Ingress names its ports by their paths
        return [f"{address.end_point}{port.name}" for port in address.ports]
    return [f"{address.ip}:{port.port}/{port.protocol}" for port in address.ports]
