"""What the recommender reads and writes. It changes nothing in the cluster."""

from typing import Any

from trimtab.api.kinds import LIMIT_RANGE, NAMESPACE, PROBE_FAILURE, RESOURCE_QUOTA, Kind
from trimtab.api.workload_size import WORKLOAD_SIZE
from trimtab.matching import pod_matcher
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.messages.refusals import REFUSALS
from trimtab.messages.rollups import ROLLUPS
from trimtab.messages.signals import SIGNALS
from trimtab.runtime.pauses import READ_PAUSES
from trimtab.runtime.role import Role
from trimtab.runtime.scale_selectors import READ_SCALES

# Pods still grow without WorkloadSizes, and without probe failures, which are only an early warning.
CONTROL_KINDS: tuple[Kind[Any], ...] = (*pod_matcher.KINDS, NAMESPACE, LIMIT_RANGE, RESOURCE_QUOTA)

ROLE = Role(
    "recommender",
    caches=(*CONTROL_KINDS, WORKLOAD_SIZE, PROBE_FAILURE),
    shares=(SIGNALS, GRANTED, REFUSALS),
    publishes=(PROPOSED, ROLLUPS, DECISIONS, MENTIONS),
    permissions=(*READ_PAUSES, READ_SCALES),
)
