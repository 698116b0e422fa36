"""How far a namespace's ResourceQuotas let a workload's count rise."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from trimtab.api.conditions import condition
from trimtab.api.core import ResourceQuota
from trimtab.api.meta import Condition
from trimtab.api.owners import Lookup
from trimtab.api.pod import Pod
from trimtab.api.size import UNBOUNDED
from trimtab.capacity.quota import room_for_pods
from trimtab.capacity.surge import replacement_of, surges
from trimtab_horizontal.workload import Workload

QUOTA = "Quota"  # a condition's reason


class QuotaLimit(NamedTuple):
    admitted: int = UNBOUNDED  # the most replicas that can exist
    most: int = UNBOUNDED  # the most that an algorithm may raise the count to
    quota: str = ""  # which it is, and of what it has too little

    def condition(self, wanted: int, allowed: int) -> Condition:
        surge = ", and leaves room for a rollout's surge pod" if allowed < self.admitted else ""
        message = f"{self.quota} holds the count at {min(allowed, self.admitted)} of {wanted} replicas{surge}"
        return condition("ScalingLimited", True, QUOTA, message)


def quota_limit(
    workload: Workload, quotas: Sequence[ResourceQuota], neighbours: Sequence[Pod], lookup: Lookup
) -> QuotaLimit:
    """`neighbours` are all the pods of the namespace."""
    newest = max(workload.active, key=_created, default=None)
    if newest is None or (room := room_for_pods(replacement_of(newest, lookup), quotas, neighbours)) is None:
        return QuotaLimit()
    admitted = len(workload.active) + room.pods
    most = admitted - 1 if surges(newest, lookup) else admitted
    return QuotaLimit(admitted, max(most, workload.replicas), f"the ResourceQuota {room.quota} ({room.resource})")


def _created(pod: Pod) -> datetime:
    return pod.metadata.creation_timestamp or datetime.max.replace(tzinfo=UTC)
