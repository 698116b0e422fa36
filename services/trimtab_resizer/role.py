"""What the resizer reads and writes."""

from trimtab.api.kinds import EVENT, LIMIT_RANGE, NODE, POD, RESOURCE_QUOTA, SLA
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED
from trimtab.messages.refusals import REFUSALS
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Permission, Role

ROLE = Role(
    "resizer",
    caches=(POD, NODE, LIMIT_RANGE, RESOURCE_QUOTA, SLA),
    shares=(GRANTED,),
    publishes=(REFUSALS, DECISIONS, MENTIONS),
    permissions=(
        *READ_PAUSES,
        Permission(POD, ("patch",), "resize"),
        Permission(POD, ("list",)),
        Permission(RESOURCE_QUOTA, ("list",)),
        Permission(EVENT, ("create",)),
    ),
)
