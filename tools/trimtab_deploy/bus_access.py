"""Each NATS user's permissions, derived from what its service declares."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote

from trimtab.api.schema import Json
from trimtab.bus.connection import inbox_prefix
from trimtab.messages import allocation
from trimtab.messages.catalogue import CALLS, STREAMS
from trimtab.messages.decisions import JOURNAL
from trimtab.messages.leases import LEASES
from trimtab.messages.nodescales import GRANTED
from trimtab.messages.notices import NOTICES
from trimtab.messages.reconcile import CLUSTER
from trimtab.messages.subject import Stream
from trimtab.runtime.role import Role
from trimtab_deploy.roles import WITH_AGENT

VIEWER_USER = "viewer"  # reads what `status`, `top` and `explain` show
CLI_USER = "cli"  # and also asks the simulator, and allocates
MATCHMAKER_USER = "matchmaker"
ROUTES_USER = "routes"  # between the servers of a cluster
USERS = (*(role.name for role in WITH_AGENT), VIEWER_USER, CLI_USER, MATCHMAKER_USER, ROUTES_USER)


def users(passwords: Mapping[str, str]) -> list[Json]:
    """The `users` of a server's `authorization` block."""
    clients = Role(VIEWER_USER), Role(CLI_USER, asks=CALLS), Role(MATCHMAKER_USER, asks=allocation.CALLS)
    publishes = {role.name: set(_publishes(role)) for role in WITH_AGENT}
    publishes[CLI_USER] = {_api("STREAM.MSG.GET", stream) for stream in (CLUSTER, LEASES.stream, NOTICES.stream)}
    publishes[CLI_USER].update(_following([CLUSTER, GRANTED.stream, JOURNAL]))
    publishes[VIEWER_USER] = publishes[CLI_USER]
    return [
        {
            "user": role.name,
            "password": passwords[role.name],
            "permissions": _permissions(role, publishes.get(role.name, ())),
        }
        for role in (*WITH_AGENT, *clients)
    ]


def server_config(entries: list[Json]) -> str:
    """NATS reads JSON as a value of its own format."""
    return f"authorization: {json.dumps({'users': entries}, indent=2)}\n"


def cluster_config(password: str, servers: Sequence[str]) -> str:
    """For the inside of a server's `cluster` block."""
    routes = [f"nats-route://{ROUTES_USER}:{quote(password, safe='')}@{server}" for server in servers]
    return f"authorization: {json.dumps({'user': ROUTES_USER, 'password': password})}\nroutes: {json.dumps(routes)}\n"


def _permissions(role: Role, publishes: Iterable[str]) -> Json:
    subscribes = [] if role.on_every_node else [f"{inbox_prefix(role.name)}.>"]
    subscribes += [call.subject for call in role.answers]
    subscribes += [subject.pattern for subject in role.shares]
    return {
        "publish": {"allow": sorted({*publishes, *(call.subject for call in role.asks)})},
        "subscribe": {"allow": subscribes + ["$SRV.>"] * bool(role.answers)},
    } | ({"allow_responses": True} if role.answers else {})


def _publishes(role: Role) -> Iterator[str]:
    yield from (subject.pattern for subject in role.publishes)
    if role.on_every_node:
        return
    yield from (LEASES.name(role.name), f"{NOTICES.name(role.name)}.*")
    yield _api("STREAM.MSG.GET", LEASES.stream)
    followed = [subject.stream for subject in role.follows] + [CLUSTER] * (bool(role.caches) or role.owns_streams)
    yield from _following(followed)
    for stream in {subject.stream for subject in (*role.publishes, *role.shares)} - {JOURNAL}:
        yield from (_api(f"STREAM.{verb}", stream) for verb in ("MSG.GET", "INFO"))
    if role.owns_streams:
        yield from (
            _api(f"STREAM.{verb}", stream) for stream in STREAMS for verb in ("INFO", "CREATE", "UPDATE", "DELETE")
        )
        yield from (_api(f"STREAM.MSG.{verb}", CLUSTER) for verb in ("GET", "DELETE"))
        yield _api("STREAM.MSG.GET", NOTICES.stream)  # so that `trimtab status` runs in its container


def _following(streams: Iterable[Stream]) -> Iterator[str]:
    for stream in streams:
        create = _api("CONSUMER.CREATE", stream)
        yield from (_api("STREAM.INFO", stream), create, f"{create}.>")
        yield _api("CONSUMER.INFO", stream) + ".*"
        # From 2.14, a server may put its domain and the account's hash before the stream.
        yield from (f"$JS.FC.{stream.name}.>", f"$JS.FC.*.*.{stream.name}.>")


def _api(call: str, stream: Stream) -> str:
    return f"$JS.API.{call}.{stream.name}"
