"""What the contention service reads and writes. It never calls the API server."""

from trimtab.api.kinds import LIMIT_RANGE, NAMESPACE, NODE, POD, RESOURCE_QUOTA
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.runtime.role import Role

ROLE = Role(
    "contention",
    caches=(POD, NODE, NAMESPACE, LIMIT_RANGE, RESOURCE_QUOTA),
    shares=(PROPOSED,),
    publishes=(GRANTED, DECISIONS, MENTIONS),
)
