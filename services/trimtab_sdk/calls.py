"""The SDK's messages and calls, as in proto/agones. gRPC and REST are two ways to these."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from trimtab.messages.sdk import (
    AddValue,
    Code,
    RefusedError,
    RemoveValue,
    SdkState,
    SdkView,
    SetAnnotation,
    SetLabel,
    UpdateCounter,
    UpdateList,
)
from trimtab.runtime.grpc import message_classes
from trimtab_sdk.health import HealthCheck
from trimtab_sdk.server import Server

MESSAGES = message_classes(
    {
        "Empty": "",
        "KeyValue": "string key, string value",
        "Duration": "int64 seconds",
        "GameServer": "ObjectMeta object_meta, Spec spec, Status status",
        "ObjectMeta": "string name, string namespace, string uid, string resource_version, int64 generation,"
        "int64 creation_timestamp, int64 deletion_timestamp, {}string annotations, {}string labels",
        "Spec": "Health health",
        "Health": "bool disabled, int32 period_seconds, int32 failure_threshold, int32 initial_delay_seconds",
        "Status": "string state, string address, *Port ports, Empty players, {}CounterStatus counters,"
        "{}ListStatus lists, *Address addresses",
        "Address": "string type, string address",
        "Port": "string name, int32 port",
        "CounterStatus": "int64 count, int64 capacity",
        "ListStatus": "int64 capacity, *string values",
        "Name": "string name",  # both GetCounterRequest and GetListRequest
        "Counter": "string name, int64 count, int64 capacity",
        "CounterUpdateRequest": "string name, Int64Value count, Int64Value capacity, int64 countDiff",
        "UpdateCounterRequest": "CounterUpdateRequest counterUpdateRequest",
        "List": "string name, int64 capacity, *string values",
        "UpdateListRequest": "List list, FieldMask update_mask",
        "ListValue": "string name, string value",  # both AddListValueRequest and RemoveListValueRequest
    }
)
STABLE, BETA = "agones.dev.sdk.SDK", "agones.dev.sdk.beta.SDK"
_LIST_FIELDS = ("name", "capacity", "values")


class Call(NamedTuple):
    service: str
    request: str
    reply: str
    answer: Callable[[Any], Awaitable[Any]]


class Sdk:
    def __init__(self, server: Server, health: HealthCheck) -> None:
        self.server, self.health = server, health
        self.calls = {
            "Ready": Call(STABLE, "Empty", "Empty", lambda _: self._set_state(SdkState.READY)),
            "Allocate": Call(STABLE, "Empty", "Empty", lambda _: self._set_state(SdkState.ALLOCATED)),
            "Reserve": Call(STABLE, "Duration", "Empty", lambda ask: self._set_state(SdkState.RESERVED, ask.seconds)),
            "Shutdown": Call(STABLE, "Empty", "Empty", lambda _: self._set_state(SdkState.SHUTDOWN)),
            "GetGameServer": Call(STABLE, "Empty", "GameServer", self._get_game_server),
            "SetLabel": Call(STABLE, "KeyValue", "Empty", lambda ask: self._set(SetLabel(ask.key, ask.value))),
            "SetAnnotation": Call(
                STABLE, "KeyValue", "Empty", lambda ask: self._set(SetAnnotation(ask.key, ask.value))
            ),
            "GetCounter": Call(BETA, "Name", "Counter", self._get_counter),
            "UpdateCounter": Call(BETA, "UpdateCounterRequest", "Counter", self._update_counter),
            "GetList": Call(BETA, "Name", "List", self._get_list),
            "UpdateList": Call(BETA, "UpdateListRequest", "List", self._update_list),
            "AddListValue": Call(BETA, "ListValue", "List", lambda ask: self._edit(AddValue(ask.name, ask.value))),
            "RemoveListValue": Call(
                BETA, "ListValue", "List", lambda ask: self._edit(RemoveValue(ask.name, ask.value))
            ),
        }

    async def watch(self) -> AsyncIterator[Any]:
        async for view in self.server.watch():
            yield self._game_server(view)

    async def _set_state(self, state: SdkState, seconds: int = 0) -> Any:
        await self.server.set_state(state, seconds)
        return MESSAGES["Empty"]()

    async def _set(self, change: SetLabel | SetAnnotation) -> Any:
        await self.server.change(change)
        return MESSAGES["Empty"]()

    async def _get_game_server(self, _: Any) -> Any:
        return self._game_server(await self.server.read())

    async def _get_counter(self, request: Any) -> Any:
        return _counter(await self.server.read(), request.name)

    async def _update_counter(self, request: Any) -> Any:
        asked = request.counterUpdateRequest
        capacity, count = (
            getattr(asked, name).value if asked.HasField(name) else None for name in ("capacity", "count")
        )
        if capacity is None and count is None and not asked.countDiff:
            raise RefusedError(Code.INVALID_ARGUMENT, "give a count, a capacity or a countDiff other than 0")
        view = await self.server.change(UpdateCounter(asked.name, capacity, count, asked.countDiff))
        return _counter(view, asked.name)

    async def _get_list(self, request: Any) -> Any:
        return _list(await self.server.read(), request.name)

    async def _update_list(self, request: Any) -> Any:
        asked, paths = request.list, request.update_mask.paths
        if not (request.HasField("list") and request.HasField("update_mask")):
            raise RefusedError(Code.INVALID_ARGUMENT, "give a list and an update_mask")
        if unknown := [path for path in paths if path not in _LIST_FIELDS]:
            raise RefusedError(Code.INVALID_ARGUMENT, f"a list has no field {unknown[0][:80]!r}")
        capacity = asked.capacity if "capacity" in paths else None
        return await self._edit(UpdateList(asked.name, capacity, tuple(asked.values) if "values" in paths else None))

    async def _edit(self, change: UpdateList | AddValue | RemoveValue) -> Any:
        return _list(await self.server.change(change), change.name)

    def _game_server(self, view: SdkView) -> Any:
        about = {
            "name": view.name,
            "namespace": view.namespace,
            "uid": view.uid,
            "resource_version": view.resource_version,
            "generation": view.generation,
            "creation_timestamp": int(view.created_at.timestamp()),
            "deletion_timestamp": int(view.deleted_at.timestamp()) if view.deleted_at else 0,
            "annotations": view.annotations,
            "labels": view.labels,
        }
        fields = msgspec.structs.asdict
        status = {
            "state": view.state.value,
            "address": view.address,
            "addresses": list(map(fields, view.addresses)),
            "ports": list(map(fields, view.ports)),
            "counters": {name: fields(counter) for name, counter in view.counters.items()},
            "lists": {name: fields(values) for name, values in view.lists.items()},
        }
        return MESSAGES["GameServer"](object_meta=about, spec={"health": fields(self.health.health)}, status=status)


def _counter(view: SdkView, name: str) -> Any:
    counter = view.counter(name)
    return MESSAGES["Counter"](name=name, count=counter.count, capacity=counter.capacity)


def _list(view: SdkView, name: str) -> Any:
    values = view.value_list(name)
    return MESSAGES["List"](name=name, capacity=values.capacity, values=values.values)
