"""KEDA's external scaler, as in proto/keda/externalscaler.proto. Any replica answers for any set."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Stream

from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.game.server import IDLE
from trimtab.api.game.server_set import SetSummary
from trimtab.api.meta import Key
from trimtab.errors import InputError
from trimtab.runtime.cache import Cache
from trimtab.runtime.grpc import message_classes
from trimtab_gameserver.fleet.buffer import Buffer, Census
from trimtab_gameserver.fleet.places import Family, Places, fresh
from trimtab_gameserver.fleet.scaling import recorded_members, recorded_surge
from trimtab_gameserver.view import View

_METRIC = "gssReplicas"
_MESSAGES = message_classes(
    {
        "Entry": "string key, string value",
        "ScaledObjectRef": "string name, string namespace, *Entry metadata",
        "IsActiveResponse": "bool result",
        "Figure": "string name, int64 value",
        "Figures": "*Figure figures",  # both GetMetricSpecResponse and GetMetricsResponse
        "GetMetricsRequest": "ScaledObjectRef target, string name",
    }
)


class Scaler:
    def __init__(self, cache: Cache, view: View) -> None:
        self._cache, self._view = cache, view

    def __mapping__(self) -> Mapping[str, Handler]:
        target, active, figures = (_MESSAGES[name] for name in ("ScaledObjectRef", "IsActiveResponse", "Figures"))
        unary, request = Cardinality.UNARY_UNARY, _MESSAGES["GetMetricsRequest"]
        handlers = {
            "IsActive": Handler(
                _unary(lambda ref: active(result=Buffer.is_active(*self._read(ref)))), unary, target, active
            ),
            "StreamIsActive": Handler(_silence, Cardinality.UNARY_STREAM, target, active),
            "GetMetricSpec": Handler(_unary(lambda _: _figure(1)), unary, target, figures),
            "GetMetrics": Handler(
                _unary(lambda asked: _figure(Buffer.replicas(*self._read(asked.target)))), unary, request, figures
            ),
        }
        return {f"/externalscaler.ExternalScaler/{name}": handler for name, handler in handlers.items()}

    def _read(self, target: Any) -> tuple[Buffer, Census]:
        given = {entry.key: entry.value.strip() or None for entry in target.metadata}
        buffer = Buffer.parse(given.get("minAvailable"), given.get("maxAvailable"), "metadata")
        if stale_reason := self._cache.stale_reason((GAME_SERVER_SET, GAME_SERVER)):
            raise GRPCError(Status.UNAVAILABLE, stale_reason)
        key = Key(target.namespace, target.name)
        if (owner := self._view[GAME_SERVER_SET].get(key)) is None:
            raise GRPCError(
                Status.NOT_FOUND, f"there is no GameServerSet {str(key)[:200]}; name the ScaledObject as its set"
            )
        if (managed := recorded_members(owner)) is None:
            raise GRPCError(Status.UNAVAILABLE, f"the GameServerSet {key} has no servers yet")
        ordinary = managed - recorded_surge(owner)
        games = (self._view[GAME_SERVER].get(Key(key.namespace, f"{key.name}-{id_}")) for id_ in ordinary)
        servers = [(game.ops_state if game else IDLE, game) for game in games]
        census = Census.of(ops_state for ops_state, _ in servers)
        if named := _counter_or_list(given, owner):
            least, most = buffer.in_servers(Places.of(owner.spec, *named, servers), census.idle)
            buffer = Buffer.parse(least, most, "metadata")
        return buffer, census


def _counter_or_list(given: Mapping[str, str | None], owner: SetSummary) -> tuple[Family, str] | None:
    """The one whose free places the trigger counts, in place of idle servers."""
    counter, list_ = given.get("counter"), given.get("list")
    if counter and list_:
        raise InputError("metadata", "it names both a counter and a list", "give each a trigger of its own")
    if not (name := counter or list_):
        return None
    family: Family = "counters" if counter else "lists"
    fresh(owner.spec, family, name, "metadata")
    return family, name


def _figure(value: int) -> Any:
    return _MESSAGES["Figures"](figures=[{"name": _METRIC, "value": value}])


def _unary(answer: Callable[[Any], Any]) -> Callable[[Stream[Any, Any]], Awaitable[None]]:
    async def handle(stream: Stream[Any, Any]) -> None:
        if (request := await stream.recv_message()) is None:
            raise GRPCError(Status.INVALID_ARGUMENT, "the request is missing")
        try:
            await stream.send_message(answer(request))
        except InputError as error:
            raise GRPCError(Status.INVALID_ARGUMENT, str(error)) from error

    return handle


async def _silence(stream: Stream[Any, Any]) -> None:
    await stream.recv_message()
