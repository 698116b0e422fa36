"""GameServer: one server of a fleet. The API is OpenKruise Game's."""

from enum import StrEnum
from typing import Annotated

from msgspec import field

from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.labels import VALUE_PATTERN
from trimtab.api.meta import Model, Object, Time
from trimtab.api.pod import PodStatus, ProbedCondition
from trimtab.api.schema import OPEN, checked, doc
from trimtab.api.size import Requirements

# The opsStates that have a meaning. Any other label value is allowed too.
IDLE = "None"
ALLOCATED = "Allocated"
RESERVED = "Reserved"  # by a game, through the Agones SDK
MAINTAINING = "Maintaining"
WAIT_TO_BE_DELETED = "WaitToBeDeleted"
KILL = "Kill"


class State(StrEnum):
    CREATING = "Creating"
    READY = "Ready"
    NOT_READY = "NotReady"
    CRASH = "Crash"
    PRE_UPDATE = "PreUpdate"
    UPDATING = "Updating"
    PRE_DELETE = "PreDelete"
    DELETING = "Deleting"
    UNKNOWN = "Unknown"


class Override(Model, frozen=True):
    """This server's own image and size for one container. Both change in the running pod."""

    name: str
    image: str = ""
    resources: Annotated[Requirements, OPEN] = field(default_factory=Requirements)


class GameServerSpec(Model, frozen=True):
    """Edited by people, matchmakers and service qualities."""

    ops_state: Annotated[
        str,
        doc("None, Allocated, Maintaining, WaitToBeDeleted, Kill, or a label value of your own."),
        checked(pattern=VALUE_PATTERN, maxLength=63),
    ] = ""
    update_priority: Annotated[int | str, doc("Higher is updated first.")] = 0
    deletion_priority: Annotated[int | str, doc("Higher is removed first.")] = 0
    network_disabled: Annotated[bool, doc("Cuts the server off from outside traffic.")] = False
    containers: Annotated[tuple[Override, ...], checked(maxItems=64)] = ()
    # In the spec, so that one write can allocate a server and take its places.
    counters: Annotated[dict[str, Counter], checked(maxProperties=100)] = {}
    lists: Annotated[dict[str, ValueList], checked(maxProperties=100)] = {}


class NetworkPort(Model, frozen=True):
    """One port of an address."""

    name: str
    protocol: str = ""
    port: int | str = 0


class PortRange(Model, frozen=True):
    """A run of ports. No built-in network reports one."""

    protocol: str = ""
    port_range: str = ""


class Address(Model, frozen=True):
    """One way to reach a server."""

    ip: str
    ports: tuple[NetworkPort, ...] = ()
    end_point: str = ""
    port_range: PortRange | None = None


class NetworkStatus(Model, frozen=True):
    """The server's addresses. A state is Ready, NotReady or Waiting."""

    network_type: str = ""
    desired_network_state: str = ""
    current_network_state: str = ""
    internal_addresses: tuple[Address, ...] = ()
    external_addresses: tuple[Address, ...] = ()
    create_time: Time | None = None
    last_transition_time: Time | None = None


class QualityCondition(Model, frozen=True):
    """The last verdict of one service quality that was acted on."""

    name: str
    status: str = ""
    result: str = ""
    last_probe_time: Time | None = None
    last_transition_time: Time | None = None
    last_action_transition_time: Time | None = None


class GameServerStatus(Model, frozen=True):
    """What the server's pod is doing."""

    desired_state: str = ""
    current_state: str = ""
    update_priority: int | str | None = None
    deletion_priority: int | str | None = None
    pod_status: Annotated[PodStatus, OPEN] = PodStatus()
    last_transition_time: Time | None = None
    conditions: tuple[ProbedCondition, ...] = ()
    service_qualities_conditions: tuple[QualityCondition, ...] = ()
    network_status: NetworkStatus = NetworkStatus()


class GameServer(Object, frozen=True):
    """One server of a GameServerSet, with the name of its pod."""

    spec: GameServerSpec = GameServerSpec()
    status: GameServerStatus = GameServerStatus()

    @property
    def ops_state(self) -> str:
        return self.spec.ops_state or IDLE
