"""What the contention service reads and writes. It never calls the API server."""

from trimtab.api.kinds import NODE, POD
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.runtime.role import Role

ROLE = Role("contention", caches=(POD, NODE), follows=(PROPOSED,), publishes=(GRANTED,))
