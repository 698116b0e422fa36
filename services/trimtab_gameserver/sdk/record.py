"""What a game has said through the SDK. It is an annotation of its GameServer, written together with each change."""

from msgspec.structs import replace

from trimtab.api.game import keys
from trimtab.api.game.match import in_match
from trimtab.api.game.server import KILL, RESERVED, GameServer
from trimtab.api.meta import Model, Time
from trimtab.api.pod import Pod
from trimtab.messages.sdk import SdkState
from trimtab_gameserver.stored import read_json


class Record(Model, frozen=True):
    pod_uid: str
    sidecar: str = ""
    applied: int = 0  # the last of that sidecar's entries
    ready_at: Time | None = None  # by the node's clock
    image: str = ""  # that the game ran then
    reserved_until: Time | None = None
    ended: SdkState | None = None  # Shutdown or Unhealthy
    labels: tuple[str, ...] = ()  # the keys that the game has set, which go with its pod
    annotations: tuple[str, ...] = ()

    def ready(self, at: Time, pod: Pod) -> "Record":
        """The first time stands, or a game that crashed and came back quickly would pass for the same one."""
        image = game_image(pod)
        return self if self.ready_at and self.image == image else replace(self, ready_at=at, image=image)


def game_container(pod: Pod) -> str:
    """Empty if the pod has no sidecar."""
    return pod.metadata.annotations.get(keys.SDK_CONTAINER, "")


def game_image(pod: Pod) -> str:
    container = pod.container(game_container(pod))
    return container.image if container else ""


def stored_record(game: GameServer) -> Record | None:
    return read_json(game.metadata.annotations.get(keys.SDK_RECORD), Record)


def record_of(game: GameServer, pod: Pod) -> Record:
    """If the GameServer was deleted or wiped, the pod's gate still tells that its game was ready."""
    if (stored := stored_record(game)) and stored.pod_uid == pod.metadata.uid:
        return stored
    record, gate = Record(pod.metadata.uid), pod.condition(keys.SDK_GATE)
    return (
        record.ready(gate.last_probe_time, pod) if gate and gate.status == "True" and gate.last_probe_time else record
    )


def sdk_state(game: GameServer, pod: Pod, record: Record) -> SdkState:
    """Many games exit when they see Shutdown, so one in a match is never shown it unless it has asked."""
    if record.ended:
        return record.ended
    if game.ops_state == RESERVED:
        return SdkState.RESERVED
    if in_match(game, pod):
        return SdkState.ALLOCATED
    if game.ops_state == KILL or pod.metadata.deletion_timestamp:
        return SdkState.SHUTDOWN
    return SdkState.READY if record.ready_at else SdkState.SCHEDULED
