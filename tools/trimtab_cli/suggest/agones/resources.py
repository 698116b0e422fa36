"""The fields of Agones' resources that carry over, with Agones' defaults. Any other field is named in a note."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import fields

from trimtab.api.game.autoscaling import Between
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.game.sdk import Health
from trimtab.api.kinds import Kind
from trimtab.api.meta import Model, Object
from trimtab.api.schema import Json

Count = Annotated[int, Meta(ge=0)]
Amount = Count | Annotated[str, Meta(pattern=r"^[0-9]{1,3}%$")]
PortNumber = Annotated[int, Meta(ge=0, le=65535)]


class Metadata(Model, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Port(Model, frozen=True):
    name: str = ""
    port_policy: Literal["Dynamic", "Static", "Passthrough", "None"] = "Dynamic"
    container: str = ""
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    protocol: Literal["UDP", "TCP", "TCPUDP"] = "UDP"
    range: str = "default"


class SdkServer(Model, frozen=True):
    grpc_port: PortNumber = 9357
    http_port: PortNumber = 9358
    log_level: str = "Info"


class Eviction(Model, frozen=True):
    safe: Literal["Never", "OnUpgrade", "Always"] = "Never"


class PodTemplate(Model, frozen=True):
    spec: Json
    metadata: Metadata = Metadata()


class GameServerSpec(Model, frozen=True):
    template: PodTemplate
    container: str = ""
    ports: tuple[Port, ...] = ()
    health: Health = Health()
    sdk_server: SdkServer = SdkServer()
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}
    eviction: Eviction = Eviction()
    scheduling: str = ""  # the Fleet's replaces it


class GameServerTemplate(Model, frozen=True):
    spec: GameServerSpec
    metadata: Metadata = Metadata()


class RollingUpdate(Model, frozen=True):
    max_surge: Amount = "25%"
    max_unavailable: Amount = "25%"


class Strategy(Model, frozen=True):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class FleetSpec(Model, frozen=True):
    template: GameServerTemplate
    replicas: Count = 0
    scheduling: Literal["Packed", "Distributed"] = "Packed"
    strategy: Strategy = Strategy()


class Fleet(Object, frozen=True):
    spec: FleetSpec


class BufferPolicy(Model, frozen=True):
    buffer_size: Amount
    max_replicas: Count
    min_replicas: Count = 0


class CapacityPolicy(Model, frozen=True):
    key: str
    buffer_size: Amount
    max_capacity: Count
    min_capacity: Count = 0


class ActivePeriod(Model, frozen=True):
    start_cron: str = ""
    duration: str = ""
    timezone: str = ""


class SchedulePolicy(Model, frozen=True):
    policy: "Policy"
    between: Between = Between()
    active_period: ActivePeriod = ActivePeriod()


class Policy(Model, frozen=True):
    type: str
    id: str = ""  # in a chain
    buffer: BufferPolicy | None = None
    counter: CapacityPolicy | None = None
    list_: CapacityPolicy | None = field(default=None, name="list")
    schedule: SchedulePolicy | None = None
    chain: tuple["Policy", ...] = ()
    webhook: Json = {}
    wasm: Json = {}


class FleetAutoscalerSpec(Model, frozen=True):
    fleet_name: str
    policy: Policy
    sync: Json = {}  # how often Agones looks. trimtab acts on each change


class FleetAutoscaler(Object, frozen=True):
    spec: FleetAutoscalerSpec


FLEET = Kind("Fleet", "agones.dev/v1", "fleets", Fleet)
FLEET_AUTOSCALER = Kind("FleetAutoscaler", "autoscaling.agones.dev/v1", "fleetautoscalers", FleetAutoscaler)


def unread_fields(written: object, read: object, place: str) -> Iterator[str]:
    """The places of what was written with a value, and has no field in the type that it was read into."""
    if isinstance(written, list) and isinstance(read, tuple):
        for index, pair in enumerate(zip(written, read, strict=True)):
            yield from unread_fields(*pair, f"{place}[{index}]")
    elif isinstance(written, dict) and isinstance(read, Struct | dict):
        known = (
            read if isinstance(read, dict) else {each.encode_name: getattr(read, each.name) for each in fields(read)}
        )
        for name, value in written.items():
            if name in known:
                yield from unread_fields(value, known[name], f"{place}.{name}")
            elif value not in ({}, []):
                yield f"{place}.{name}"
