"""What a service reads and writes. Its cache, RBAC rules and bus permissions all derive from this."""

from dataclasses import dataclass
from typing import Any

from trimtab.api.kinds import Kind
from trimtab.messages.call import Call
from trimtab.messages.subject import Subject


@dataclass(frozen=True)
class Permission:
    kind: Kind[Any]
    verbs: tuple[str, ...]
    subresource: str = ""
    names: tuple[str, ...] = ()
    everywhere: bool = False  # also when trimtab is limited to some namespaces

    @property
    def cluster_wide(self) -> bool:
        return self.everywhere or not self.kind.namespaced

    @property
    def resource(self) -> str:
        return f"{self.kind.plural}/{self.subresource}" if self.subresource else self.kind.plural

    def rule(self) -> dict[str, list[str]]:
        rule = {"apiGroups": [self.kind.group], "resources": [self.resource], "verbs": list(self.verbs)}
        return rule | ({"resourceNames": list(self.names)} if self.names else {})


@dataclass(frozen=True)
class Port:
    """A listener besides the one for health. Its address is the setting `<name>_listen`."""

    name: str
    number: int  # in a container


@dataclass(frozen=True)
class Role:
    name: str
    caches: tuple[Kind[Any], ...] = ()
    follows: tuple[Subject[Any], ...] = ()  # every replica receives all of these
    shares: tuple[Subject[Any], ...] = ()  # and of these, only what belongs to its own partitions
    publishes: tuple[Subject[Any], ...] = ()
    answers: tuple[Call[Any, Any], ...] = ()
    asks: tuple[Call[Any, Any], ...] = ()
    ports: tuple[Port, ...] = ()
    permissions: tuple[Permission, ...] = ()
    owns_streams: bool = False
    works_alone: bool = False  # it may be started with no bus
    on_every_node: bool = False  # so it is trusted least: it has no lease, no notices and no use of JetStream
    writes_as: str = ""  # its field manager, if that is not its account

    @property
    def account(self) -> str:
        """Its ServiceAccount."""
        return f"trimtab-{self.name}"
