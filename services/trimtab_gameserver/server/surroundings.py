"""What a step may look at besides its server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api.core import Node, Service
from trimtab.api.game.server import GameServer
from trimtab.api.meta import Object
from trimtab.api.storage import PersistentVolume, PersistentVolumeClaim
from trimtab_gameserver.networks.network import TakeListeners
from trimtab_gameserver.networks.shared_ports import Listeners
from trimtab_gameserver.sdk.sidecar import Sidecars


@dataclass(frozen=True)
class Surroundings:
    now: datetime
    node: Node | None = None
    service: Service | None = None
    ingress: Object | None = None
    claims: Mapping[str, PersistentVolumeClaim] = field(default_factory=dict)  # the server's, and its pod's
    volumes: Mapping[str, PersistentVolume] = field(default_factory=dict)
    deleted_game: GameServer | None = None  # as it last was, if it went during a match
    sidecars: Sidecars | None = None
    take_ports: Callable[[int], Sequence[int]] = lambda count: range(8000, 8000 + count)
    take_listeners: TakeListeners = lambda demand: Listeners(demand.balancers[0], (*demand.allowed[: demand.size],))
