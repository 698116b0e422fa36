"""What an allocation writes on a GameServer, and how that is taken back.

The request that begins a match is named in a label. Those that join it, the backfills, are listed in an annotation.
"""

import base64
import hashlib
from datetime import datetime, timedelta

from msgspec.structs import replace

from trimtab.api.game import keys
from trimtab.api.game.capacity import spec_patch
from trimtab.api.game.ids import split_name
from trimtab.api.game.match import in_match
from trimtab.api.game.server import ALLOCATED, GameServer
from trimtab.api.meta import Model
from trimtab.api.schema import Json
from trimtab.messages.allocation import AllocationReply, AllocationRequest
from trimtab_gameserver.actions import differences, metadata
from trimtab_gameserver.allocation.places import after_actions
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.stored import canonical, read_json, stamp

BACKFILLS_KEPT = 2_000  # of each server: 26 kB
_DIGEST_BYTES = 9
_RESERVED = {keys.OWNER, keys.NODE_NAME, keys.DELETING, keys.TEMPLATE_HASH}


class _Added(Model, frozen=True):
    labels: dict[str, str | None] = {}  # with the value that each replaced
    annotations: tuple[str, ...] = ()


def is_reserved(key: str) -> bool:
    """The keys of a GameServer by which the controller and the allocator keep out of each other's way."""
    return key in _RESERVED or key.startswith(keys.OURS)


def granted(request: AllocationRequest, game: GameServer, now: datetime) -> GameServer | None:
    """The server as the request would leave it. None if its counters and lists have no room for that."""
    if (spec := after_actions(request, game.spec)) is None:
        return None
    given, about = request.metadata, game.metadata
    labels, annotations = about.labels | given.labels, about.annotations | given.annotations
    if given.labels or given.annotations:
        earlier = _added_to(game)
        replaced = {key: about.labels.get(key) for key in given.labels} | earlier.labels
        added = _Added(replaced, tuple(sorted({*earlier.annotations, *given.annotations})))
        annotations[keys.ALLOCATION_KEYS] = canonical(added)
    if game.ops_state == ALLOCATED:
        annotations[keys.BACKFILLS] = " ".join([*_backfills(game), digest(request.request_id)][-BACKFILLS_KEPT:])
        annotations[keys.BACKFILLED_AT] = stamp(now, exact=True)
    else:
        labels[keys.ALLOCATION_ID] = request.request_id
        annotations[keys.ALLOCATED_AT] = stamp(now, exact=True)
    if request.ttl_seconds:
        annotations[keys.CONFIRM_BY] = stamp(now + timedelta(seconds=request.ttl_seconds), exact=True)
    about = replace(about, labels=labels, annotations=annotations)
    return replace(game, metadata=about, spec=replace(spec, ops_state=ALLOCATED))


def patch_between(seen: GameServer, wanted: GameServer) -> Json:
    """The patch that carries out grants, and that fails unless the server is still exactly as it was seen."""
    old, new = seen.metadata, wanted.metadata
    about = {
        "labels": differences(new.labels, old.labels),
        "annotations": differences(new.annotations, old.annotations),
    }
    counters = {name: each for name, each in wanted.spec.counters.items() if each != seen.spec.counters[name]}
    lists = {name: each for name, each in wanted.spec.lists.items() if each != seen.spec.lists[name]}
    return {"metadata": about | seen.preconditions(), "spec": {"opsState": ALLOCATED} | spec_patch(counters, lists)}


def revocation(game: GameServer, template: Revision | None) -> Json:
    """Counters and lists stay, as in Agones: the game may keep figures of its own in them."""
    added, original = _added_to(game), template.annotations if template else {}
    ours = dict.fromkeys((keys.ALLOCATED_AT, keys.CONFIRM_BY, keys.ALLOCATION_KEYS, keys.BACKFILLS, keys.BACKFILLED_AT))
    annotations = {key: original.get(key) for key in added.annotations} | ours
    return metadata(added.labels | {keys.ALLOCATION_ID: None}, annotations)


def disowning(game: GameServer, request_id: str) -> Json:
    """Frees the request to take another server, and leaves the match to end with its pod."""
    if game.metadata.labels.get(keys.ALLOCATION_ID) == request_id:
        return metadata(labels={keys.ALLOCATION_ID: ""})
    own = digest(request_id)
    return metadata(annotations={keys.BACKFILLS: " ".join(each for each in _backfills(game) if each != own)})


def digest(request_id: str) -> str:
    """Stands for a request in a list of thousands."""
    return base64.b64encode(hashlib.blake2b(request_id.encode(), digest_size=_DIGEST_BYTES).digest()).decode()


def holders_of(game: GameServer) -> set[str]:
    """The digests of the requests that have this server."""
    if not in_match(game, None):
        return set()
    first = game.metadata.labels.get(keys.ALLOCATION_ID)
    return {*_backfills(game), *([digest(first)] if first else [])}


def holds(request_id: str, game: GameServer) -> bool:
    about = game.metadata
    is_first = about.labels.get(keys.ALLOCATION_ID) == request_id
    return in_match(game, None) and (is_first or digest(request_id) in about.annotations.get(keys.BACKFILLS, ""))


def reply_for(game: GameServer, node: str) -> AllocationReply:
    _, id_ = split_name(game.key.name) or ("", None)
    pod_ip, addresses = game.status.pod_status.pod_ip, game.status.network_status.external_addresses
    return AllocationReply(
        "Allocated", game.key.name, id_, node, pod_ip, addresses, game.spec.counters, game.spec.lists
    )


def _backfills(game: GameServer) -> list[str]:
    return game.metadata.annotations.get(keys.BACKFILLS, "").split()


def _added_to(game: GameServer) -> _Added:
    return read_json(game.metadata.annotations.get(keys.ALLOCATION_KEYS), _Added) or _Added()
