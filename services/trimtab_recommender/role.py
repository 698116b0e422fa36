"""What the recommender reads and writes."""

from typing import Any

from trimtab.api.kinds import (
    CONTROLLER,
    CUSTOM_METRICS,
    DAEMON_SET,
    EVENT,
    HPA,
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    POD,
    POD_METRICS,
    POD_SCALE,
    PROBE_FAILURE,
    REPLICA_SET,
    RESOURCE_QUOTA,
    SERVICE,
    SLA,
    STATEFUL_SET,
    VPA,
    Kind,
)
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.runtime.brakes import READ_PAUSES
from trimtab.runtime.role import Permission, Role

OWNERS: tuple[Kind[Any], ...] = (REPLICA_SET, STATEFUL_SET, DAEMON_SET, CONTROLLER)
# Control goes on without PodScales, which are reports, and without probe failures, which are an early warning.
CONTROL_KINDS: tuple[Kind[Any], ...] = (
    SLA,
    SERVICE,
    POD,
    NODE,
    *OWNERS,
    NAMESPACE,
    HPA,
    VPA,
    LIMIT_RANGE,
    RESOURCE_QUOTA,
)

ROLE = Role(
    "recommender",
    caches=(*CONTROL_KINDS, POD_SCALE, PROBE_FAILURE),
    follows=(GRANTED,),
    publishes=(PROPOSED, DECISIONS, MENTIONS),
    permissions=(
        *READ_PAUSES,
        Permission(SLA, ("patch",), "status"),
        Permission(POD_SCALE, ("create", "patch", "delete")),
        Permission(SERVICE, ("patch",)),
        Permission(EVENT, ("create",)),
        Permission(POD_METRICS, ("list",)),
        Permission(CUSTOM_METRICS, ("get",)),
    ),
)
