"""The rules of a request that its type cannot hold. Each raises an InputError that names the field."""

from trimtab.api import labels
from trimtab.api.selector import LabelSelector
from trimtab.errors import InputError
from trimtab.messages.allocation import AllocationConfirmation, AllocationMetadata, AllocationRequest, ServerSelector
from trimtab_gameserver.allocation.grant import is_reserved
from trimtab_gameserver.stored import canonical

_METADATA_LIMIT = 64 * 1024


def check_identity(request: AllocationRequest | AllocationConfirmation) -> None:
    if not (labels.is_domain(request.namespace) and labels.is_value(request.namespace)) or "." in request.namespace:
        raise InputError("namespace", f"{request.namespace[:80]!r} is not the name of a namespace")
    if not request.request_id or not labels.is_value(request.request_id):
        remedy = "use up to 63 letters, digits, '-', '_' and '.', such as a UUID"
        raise InputError("requestId", f"{request.request_id[:80]!r} is not a label value", remedy)


def check(request: AllocationRequest) -> None:
    check_identity(request)
    for index, selector in enumerate(request.selectors):
        _check_selector(selector, f"selectors[{index}]")
        if request.ttl_seconds and selector.game_server_state == "Allocated":
            cause = f"selectors[{index}] joins a running match, which a missed confirmation would end for everyone"
            raise InputError("ttlSeconds", cause, "leave it out")
    for name, action in request.counters.items():
        if (action.action is None) != (action.amount is None):
            raise InputError(f"counters[{name[:80]}]", "action and amount go together")
    _check_metadata(request.metadata)


def _check_selector(selector: ServerSelector, place: str) -> None:
    LabelSelector(selector.match_labels, selector.match_expressions).validate(place)
    for name, counter in selector.counters.items():
        _check_order(f"{place}.counters[{name[:80]}]", "Count", counter.min_count, counter.max_count)
        _check_order(f"{place}.counters[{name[:80]}]", "Available", counter.min_available, counter.max_available)
    for name, values in selector.lists.items():
        _check_order(f"{place}.lists[{name[:80]}]", "Available", values.min_available, values.max_available)


def _check_order(place: str, figure: str, least: int, most: int) -> None:
    if 0 < most < least:
        raise InputError(f"{place}.min{figure}", f"{least} is above max{figure} ({most})")


def _check_metadata(metadata: AllocationMetadata) -> None:
    for name, given in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        for key, value in given.items():
            if not labels.is_key(key):
                raise InputError(f"metadata.{name}", f"{key[:80]!r} is not a valid key")
            if is_reserved(key):
                raise InputError(f"metadata.{name}", f"the key {key} is reserved")
            if name == "labels" and not labels.is_value(value):
                raise InputError(f"metadata.labels[{key}]", f"{value[:80]!r} is not a label value", "use an annotation")
    if len(canonical(metadata).encode()) > _METADATA_LIMIT:
        raise InputError("metadata", f"it is larger than {_METADATA_LIMIT // 1024} KiB")
