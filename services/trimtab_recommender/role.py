"""What the recommender reads and writes."""

from typing import Any

from trimtab.api.kinds import (
    CUSTOM_METRICS,
    EVENT,
    LIMIT_RANGE,
    NAMESPACE,
    POD_METRICS,
    POD_SCALE,
    PROBE_FAILURE,
    RESOURCE_QUOTA,
    SERVICE,
    SLA,
    Kind,
)
from trimtab.matching import pod_matcher
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Permission, Role

# Control goes on without PodScales, which are reports, and without probe failures, which are an early warning.
CONTROL_KINDS: tuple[Kind[Any], ...] = (*pod_matcher.KINDS, NAMESPACE, LIMIT_RANGE, RESOURCE_QUOTA)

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
