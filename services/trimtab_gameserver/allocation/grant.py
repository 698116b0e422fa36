"""What an allocation writes on a GameServer, which is the only record of it, and how that is taken back."""

from datetime import datetime, timedelta

from trimtab.api import labels
from trimtab.api.game import keys
from trimtab.api.game.ids import split_name
from trimtab.api.game.server import ALLOCATED, GameServer
from trimtab.api.meta import Model
from trimtab.api.schema import Json
from trimtab.api.selector import LabelSelector
from trimtab.errors import InputError
from trimtab.messages.allocation import AllocationConfirmation, AllocationReply, AllocationRequest
from trimtab_gameserver.actions import metadata
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.stored import canonical, read_json, stamp

_METADATA_LIMIT = 64 * 1024
_RESERVED = {keys.OWNER, keys.NODE_NAME, keys.DELETING, keys.TEMPLATE_HASH}


class _Added(Model, frozen=True):
    labels: dict[str, str | None] = {}  # with the value that each replaced
    annotations: tuple[str, ...] = ()


def is_reserved(key: str) -> bool:
    """The keys of a GameServer by which the controller and the allocator keep out of each other's way."""
    return key in _RESERVED or key.startswith(keys.OURS)


def check_identity(request: AllocationRequest | AllocationConfirmation) -> None:
    if not (labels.is_domain(request.namespace) and labels.is_value(request.namespace)) or "." in request.namespace:
        raise InputError("namespace", f"{request.namespace[:80]!r} is not the name of a namespace")
    if not request.request_id or not labels.is_value(request.request_id):
        remedy = "use up to 63 letters, digits, '-', '_' and '.', such as a UUID"
        raise InputError("requestId", f"{request.request_id[:80]!r} is not a label value", remedy)


def check(request: AllocationRequest) -> None:
    check_identity(request)
    for index, selector in enumerate(request.selectors):
        LabelSelector(selector.match_labels, selector.match_expressions).validate(f"selectors[{index}]")
    for name, given in (("labels", request.metadata.labels), ("annotations", request.metadata.annotations)):
        for key, value in given.items():
            if not labels.is_key(key):
                raise InputError(f"metadata.{name}", f"{key[:80]!r} is not a valid key")
            if is_reserved(key):
                raise InputError(f"metadata.{name}", f"the key {key} is reserved")
            if name == "labels" and not labels.is_value(value):
                raise InputError(f"metadata.labels[{key}]", f"{value[:80]!r} is not a label value", "use an annotation")
    if len(canonical(request.metadata).encode()) > _METADATA_LIMIT:
        raise InputError("metadata", f"it is larger than {_METADATA_LIMIT // 1024} KiB")


def grant(request: AllocationRequest, game: GameServer, now: datetime) -> Json:
    """The patch that allocates the server, and that fails unless it is still exactly as it was seen."""
    given = request.metadata
    annotations = given.annotations | {keys.ALLOCATED_AT: stamp(now, exact=True)}
    if given.labels or given.annotations:
        added = _Added({key: game.metadata.labels.get(key) for key in given.labels}, tuple(given.annotations))
        annotations[keys.ALLOCATION_KEYS] = canonical(added)
    if request.ttl_seconds:
        annotations[keys.CONFIRM_BY] = stamp(now + timedelta(seconds=request.ttl_seconds), exact=True)
    body = metadata(given.labels | {keys.ALLOCATION_ID: request.request_id}, annotations)
    body["metadata"] |= game.preconditions()
    return body | {"spec": {"opsState": ALLOCATED}}


def revocation(game: GameServer, template: Revision | None) -> Json:
    added = read_json(game.metadata.annotations.get(keys.ALLOCATION_KEYS), _Added) or _Added()
    original = template.annotations if template else {}
    ours = dict.fromkeys((keys.ALLOCATED_AT, keys.CONFIRM_BY, keys.ALLOCATION_KEYS))
    annotations = {key: original.get(key) for key in added.annotations} | ours
    return metadata(added.labels | {keys.ALLOCATION_ID: None}, annotations)


def holder_of(game: GameServer) -> str:
    """The request that has this server; empty if none has."""
    return game.metadata.labels.get(keys.ALLOCATION_ID, "") if game.ops_state == ALLOCATED else ""


def reply_for(game: GameServer, node: str) -> AllocationReply:
    _, id_ = split_name(game.key.name) or ("", None)
    status = game.status
    addresses = status.network_status.external_addresses
    return AllocationReply("Allocated", game.key.name, id_, node, status.pod_status.pod_ip, addresses)
