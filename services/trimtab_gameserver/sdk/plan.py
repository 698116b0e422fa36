"""What a sidecar's batch writes on its GameServer: one fenced patch, which also says how far the sidecar has got."""

from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.api.game import keys
from trimtab.api.game.capacity import spec_patch
from trimtab.api.game.match import in_match
from trimtab.api.game.server import ALLOCATED, IDLE, KILL, RESERVED, WAIT_TO_BE_DELETED, GameServer
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.messages.sdk import Batch, Code, Entry, Refusal, RefusedError, SdkState, SdkView, SetState, applied
from trimtab_gameserver.actions import differences, metadata
from trimtab_gameserver.sdk.record import Record, record_of
from trimtab_gameserver.sdk.snapshot import last_allocated, snapshot_of
from trimtab_gameserver.stored import canonical, read_time

_CLOCK_SLACK = timedelta(seconds=0.5)  # a match that was begun by hand is stamped a moment later


class Plan(NamedTuple):
    patch: Json  # empty if there is nothing to write
    refusals: dict[int, Refusal]


def unapplied(batch: Batch, record: Record) -> list[Entry]:
    done = record.applied if record.sidecar == batch.sidecar else 0
    return [entry for entry in batch.entries if entry.number > done]


def plan(batch: Batch, game: GameServer, pod: Pod, now: datetime) -> Plan:
    record = record_of(game, pod)
    before = view = snapshot_of(game, pod, None).view
    entries, refusals = unapplied(batch, record), {}
    moved: SdkState | None = None
    for entry in entries:
        try:
            after = applied(view, entry.change, promised=entry.promised)
            if isinstance(entry.change, SetState):
                if not _moves(entry, entry.change, view, game, pod, now):
                    continue
                moved, record = after.state, _record_after(record, after, entry.change, pod)
            view = after
        except RefusedError as error:
            refusals[entry.number] = Refusal(error.code, error.cause)
    if view == before and moved is None:
        return Plan({}, refusals)

    labels, annotations = differences(view.labels, before.labels), differences(view.annotations, before.annotations)
    record = replace(
        record,
        sidecar=batch.sidecar,
        applied=entries[-1].number,
        labels=tuple(sorted({*record.labels, *labels})),
        annotations=tuple(sorted({*record.annotations, *annotations})),
    )
    spec = spec_patch(
        {name: each for name, each in view.counters.items() if each != before.counters[name]},
        {name: each for name, each in view.lists.items() if each != before.lists[name]},
    )
    if ops_state := moved and ops_state_for(moved, game):
        spec["opsState"] = ops_state
    if moved not in (None, SdkState.ALLOCATED) and in_match(game, pod):
        annotations[keys.MATCH_OVER] = "true"
    body = metadata(labels, annotations | {keys.SDK_RECORD: canonical(record)})
    body["metadata"] |= game.preconditions()
    return Plan(body | {"spec": spec}, refusals)


def ops_state_for(state: SdkState, game: GameServer) -> str | None:
    """None leaves it as it is. Allocated is the allocator's to write."""
    if state.is_final:
        # Not Kill, which would shrink the set. This keeps it from allocation until its pod is replaced.
        return None if game.ops_state == KILL else WAIT_TO_BE_DELETED
    if state is SdkState.RESERVED:
        return RESERVED
    if state is SdkState.READY and game.ops_state in (RESERVED, ALLOCATED):
        return IDLE
    return None


def _moves(entry: Entry, change: SetState, view: SdkView, game: GameServer, pod: Pod, now: datetime) -> bool:
    """Raises RefusedError for a reservation that could not be honoured."""
    if view.state.is_final or change.ends not in (None, view.reserved_until):
        return False
    if change.state is SdkState.RESERVED and not view.state.is_taken:
        leaving = game.metadata.labels.get(keys.DELETING) == "true"
        if leaving or keys.UPDATING in game.metadata.annotations:
            raise RefusedError(Code.FAILED_PRECONDITION, "the server is being removed or updated")
    if change.state in (SdkState.READY, SdkState.RESERVED) and in_match(game, pod):
        # A call that an outage has held up says nothing about a match that began after it.
        began = read_time(last_allocated(game))
        return began is None or (now - began + _CLOCK_SLACK).total_seconds() >= entry.age
    return True


def _record_after(record: Record, view: SdkView, change: SetState, pod: Pod) -> Record:
    if view.state.is_final:
        return replace(record, ended=view.state, reserved_until=None)
    return replace(record.ready(change.at, pod), reserved_until=view.reserved_until)
