"""What the horizontal service reads and writes.

Whoever may write CronJobs everywhere can run anything anywhere, so that right is not here. The chart grants it in
the namespaces that may have algorithm jobs.
"""

from typing import Any

from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import (
    CUSTOM_METRICS,
    DEPLOYMENT,
    EVENT,
    HPA,
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    POD,
    POD_METRICS,
    REPLICA_SET,
    RESOURCE_QUOTA,
    SLA,
    STATEFUL_SET,
    Kind,
)
from trimtab.api.meta import Object
from trimtab.api.workload_size import WORKLOAD_SIZE
from trimtab.kube.scale import ANY_KIND
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED
from trimtab.messages.questions import FIT, NODES_NEEDED, WHY
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Permission, Port, Role

_EXTERNAL_METRICS = Kind("ExternalMetricValue", "external.metrics.k8s.io/v1beta1", "*", Object)

# All that Kapacity's resources need. An SLA's CRD that lacks our fields must not hold them up.
ESSENTIAL: tuple[Kind[Any], ...] = (
    *(IHPA, PORTRAIT, REPLICA_PROFILE),
    *(POD, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, HPA, LIMIT_RANGE, RESOURCE_QUOTA, NAMESPACE),
)
# An SLA's count still rises without WorkloadSizes.
FOR_AGREEMENTS: tuple[Kind[Any], ...] = (*ESSENTIAL, SLA, NODE)

ROLE = Role(
    "horizontal",
    caches=(*FOR_AGREEMENTS, WORKLOAD_SIZE),
    follows=(GRANTED,),
    publishes=(DECISIONS, MENTIONS),
    asks=(FIT, NODES_NEEDED, WHY),
    ports=(Port("grpc", 9090), Port("webhook", 9443)),
    permissions=(
        *READ_PAUSES,
        Permission(IHPA, ("get", "create", "patch", "delete")),
        Permission(IHPA, ("update",), "finalizers"),  # to set blockOwnerDeletion, where that is enforced
        *(Permission(kind, ("get", "create", "patch", "delete")) for kind in (PORTRAIT, REPLICA_PROFILE)),
        *(Permission(kind, ("patch",), "status") for kind in (IHPA, PORTRAIT, REPLICA_PROFILE, POD, SLA)),
        Permission(WORKLOAD_SIZE, ("get", "create", "patch")),
        Permission(ANY_KIND, ("get", "patch"), "scale"),
        Permission(POD, ("list", "patch", "delete")),
        Permission(POD, ("create",), "eviction"),
        Permission(EVENT, ("create",)),
        Permission(POD_METRICS, ("list",)),
        Permission(CUSTOM_METRICS, ("get",)),
        Permission(_EXTERNAL_METRICS, ("list",)),
    ),
)
