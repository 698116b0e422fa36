"""A set as its last pass left it, and one server of it. Every decision is a function of these values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.game.match import in_match
from trimtab.api.game.server import ALLOCATED, IDLE, KILL, RESERVED, GameServer, State
from trimtab.api.game.server_set import GameServerSet, RollingUpdate, SetSpec
from trimtab.api.meta import Key
from trimtab.api.pause import ActivePause
from trimtab.api.pod import Pod
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.networks.network import Network


class Lifecycle(StrEnum):
    PREPARING_NORMAL = "PreparingNormal"
    NORMAL = "Normal"
    PREPARING_UPDATE = "PreparingUpdate"
    UPDATING = "Updating"
    UPDATED = "Updated"
    PREPARING_DELETE = "PreparingDelete"


_STATES: dict[str, State] = {
    Lifecycle.UPDATING: State.UPDATING,
    Lifecycle.PREPARING_UPDATE: State.PRE_UPDATE,
    Lifecycle.PREPARING_DELETE: State.PRE_DELETE,
}


@dataclass(frozen=True)
class Stall:
    """Why no pod of the set may be created, removed or updated until a person acts."""

    reason: str
    message: str


@dataclass(frozen=True)
class Fleet:
    owner: GameServerSet
    revisions: Mapping[str, Revision]
    update: Revision | None  # None only while a set that has never been valid is stalled
    managed: Ids = field(default_factory=Ids)
    retired: Ids = field(default_factory=Ids)  # reserved, or left by a scale-down
    stall: Stall | None = None
    orders: Mapping[int, Revision] = field(default_factory=dict)  # the pods that may be created now
    overflow: frozenset[int] = frozenset()  # kept from removal or update by protection alone
    pause: ActivePause | None = None
    surge: Ids = field(default_factory=Ids)  # the managed ids that were added for an update

    @property
    def spec(self) -> SetSpec:
        return self.owner.spec

    @property
    def rolling(self) -> RollingUpdate:
        return self.spec.update_strategy.rolling_update

    @property
    def max_surge(self) -> int:
        """A percentage is rounded up, and so is at least 1."""
        if (written := self.rolling.max_surge) is None:
            written = "25%" if self.spec.autoscaling else 0
        if isinstance(written, int):
            return written
        return math.ceil(priority(written.removesuffix("%")) * max(1, self.spec.replicas) / 100)

    @property
    def max_unavailable(self) -> int:
        written = self.rolling.max_unavailable
        return 0 if written in (0, "0%") and self.max_surge else budget(written, self.spec.replicas)

    def key_of(self, id_: int) -> Key:
        return Key(self.owner.metadata.namespace, f"{self.owner.metadata.name}-{id_}")


class Server:
    """One id, and whatever bears its name. A pass reads these many times, so the common facts are worked out once."""

    def __init__(
        self, fleet: Fleet, id_: int, named_pod: Pod | None = None, named_game: GameServer | None = None
    ) -> None:
        self.fleet, self.id, self.managed = fleet, id_, id_ in fleet.managed
        self.named_pod, self.named_game = named_pod, named_game
        controller = named_pod.metadata.controller if named_pod else None
        self.pod = pod = named_pod if controller and controller.uid == fleet.owner.metadata.uid else None
        self.game = named_game if named_game and self._is_current(named_game) else None
        self.in_match = in_match(self.game, named_pod if pod or self.adoptable else None)
        written = self.game.ops_state if self.game else IDLE
        self.ops_state = ALLOCATED if self.in_match and written == IDLE else written
        self.lifecycle = lifecycle_of(pod) if pod else ""
        self.revision_name = pod.metadata.labels.get(keys.REVISION, "") if pod else ""
        self.present = pod is not None and pod.metadata.deletion_timestamp is None and not pod.finished
        self.state = state_of(pod)

    def _is_current(self, game: GameServer) -> bool:
        """Not if it belongs to an earlier pod or set. Until there is a new pod, its last word, such as Kill, counts."""
        if (controller := game.metadata.controller) is None or (controller.kind == "Pod" and self.named_pod is None):
            return True
        return controller.uid in (self.fleet.owner.metadata.uid, self.named_pod and self.named_pod.metadata.uid)

    @property
    def key(self) -> Key:
        return self.fleet.key_of(self.id)

    @property
    def adoptable(self) -> bool:
        about = self.named_pod.metadata if self.named_pod else None
        if about is None or about.controller or about.deletion_timestamp:
            return False
        return about.labels.get(keys.OWNER) == self.fleet.owner.metadata.name

    @property
    def protected(self) -> bool:
        """Any list but an empty one protects a match and a reservation."""
        states = self.fleet.spec.protected_ops_states
        return bool(states) and self.ops_state != KILL and (self.in_match or self.ops_state in (RESERVED, *states))

    @property
    def is_extra(self) -> bool:
        """Whether it only stands in during an update. Under autoscaling, one that is put to use becomes ordinary."""
        return self.id in self.fleet.surge and (self.ops_state == IDLE or self.fleet.spec.autoscaling is None)

    @property
    def fenced(self) -> bool:
        """Whether it is marked for removal, and so can no longer be allocated."""
        return self.game is not None and self.game.metadata.labels.get(keys.DELETING) == "true"

    @property
    def marked_for(self) -> str:
        """The revision that it was chosen to be updated to."""
        return self.game.metadata.annotations.get(keys.UPDATING, "") if self.game else ""

    @property
    def live(self) -> bool:
        pod = self.named_pod if self.present or self.adoptable else None
        return pod is not None and lifecycle_of(pod) != Lifecycle.PREPARING_DELETE

    @property
    def revision(self) -> Revision | None:
        """The pod's revision. The newest stands in for one that we have no record of."""
        return self.fleet.revisions.get(self.revision_name, self.fleet.update)

    @property
    def network(self) -> Network | None:
        return self.revision.network if self.revision else None

    @property
    def available_from(self) -> datetime | None:
        if self.pod is None or self.lifecycle != Lifecycle.NORMAL or self.state is not State.READY:
            return None
        gate, since = self.pod.condition(keys.UPDATE_GATE), self.pod.ready_since
        if since is None or (gate and gate.status != "True"):
            return None
        return since + timedelta(seconds=self.fleet.rolling.min_ready_seconds)

    def available(self, now: datetime) -> bool:
        since = self.available_from
        return since is not None and (since <= now or not self.fleet.rolling.min_ready_seconds)  # clocks differ

    def is_ready_and_idle(self, now: datetime) -> bool:
        """Whether a match could begin on it."""
        if self.game is None or self.ops_state != IDLE or self.marked_for or self.game.spec.network_disabled:
            return False
        reachable = self.network is None or self.game.status.network_status.current_network_state == "Ready"
        return reachable and self.available(now)


def lifecycle_of(pod: Pod) -> str:
    return pod.metadata.labels.get(keys.LIFECYCLE, Lifecycle.NORMAL)


def state_of(pod: Pod | None) -> State:
    if pod is None:
        return State.CREATING
    if pod.metadata.deletion_timestamp:
        return State.DELETING
    if pod.status.phase == "Failed":
        return State.CRASH
    if state := _STATES.get(lifecycle_of(pod)):
        return state
    if pod.status.phase == "Running":
        return State.READY if pod.ready_since else State.NOT_READY
    return State.CREATING if pod.status.phase == "Pending" else State.UNKNOWN


def priority(written: int | str) -> int:
    """Anything but an integer counts as 0."""
    digits = str(written).removeprefix("-")
    return int(written) if digits.isascii() and digits.isdecimal() and len(digits) < 19 else 0


def budget(written: int | str, replicas: int) -> int:
    """A maxUnavailable as a count."""
    return max(1, written if isinstance(written, int) else priority(written.removesuffix("%")) * replicas // 100)
