"""Each NATS user's permissions, derived from what its service declares."""

import json
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from trimtab.api.crd import Json
from trimtab.bus.connection import inbox_prefix
from trimtab.messages.catalogue import STREAMS
from trimtab.messages.leases import LEASES
from trimtab.messages.reconcile import CLUSTER
from trimtab.messages.subject import Stream
from trimtab.runtime.role import Role
from trimtab_deploy.roles import ROLES

CLI_USER = "cli"
ROUTES_USER = "routes"  # between the servers of a cluster
USERS = (*(role.name for role in ROLES), CLI_USER, ROUTES_USER)


def users(passwords: Mapping[str, str]) -> list[Json]:
    """The `users` of a server's `authorization` block."""
    publishes = {role.name: sorted(set(_publishes(role))) for role in ROLES}
    publishes[CLI_USER] = [_api("STREAM.MSG.GET", stream) for stream in (CLUSTER, LEASES.stream)]
    return [
        {
            "user": name,
            "password": passwords[name],
            "permissions": {"publish": {"allow": subjects}, "subscribe": {"allow": [f"{inbox_prefix(name)}.>"]}},
        }
        for name, subjects in publishes.items()
    ]


def server_config(entries: list[Json]) -> str:
    """NATS reads JSON as a value of its own format."""
    return f"authorization: {json.dumps({'users': entries}, indent=2)}\n"


def cluster_config(password: str, servers: Sequence[str]) -> str:
    """For the inside of a server's `cluster` block."""
    routes = [f"nats-route://{ROUTES_USER}:{quote(password, safe='')}@{server}" for server in servers]
    return f"authorization: {json.dumps({'user': ROUTES_USER, 'password': password})}\nroutes: {json.dumps(routes)}\n"


def _publishes(role: Role) -> Iterator[str]:
    yield from (subject.pattern for subject in role.publishes)
    yield LEASES.name(role.name)
    yield _api("STREAM.MSG.GET", LEASES.stream)
    followed = [subject.stream for subject in role.follows] + [CLUSTER] * (bool(role.caches) or role.owns_streams)
    for stream in followed:
        yield from (
            _api("STREAM.INFO", stream),
            _api("CONSUMER.CREATE", stream),
            _api("CONSUMER.CREATE", stream) + ".>",
        )
        yield from (_api("CONSUMER.INFO", stream) + ".*", f"$JS.FC.{stream.name}.>")
    if role.owns_streams:
        yield from (
            _api(f"STREAM.{verb}", stream) for stream in STREAMS for verb in ("INFO", "CREATE", "UPDATE", "DELETE")
        )
        yield from (_api(f"STREAM.MSG.{verb}", CLUSTER) for verb in ("GET", "DELETE"))


def _api(call: str, stream: Stream) -> str:
    return f"$JS.API.{call}.{stream.name}"
