"""Gathers what its namespace allows each SLA's pods."""

from trimtab.api.kinds import DEPLOYMENT, LIMIT_RANGE, NAMESPACE, REPLICA_SET, RESOURCE_QUOTA
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.size import Size
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.api.workloads import Deployment
from trimtab.capacity.surge import room_to_keep, surge_pod_of
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.runtime.cache import Cache
from trimtab_recommender.caps import Rules


class NamespaceRules:
    def __init__(self, cache: Cache, matcher: PodMatcher) -> None:
        self._cache, self._matcher, self._lookup = cache, matcher, cache.lookup(REPLICA_SET, DEPLOYMENT)
        self._surge_pods: dict[str, list[Pod]] = {}  # by namespace, as far as asked for
        cache[DEPLOYMENT].on_change(self._forget)

    def of(self, sla: ServiceLevelAgreement) -> Rules:
        cache, namespace = self._cache, sla.metadata.namespace
        quotas = cache[RESOURCE_QUOTA].in_namespace[namespace]
        managed_pods = self._matcher.coverage(sla).managed_pods if quotas else []
        kept_free = Size()
        if managed_pods:
            sample = max(managed_pods, key=lambda managed: managed.template.cpu.request).pod
            kept_free = room_to_keep(sample, self._lookup, self._surge_pods_in(namespace), quotas)
        return Rules(
            cache[LIMIT_RANGE].in_namespace[namespace],
            quotas,
            [managed.requested.cpu.request for managed in managed_pods],
            cache[NAMESPACE].get(Key("", namespace)),
            kept_free,
        )

    def _surge_pods_in(self, namespace: str) -> list[Pod]:
        if namespace not in self._surge_pods:
            deployments = self._cache[DEPLOYMENT].in_namespace[namespace]
            self._surge_pods[namespace] = list(filter(None, map(surge_pod_of, deployments)))
        return self._surge_pods[namespace]

    def _forget(self, deployment: Deployment) -> None:
        self._surge_pods.pop(deployment.key.namespace, None)
