"""What the watcher reads and writes."""

from trimtab.api.catalogue import DEFINITIONS, WATCHED
from trimtab.api.kinds import CRD, POD
from trimtab.api.pause import CLUSTER_PAUSE
from trimtab.messages.reconcile import RECONCILE, SYNCED
from trimtab.runtime.role import Permission, Role

# The CRDs that another project's may replace, each with the name of the pause that follows.
GUARDED = {f"crd.{definition.name}": definition for definition in DEFINITIONS if definition.additions}

ROLE = Role(
    "watcher",
    publishes=(*RECONCILE.values(), SYNCED),
    owns_streams=True,
    permissions=(
        # A node's free room depends on the pods of every namespace.
        *(Permission(kind, ("list", "watch"), everywhere=kind is POD) for kind in WATCHED),
        Permission(CRD, ("get",), names=tuple(definition.name for definition in DEFINITIONS)),
        Permission(CRD, ("list", "watch"), names=tuple(definition.name for definition in GUARDED.values())),
        Permission(CLUSTER_PAUSE, ("get", "create", "patch"), names=tuple(GUARDED)),
    ),
)
