"""A revision: one version of a set's template and network. Revisions are compared with each other, never with a pod."""

import copy
from dataclasses import dataclass
from functools import cached_property

from trimtab.api import labels, quantity
from trimtab.api.decoding import convert
from trimtab.api.game.sdk import SdkServer
from trimtab.api.game.server_set import GameServerSet, NetworkSpec
from trimtab.api.meta import Model
from trimtab.api.pod import Container, PodSpec
from trimtab.api.schema import Json
from trimtab.api.size import RESOURCES, Requirements
from trimtab.errors import InputError
from trimtab_gameserver.networks.network import Network
from trimtab_gameserver.networks.registry import network_of
from trimtab_gameserver.sdk import sidecar
from trimtab_gameserver.stored import canonical, fingerprint, tidied

TEMPLATE = "spec.gameServerTemplate"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class Content(Model, frozen=True):
    """What is hashed, and what a ControllerRevision stores."""

    metadata: Json = {}
    spec: Json = {}
    network: NetworkSpec | None = None
    sdk_server: SdkServer | None = None

    @classmethod
    def of(cls, owner: GameServerSet) -> "Content":
        template = owner.spec.game_server_template
        metadata, spec = tidied([template.metadata, template.spec], TEMPLATE)
        return cls(metadata, spec, owner.spec.network, owner.spec.sdk_server)


class Metadata(Model, frozen=True):
    """All that is taken from a template's metadata. A namespace or an owner in it is not."""

    name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()

    @classmethod
    def read(cls, written: object, place: str) -> "Metadata":
        metadata = convert(written, cls, place)
        for key, value in metadata.labels.items():
            if not (labels.is_key(key) and labels.is_value(value)):
                raise InputError(f"{place}.labels", f"{key[:80]!r}: {value[:80]!r} is not a valid label")
        for key in metadata.annotations:
            if not labels.is_key(key.lower()):
                raise InputError(f"{place}.annotations", f"{key[:80]!r} is not a valid key")
        return metadata


@dataclass(frozen=True, eq=False)
class Revision:
    name: str
    content: Content
    labels: dict[str, str]
    annotations: dict[str, str]
    finalizers: tuple[str, ...]
    containers: dict[str, Container]
    network: Network | None

    @classmethod
    def of(cls, set_name: str, content: Content) -> "Revision":
        """Raises InputError if no server can be made of it."""
        metadata = Metadata.read(content.metadata, f"{TEMPLATE}.metadata")
        containers = _checked_containers(content.spec)
        if sdk := content.sdk_server:
            sidecar.check(sdk, convert(content.spec, PodSpec))
            _check_quantities(sdk.resources or Requirements(), "spec.sdkServer.resources")
        return cls(
            f"{set_name}-{fingerprint(content)}",
            content,
            metadata.labels,
            metadata.annotations,
            metadata.finalizers,
            containers,
            network_of(content.network, list(containers)) if content.network else None,
        )

    @cached_property
    def metadata_hash(self) -> str:
        return fingerprint([self.labels, self.annotations])

    @property
    def game_container(self) -> str:
        """The one whose process holds the match."""
        sdk = self.content.sdk_server
        named = (sdk and sdk.container) or self.annotations.get(_DEFAULT_CONTAINER, "")
        return named if named in self.containers else next(iter(self.containers))

    def size_of(self, container: str, override: Requirements | None = None) -> Requirements:
        """CPU and memory as the API server would store them: a limit stands in for a missing request."""
        own, more = self.containers[container].resources, override or Requirements()
        requests, limits = own.requests | more.requests, own.limits | more.limits
        limits = {name: limits[name] for name in RESOURCES if name in limits}
        return Requirements(limits | {name: requests[name] for name in RESOURCES if name in requests}, limits)

    def reaches_in_place(self, new: "Revision") -> bool:
        """Whether a running pod can be brought from this revision to the other. A resize cannot unset a value."""
        return self._skeleton == new._skeleton and all(
            self.size_of(name).requests.keys() <= new.size_of(name).requests.keys()
            and self.size_of(name).limits.keys() <= new.size_of(name).limits.keys()
            for name in self.containers
        )

    @cached_property
    def _skeleton(self) -> str:
        """All that cannot change in a running pod."""
        spec = copy.deepcopy(self.content.spec)
        for container in spec["containers"]:
            container.pop("image", None)
            resources = container["resources"] = container.get("resources", {})
            for side in ("requests", "limits"):
                resources[side] = {name: v for name, v in resources.get(side, {}).items() if name not in RESOURCES}
        network = self.network.type if self.network and self.network.changes_in_place else self.content.network
        sdk = (self.content.sdk_server, self.game_container) if self.content.sdk_server else None
        return canonical([spec, network, self.finalizers, sdk])


def _checked_containers(written: Json) -> dict[str, Container]:
    place = f"{TEMPLATE}.spec"
    spec = convert(written, PodSpec, place)
    if not spec.containers:
        raise InputError(f"{place}.containers", "there is none")
    if written.get("restartPolicy", "Always") not in ("Always", ""):
        raise InputError(f"{place}.restartPolicy", "a server's containers are always restarted", "remove it")
    if spec.active_deadline_seconds is not None:
        raise InputError(f"{place}.activeDeadlineSeconds", "a server has no deadline", "remove it")
    for index, container in enumerate(spec.containers):
        _check_quantities(container.resources, f"{place}.containers[{index}].resources")
    return {container.name: container for container in spec.containers}


def _check_quantities(resources: Requirements, place: str) -> None:
    for amount in (*resources.requests.values(), *resources.limits.values()):
        try:
            quantity.parse(amount)
        except ValueError as error:
            raise InputError(place, str(error)) from error
