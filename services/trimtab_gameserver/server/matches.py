"""Keeps the records of a match whole while it runs, notices when its process is gone, and clears them at its end.

The GameServer's record is written first and cleared last. The pod's is written with the rest of its metadata, by the
allocator or by `mirror`. `trimtab.api.game.match` has the rules.
"""

from datetime import datetime, timedelta

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import BY_HAND, Match, Run, is_recorded
from trimtab.api.game.server import ALLOCATED, IDLE, KILL, MAINTAINING, GameServer
from trimtab.api.kinds import POD
from trimtab.api.pod import ContainerStatus, Pod
from trimtab.api.schema import Json
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Confirm, Event, Patch, WakeAt, differences, metadata
from trimtab_gameserver.allocation.grant import revocation
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.server import capacity
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import read_time, stamp

_ALLOCATORS_TURN = timedelta(seconds=2)
_RESOLUTION = timedelta(seconds=1)  # of a container's start time
_LATEST_NEWS = timedelta(minutes=1)  # beyond which it is the clocks that differ


def keep_match(server: Server, around: Surroundings) -> list[Action]:
    """Record a match that was begun by hand, and put back what an edit has taken from the GameServer."""
    game, pod = server.game, server.pod
    if not (game and pod and server.present and server.in_match) or _is_of_another_pod(game, pod):
        return []
    record, about = Match.on(pod), game.metadata
    labels = {keys.ALLOCATION_ID: record.allocation_id} if record and record.allocation_id else {}
    annotations = {keys.ALLOCATED_AT: stamp(record.since if record else around.now, exact=True)}
    maintainer = about.annotations.get(keys.MAINTAINED_BY, BY_HAND) if game.ops_state == MAINTAINING else None
    marks = differences({keys.MAINTAINED_BY: maintainer, keys.MATCH_OVER: None}, about.annotations)
    body = metadata(_missing(labels, about.labels), _missing(annotations, about.annotations) | marks)
    events: list[Action] = []
    if game.ops_state == IDLE:
        body["spec"] = {"opsState": ALLOCATED}
        message = "its match is still running, so it is Allocated again; set opsState to None to end the match"
        events.append(Event(GAME_SERVER, game, "Normal", "MatchResumed", message, about.resource_version))
    return [Confirm(POD, pod.key, pod, unchanged=True), Patch(GAME_SERVER, game, body), *events] if body else []


def notice_loss(server: Server, _: Surroundings) -> list[Action]:
    """A game that has been restarted has no match, and is as good as a new one."""
    game, pod, revision = server.game, server.pod, server.revision
    if not (game and pod and revision and server.present and server.in_match) or _is_of_another_pod(game, pod):
        return []
    status = pod.container_status(revision.game_container)
    if status is None or not _has_lost_its_match(game, pod, status):
        return []
    ended = status.state.terminated or status.last_state.terminated
    how = f" ({ended.reason or 'Error'}, exit code {ended.exit_code})" if ended else ""
    message = f"its match is over: the container {status.name} has ended{how}"
    return [
        Confirm(POD, pod.key, pod, unchanged=True),
        Patch(GAME_SERVER, game, ending(game), why=verdicts.on_server(server, "release", "MatchLost", message)),
        lost(game, message),
    ]


def clear_match(server: Server, _: Surroundings) -> list[Action]:
    """Take back all that an ended match has added. Only then can the server be allocated again."""
    game, pod = server.game, server.pod
    if game is None or server.in_match:
        return []
    if not (is_recorded(game, pod) or keys.MATCH_OVER in game.metadata.annotations):
        return []
    body = revocation(game, server.fleet.update)
    body["metadata"]["annotations"] |= {keys.MATCH_OVER: None, keys.MAINTAINED_BY: None}
    cleared = Patch(GAME_SERVER, game, body)
    if pod is None or keys.MATCH not in pod.metadata.annotations:
        return [cleared]
    # The record may be a new match's, of which the cached GameServer does not tell yet.
    confirm = Confirm(GAME_SERVER, game.key, game, unchanged=True)
    return [confirm, Patch(POD, pod, metadata(annotations={keys.MATCH: None})), cleared]


def expire_allocation(server: Server, around: Surroundings) -> list[Action]:
    """Kill a server whose allocation was never confirmed. Not None: players may already have its address."""
    game = server.game
    if game is None or not server.in_match or keys.ALLOCATION_ID not in game.metadata.labels:
        return []
    if (deadline := read_time(game.metadata.annotations.get(keys.CONFIRM_BY))) is None:
        return []
    if around.now < deadline:
        return [WakeAt(deadline)]
    message = f"the allocation {game.metadata.labels[keys.ALLOCATION_ID]} was not confirmed in time"
    why = verdicts.on_server(server, "kill", "AllocationExpired", f"set to Kill: {message}")
    kill = Patch(GAME_SERVER, game, {"spec": {"opsState": KILL}}, why=why)
    return [kill, Event(GAME_SERVER, game, "Warning", "AllocationExpired", message)]


def ending(game: GameServer) -> Json:
    """The patch that ends a match whose process is gone. A server that is Maintaining stays so."""
    body = metadata(annotations={keys.MATCH_OVER: "true"} | capacity.outdating(game))
    return body if game.ops_state == MAINTAINING else body | {"spec": {"opsState": IDLE}}


def lost(game: GameServer, message: str) -> Event:
    return Event(GAME_SERVER, game, "Warning", "MatchLost", message, game.metadata.resource_version)


def record_for(game: GameServer, pod: Pod) -> Match | None:
    """What the pod of a server in a match should hold. None until the GameServer has its own record."""
    if record := _record_of(game, pod):
        return record
    since = read_time(game.metadata.annotations.get(keys.ALLOCATED_AT))
    return Match.beginning(pod, since, game.metadata.labels.get(keys.ALLOCATION_ID, "")) if since else None


def allocators_turn(game: GameServer, pod: Pod, now: datetime) -> datetime | None:
    """Until when a new allocation's pod is left to the allocator, which writes to it before it replies."""
    since = read_time(game.metadata.annotations.get(keys.ALLOCATED_AT))
    if since is None or keys.ALLOCATION_ID not in game.metadata.labels or keys.MATCH in pod.metadata.annotations:
        return None
    return since + _ALLOCATORS_TURN if game.ops_state == ALLOCATED and abs(now - since) < _ALLOCATORS_TURN else None


def _record_of(game: GameServer, pod: Pod) -> Match | None:
    """Not one that an allocator wrote late, for an earlier match."""
    record = Match.on(pod)
    if record and game.metadata.labels.get(keys.ALLOCATION_ID, record.allocation_id) == record.allocation_id:
        return record
    return None


def _has_lost_its_match(game: GameServer, pod: Pod, status: ContainerStatus) -> bool:
    started_at = status.state.running.started_at if status.state.running else None
    if (record := _record_of(game, pod)) is None:
        # With no count of restarts to go by, only times can tell, and only for a match that an allocator has dated.
        is_old = keys.ALLOCATION_ID in game.metadata.labels and pod.metadata.labels.get(keys.OPS_STATE) == ALLOCATED
        since = read_time(game.metadata.annotations.get(keys.ALLOCATED_AT))
        return bool(is_old and status.restart_count and since and started_at and started_at > since)
    run = record.runs.get(status.name, Run())
    if status.restart_count <= run.restarts:
        return run.started_at is not None and pod.is_stopped(status.name)
    if started_at is None or run.started_at in (None, started_at):
        return True
    # The kubelet's news of a restart just before the allocation may come after it.
    return not _RESOLUTION <= record.since - started_at <= _LATEST_NEWS


def _is_of_another_pod(game: GameServer, pod: Pod) -> bool:
    """Then its match has gone with that pod, and `forget_pod` is about to say so."""
    is_own = game.metadata.annotations.get(keys.POD_UID, pod.metadata.uid) == pod.metadata.uid
    return not (is_own or keys.MATCH in pod.metadata.annotations)


def _missing(wanted: dict[str, str], present: dict[str, str]) -> dict[str, str | None]:
    return {key: value for key, value in wanted.items() if key not in present}
