"""What the aggregator reads and writes."""

from trimtab.api.kinds import EVENT, POD_SCALE, SERVICE, SLA
from trimtab.api.workload_size import WORKLOAD_SIZE
from trimtab.matching import pod_matcher
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED
from trimtab.messages.notices import NOTICES
from trimtab.messages.rollups import ROLLUPS
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Permission, Role
from trimtab.runtime.scale_selectors import READ_SCALES

ROLE = Role(
    "aggregator",
    caches=(*pod_matcher.KINDS, POD_SCALE, WORKLOAD_SIZE),
    follows=(GRANTED, NOTICES),
    shares=(ROLLUPS,),
    publishes=(DECISIONS, MENTIONS),
    permissions=(
        *READ_PAUSES,
        READ_SCALES,
        Permission(SLA, ("patch",), "status"),
        Permission(WORKLOAD_SIZE, ("create", "patch")),
        Permission(POD_SCALE, ("create", "patch", "delete")),
        Permission(SERVICE, ("patch",)),
        Permission(EVENT, ("create",)),
    ),
    # Stored SLAs name this manager as the owner of their conditions, and only the owner can take one away.
    writes_as="trimtab-recommender",
)
