"""The pods behind each Service as a whole, once for each of their managed containers."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from statistics import median_low
from typing import NamedTuple

from trimtab.api import size_requests
from trimtab.api.core import Service
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.api.owners import presumed_scale_target_of
from trimtab.api.pod import Pod
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.capacity.cohort import Cohort, is_rolling
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.runtime import clock
from trimtab.runtime.cache import Cache

_SETTLED_AFTER = 3  # periods of being ready
_BRIEF, _LONG = 0.5, 12  # periods for which a cohort is kept

_CohortKey = tuple[str, str]  # the Service's UID, and the container
_Workload = tuple[str, str] | None  # its kind and name; None for all the pods of the Service


def cohort_of(
    managed: ManagedPod,
    pods: Sequence[Pod],
    domain_of: Callable[[Pod], str],
    changed_at: float,
    now: datetime,
    period: float,
) -> Cohort:
    """`pods` are the running pods that the member's Service selects. A count is of one workload's pods alone."""
    if workload := _counted_workload(managed):
        pods = [pod for pod in pods if presumed_scale_target_of(pod) == workload]
    ready = [(pod, since) for pod in pods if (since := pod.ready_since)]
    elders = [pod for pod, since in ready if (now - since).total_seconds() > _SETTLED_AFTER * period]
    sizes = [
        size for pod in elders if not size_requests.asks(pod) and (size := pod.applied_size(managed.container.name))
    ]
    counter = managed.count_owner  # all containers of the pods that stay must grow before a scale-in
    return Cohort(
        peers=max(len(ready), 1),
        changed_at=changed_at,
        staying=(counter.status.staying_replicas or 0) if counter.spec.replica_bounds else 0,
        millicores=median_low([size.cpu.request for size in sizes] or [0]),
        memory=median_low([size.memory.request for size in sizes] or [0]),
        rolling=is_rolling(pods, now),
        counted=managed.policy.counted,
        fullest=tuple(Counter(filter(None, (domain_of(pod) for pod, _ in ready))).most_common(2)),
    )


def _counted_workload(managed: ManagedPod) -> _Workload:
    return presumed_scale_target_of(managed.pod) if managed.count_owner.spec.replica_bounds else None


class _Known(NamedTuple):
    at: float
    lasts: float  # periods
    sla: ServiceLevelAgreement
    count_owner: ServiceLevelAgreement
    service: Service
    cohort: Cohort

    def is_for(self, managed: ManagedPod) -> bool:
        return self.sla is managed.sla and self.count_owner is managed.count_owner and self.service is managed.service


class Cohorts:
    """Every turn asks for the same cohorts, so each is kept: briefly while its pods change, and else for long."""

    def __init__(self, cache: Cache, matcher: PodMatcher, period: float) -> None:
        self._pods, self._matcher, self._period = cache[POD], matcher, period
        self._known: dict[_CohortKey, dict[_Workload, _Known]] = {}
        self._serving: set[Key] = set()
        self._changed_at: dict[_CohortKey, float] = {}
        self._pods.on_change(self._on_pod)

    def of(self, managed: ManagedPod) -> Cohort:
        key, now = (managed.service.metadata.uid, managed.container.name), time.monotonic()
        cohorts, workload = self._known.setdefault(key, {}), _counted_workload(managed)
        known = cohorts.get(workload)
        if not (known and known.is_for(managed)) or now - known.at > known.lasts * self._period:
            cohorts[workload] = known = self._survey(managed, self._changed_at.get(key, 0), now)
        return known.cohort

    def forget_idle(self) -> None:
        cutoff = time.monotonic() - (_LONG + 3) * self._period
        for key, cohorts in self._known.items():
            self._known[key] = {workload: known for workload, known in cohorts.items() if known.at > cutoff}
        self._known = {key: cohorts for key, cohorts in self._known.items() if cohorts}
        self._changed_at = {key: since for key, since in self._changed_at.items() if key in self._known}

    def _survey(self, managed: ManagedPod, changed_at: float, at: float) -> _Known:
        pods, now = self._matcher.pods_of(managed.service), clock.now()
        cohort = cohort_of(managed, pods, partial(self._matcher.domain, sla=managed.sla), changed_at, now, self._period)
        ages = ((now - since).total_seconds() for pod in pods if (since := pod.ready_since))
        young = min(ages, default=0) <= _SETTLED_AFTER * self._period
        lasts = _BRIEF if young or cohort.rolling else _LONG
        return _Known(at, lasts, managed.sla, managed.count_owner, managed.service, cohort)

    def _on_pod(self, pod: Pod) -> None:
        """Each pod's share of the load changes when another starts or stops serving, so that moment is noted."""
        cached = self._pods.get(pod.key)
        serving = bool(cached and cached.running and cached.ready_since)
        for claim in self._matcher.claims_on(pod) if self._known else ():
            key = claim.service.metadata.uid, claim.container
            if serving != (pod.key in self._serving):
                self._changed_at[key] = clock.now().timestamp()
                self._known.pop(key, None)
            elif cohorts := self._known.get(key):
                self._known[key] = {workload: known._replace(lasts=_BRIEF) for workload, known in cohorts.items()}
        (self._serving.add if serving else self._serving.discard)(pod.key)
