"""The steps of a server's reconcile that follow from what its game has said."""

from msgspec.structs import replace

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import IDLE, RESERVED, WAIT_TO_BE_DELETED
from trimtab.api.kinds import POD
from trimtab.api.pod import Pod
from trimtab.messages.sdk import SdkState
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Confirm, Delete, Event, Patch, metadata
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.sdk.plan import ops_state_for
from trimtab_gameserver.sdk.record import Record, game_container, game_image, record_of, stored_record
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import canonical, stamp

_ENDINGS = {
    SdkState.SHUTDOWN: "its game has called Shutdown",
    SdkState.UNHEALTHY: "its game has stopped sending Health, or has exited",
}


def forget_game(server: Server, _: Surroundings) -> list[Action]:
    """A GameServer that outlives its pod loses what that pod's game had set."""
    game, pod, template = server.game, server.named_pod, server.fleet.update
    if game is None or template is None or (record := stored_record(game)) is None:
        return []
    if pod is None or pod.metadata.uid == record.pod_uid:
        return []
    labels = {key: template.labels.get(key) for key in record.labels}
    annotations = {key: template.annotations.get(key) for key in record.annotations}
    body = metadata(labels, annotations | {keys.SDK_RECORD: None})
    if game.ops_state == (WAIT_TO_BE_DELETED if record.ended else RESERVED):
        body["spec"] = {"opsState": IDLE}
    return [Confirm(POD, server.key, pod), Patch(GAME_SERVER, game, body)]


def notice_exit(server: Server, _: Surroundings) -> list[Action]:
    """A game that exits after Ready is replaced, as in Agones. One that got a new image must say Ready again."""
    game, pod = server.game, server.pod
    if game is None or pod is None or not (server.present and game_container(pod)):
        return []
    record = record_of(game, pod)
    if record.ended or not _has_exited(record, pod):
        return []
    if record.image == game_image(pod):
        record, ops_state = replace(record, ended=SdkState.UNHEALTHY), ops_state_for(SdkState.UNHEALTHY, game)
    else:
        record, ops_state = replace(record, ready_at=None, image=""), IDLE if game.ops_state == RESERVED else None
    body = metadata(annotations={keys.SDK_RECORD: canonical(record)})
    return [Patch(GAME_SERVER, game, body | ({"spec": {"opsState": ops_state}} if ops_state else {}))]


def set_gate(server: Server, around: Surroundings) -> list[Action]:
    """The pod is not Ready, and so is not allocated, until its game is."""
    game, pod = server.game, server.pod
    if game is None or pod is None or not (server.present and game_container(pod)):
        return []
    record, gate = record_of(game, pod), pod.condition(keys.SDK_GATE)
    ready_at = None if record.ended else record.ready_at
    if bool(ready_at) == (gate is not None and gate.status == "True"):
        return []
    condition = {
        "type": keys.SDK_GATE,
        "status": str(bool(ready_at)),
        "lastProbeTime": ready_at and stamp(ready_at),
        "lastTransitionTime": stamp(around.now),
    }
    return [Patch(POD, pod, {"status": {"conditions": [condition]}}, fenced=False, subresource="status")]


def replace_ended(server: Server, _: Surroundings) -> list[Action]:
    """No hook holds this pod: the game that would release it is gone."""
    game, pod = server.game, server.pod
    if game is None or pod is None or not (server.present and game_container(pod)) or server.fleet.stall:
        return []
    if (ended := record_of(game, pod).ended) not in _ENDINGS:
        return []
    message = f"its pod is deleted: {_ENDINGS[ended]}"
    return [
        Delete(POD, pod, verdicts.on_server(server, "remove", ended.value, message)),
        Event(GAME_SERVER, game, "Normal" if ended is SdkState.SHUTDOWN else "Warning", ended.value, message),
    ]


def _has_exited(record: Record, pod: Pod) -> bool:
    """By times, since a new process can say Ready before the kubelet has reported the end of the last."""
    status = pod.container_status(game_container(pod))
    if record.ready_at is None or status is None:
        return False
    times = [each.finished_at for each in (status.state.terminated, status.last_state.terminated) if each]
    if status.restart_count and status.state.running:
        times.append(status.state.running.started_at)
    return any(time > record.ready_at for time in times if time)
