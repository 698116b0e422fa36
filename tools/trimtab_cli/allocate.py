"""`trimtab allocate`."""

import sys
import time
import uuid
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter
from cyclopts.validators import Number
from msgspec.structs import replace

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
    ServerState,
)
from trimtab_cli.allocate_flags import counter_actions, list_actions, pairs, places_wanted, priority_of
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
    state: Sequence[ServerState] = ("Ready",),
    increment: Sequence[str] = (),
    decrement: Sequence[str] = (),
    add_value: Sequence[str] = (),
    delete_value: Sequence[str] = (),
    counter_available: Sequence[str] = (),
    list_available: Sequence[str] = (),
    contains: Sequence[str] = (),
    priority: Sequence[str] = (),
    ttl_seconds: Annotated[int, Parameter(validator=Number(gte=0, lte=86400))] = 0,
    confirm: bool = False,
    bus: BusFlags = BusSettings(),
    output: Output = "table",
) -> None:
    """Take an idle game server, or places on a running one. Exits with 1 if there is none.

    Args:
        sets: GameServerSets, in the order of preference. Without any, every set of the namespace will do.
        selector: KEY=VALUE labels that the GameServer must have, separated by commas.
        request_id: The same id gets the same server. By default a new one is made.
        scheduling: Packed prefers the node with the most allocated servers, and Distributed the one with the fewest.
        label: A KEY=VALUE label to add until the release. A gs-sync/ key also reaches the pod.
        annotation: The same for an annotation.
        state: Ready takes an idle server, and Allocated joins a match. Give both in the order of preference.
        increment: COUNTER=AMOUNT to add. Only a server with room for it is taken.
        decrement: COUNTER=AMOUNT to subtract.
        add_value: LIST=VALUE to add. Only a server with room for all the values is taken.
        delete_value: LIST=VALUE to remove.
        counter_available: COUNTER=N, the free places that the server must have at least.
        list_available: LIST=N, the same for a list.
        contains: LIST=VALUE that the server must hold.
        priority: Counter:NAME or List:NAME prefers the fullest server, and with :Descending the emptiest.
        ttl_seconds: Kill the server unless the allocation is confirmed in this time.
        confirm: Confirm the allocation of --request-id, in place of making one.
    """
    if confirm and not request_id:
        raise InputError("--confirm", "it needs the --request-id of the allocation")
    request_id, namespace = request_id or str(uuid.uuid4()), namespace or context_namespace()
    names = [name.rpartition("/")[2] for name in sets]
    wanted = dict(pairs("--selector", [pair for each in selector for pair in each.split(",")]))
    places = places_wanted(counter_available, list_available, contains)
    selectors = tuple(
        replace(places, game_server_set=name, match_labels=wanted, game_server_state=each)
        for each in state
        for name in names or [""]
    )
    metadata = AllocationMetadata(dict(pairs("--label", label)), dict(pairs("--annotation", annotation)))
    changes = counter_actions(increment, decrement), list_actions(add_value, delete_value)
    priorities = tuple(map(priority_of, priority))
    request = AllocationRequest(
        namespace, request_id, selectors, scheduling, metadata, ttl_seconds, *changes, priorities
    )
    reply = await _ask(bus, AllocationConfirmation(namespace, request_id) if confirm else request)

    if output == "json":
        print_json({"requestId": request_id} | msgspec.to_builtins(reply))
    elif reply.state == "Allocated":
        addresses = " ".join(text for address in reply.external_addresses for text in _spelled(address))
        row = [reply.game_server_name, reply.node_name, addresses or reply.pod_ip, request_id]
        headings = ["SERVER", "NODE", "ADDRESS", "REQUEST"]
        if taken := _taken(reply):
            headings, row = [*headings, "TAKEN"], [*row, taken]
        stdout.print(table(headings, [row]), crop=False, width=1000)
    if reply.state != "Allocated":
        missing = f"no server is allocated to {request_id}" if confirm else _no_server(namespace, names, state)
        progress(f"trimtab: {missing if reply.state == 'UnAllocated' else 'others were quicker each time; try again'}")
        sys.exit(1)


def _no_server(namespace: str, sets: Sequence[str], states: Sequence[ServerState]) -> str:
    """The allocator answers the same for a fleet that is dry and for one that does not exist."""
    remedy = f"; see `trimtab explain gss/{sets[0]} -n {namespace}`" if sets else ""
    return f"no {'server' if 'Allocated' in states else 'idle server'} in {namespace} matches{remedy}"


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


def _taken(reply: AllocationReply) -> str:
    counters = [f"{name}={each.count}/{each.capacity}" for name, each in reply.counters.items()]
    return " ".join(counters + [f"{name}={each.count}/{each.capacity}" for name, each in reply.lists.items()])


def _spelled(address: Address) -> list[str]:
    if not address.ip:  # an Ingress names its ports by their paths
        return [f"{address.end_point}{port.name}" for port in address.ports]
    return [f"{address.ip}:{port.port}/{port.protocol}" for port in address.ports]
