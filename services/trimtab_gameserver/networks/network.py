"""What a networkType has to say for itself. Keeping its objects and its status is common to all."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from trimtab.api import labels
from trimtab.api.core import Service
from trimtab.api.game import keys
from trimtab.api.game.server import Address
from trimtab.api.game.server_set import NetworkParameter
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab_gameserver.networks.shared_ports import Demand, Listeners

CONF = "spec.network.networkConf"

TakePorts = Callable[[int], Sequence[int]]
TakeListeners = Callable[[Demand], Listeners]


class Addresses(NamedTuple):
    internal: tuple[Address, ...]
    external: tuple[Address, ...]


class Parameter(NamedTuple):
    place: str
    value: str

    def error(self, cause: str, remedy: str = "") -> InputError:
        return InputError(self.place, cause, remedy)

    def items(self) -> list["Parameter"]:
        """The parts between commas."""
        return [Parameter(self.place, part.strip()) for part in self.value.split(",") if part.strip()]

    def port(self) -> int:
        if not re.fullmatch(r"[0-9]{1,5}", self.value) or not 0 < int(self.value) < 65536:
            raise self.error(f"{self.value[:40]!r} is not a port", "write a number from 1 to 65535")
        return int(self.value)

    def with_protocols(self) -> tuple["Parameter", tuple[str, ...]]:
        """Splits `7777/UDP`."""
        port, _, protocol = self.value.partition("/")
        known = {"": ("TCP",), "TCP": ("TCP",), "UDP": ("UDP",), "TCPUDP": ("TCP", "UDP")}
        if (protocols := known.get(protocol.strip().upper())) is None:
            raise self.error(f"{protocol[:40]!r} is not a protocol", "use TCP, UDP or TCPUDP")
        return Parameter(self.place, port.strip()), protocols

    def annotation(self) -> tuple[str, str]:
        key, separator, value = self.value.partition(": ")
        if not separator or not labels.is_key(key.lower()):
            raise self.error("it is not an annotation", "write it as key: value")
        if key.startswith(keys.OURS):
            raise self.error(f"the key {key} is reserved")
        return key, value

    def among(self, containers: Sequence[str]) -> tuple[str, ...]:
        """The containers that it lists."""
        for name in self.items():
            if name.value not in containers:
                raise name.error(f"the template has no container {name.value[:63]!r}")
        return tuple(name.value for name in self.items())


class Parameters:
    def __init__(self, conf: Sequence[NetworkParameter]) -> None:
        self._conf = conf

    def all(self, name: str) -> list[Parameter]:
        return [parameter for given, parameter in self if given == name]

    def required(self, name: str) -> list[Parameter]:
        if not (found := [parameter for parameter in self.all(name) if parameter.items()]):
            raise InputError(CONF, f"{name} is missing")
        return found

    def last(self, name: str) -> Parameter:
        return (self.all(name) or [Parameter("", "")])[-1]

    def flag(self, name: str) -> bool:
        given = self.last(name)
        if given.value.lower() not in ("", "true", "t", "1", "false", "f", "0"):
            raise given.error(f"{given.value[:40]!r} is neither true nor false")
        return given.value.lower() in ("true", "t", "1")

    def __iter__(self) -> Iterator[tuple[str, Parameter]]:
        for index, each in enumerate(self._conf):
            yield each.name, Parameter(f"{CONF}[{index}]", each.value.strip())


class Network(ABC):
    type: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]
    changes_in_place: ClassVar[bool] = True  # whether new parameters suit a running pod
    has_service: ClassVar[bool] = True

    fixed: bool = False  # its objects belong to the set, and so outlive pods
    stays_reachable: tuple[str, ...] = ()  # containers whose in-place update does not stop traffic

    @abstractmethod
    def __init__(self, given: Parameters, containers: Sequence[str]) -> None:
        """Raises InputError."""

    def prepare(self, spec: Json, take_ports: TakePorts) -> None:  # noqa: B027 - most types leave the pod alone
        """Edit the spec of a pod that is about to be created."""

    def service(self, id_: int, take_listeners: TakeListeners) -> Json | None:
        """The metadata and the spec of the server's Service, if it has one, but for its selector."""
        return None

    def ingress(self, name: str, id_: int) -> Json | None:
        """The metadata and the spec of the server's Ingress, if it has one."""
        return None

    @abstractmethod
    def addresses(self, pod: Pod, id_: int, node_address: str, service: Service | None) -> Addresses | None:
        """None while a port or an address is still missing."""


def for_id(text: str, id_: int) -> str:
    return text.replace("<id>", str(id_))


def given_fields(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
