"""What the gameserver service reads and writes."""

from typing import Any

from trimtab.api.game.kinds import (
    CONTROLLER_REVISION,
    GAME_SERVER,
    GAME_SERVER_SET,
    INGRESS,
    POD_PROBE_MARKER,
    TOKEN_REVIEW,
)
from trimtab.api.horizontal.kinds import REPLICA_PROFILE
from trimtab.api.kinds import BUDGET, CLAIM, EVENT, HPA, NAMESPACE, NODE, POD, SERVICE, VOLUME, Kind
from trimtab.messages.allocation import CALLS, FENCES, LOCKS
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Permission, Port, Role

COUNT_OWNERS: tuple[Kind[Any], ...] = (HPA, REPLICA_PROFILE)
# Fleets hold while one of these is in doubt. A ReplicaProfile's CRD may be Kapacity's own, and must not stop them.
ESSENTIAL: tuple[Kind[Any], ...] = (
    *(GAME_SERVER_SET, GAME_SERVER, POD, NODE, NAMESPACE, SERVICE, INGRESS),
    *(CLAIM, VOLUME, BUDGET, HPA, POD_PROBE_MARKER),
)
_OWNED = ("get", "create", "patch", "delete")

ROLE = Role(
    "gameserver",
    caches=(*ESSENTIAL, REPLICA_PROFILE),
    publishes=(LOCKS, FENCES, DECISIONS, MENTIONS),
    answers=CALLS,
    ports=(Port("api", 8081), Port("scaler", 6000), Port("sdk", 8082)),
    permissions=(
        *READ_PAUSES,
        Permission(GAME_SERVER_SET, ("get", "patch")),
        Permission(GAME_SERVER_SET, ("patch",), "status"),
        Permission(GAME_SERVER, (*_OWNED, "list")),
        Permission(GAME_SERVER, ("patch",), "status"),
        Permission(CONTROLLER_REVISION, (*_OWNED, "list")),
        *(Permission(kind, _OWNED) for kind in (POD, CLAIM, SERVICE, INGRESS, BUDGET, POD_PROBE_MARKER)),
        Permission(POD, ("patch",), "status"),
        Permission(POD, ("get", "create"), "exec"),
        Permission(TOKEN_REVIEW, ("create",)),
        Permission(EVENT, ("create",)),
    ),
)
