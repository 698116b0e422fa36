"""Finds the starved pods among the grants, each with what a plan must know of its workload."""

from collections import defaultdict
from collections.abc import Mapping

from trimtab.api.kinds import POD, REPLICA_SET, STATEFUL_SET
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.messages.decisions import Reference, workload_of
from trimtab.runtime.cache import Cache
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab_horizontal.moving.plan import Candidate
from trimtab_horizontal.pod_state import State, state_of


def starved_pods(slas: Mapping[Key, ServiceLevelAgreement], grants: NodeScalesCache, cache: Cache) -> list[Candidate]:
    nodes = filter(None, map(grants.get, grants.nodes() if slas else ()))
    families: dict[str, dict[Reference | None, list[Pod]]] = {}
    starved = []
    for entry in (entry for scales in nodes for entry in scales.entries if entry.shortfall):
        sla, pod = slas.get(Key(entry.namespace, entry.sla)), cache[POD].get(entry.key)
        if sla and pod and pod.metadata.uid == entry.uid and pod.running:
            if entry.namespace not in families:
                families[entry.namespace] = _by_workload(cache[POD].in_namespace[entry.namespace])
            with cache.faults.guard(POD, pod):
                family = families[entry.namespace][workload_of(pod)]
                siblings = [each for each in family if each is not pod and state_of(each) is State.ONLINE]
                if (candidate := Candidate(sla, pod, entry, siblings, _replicas(pod, cache) > len(family))).starved:
                    starved.append(candidate)
    return starved


def _by_workload(pods: list[Pod]) -> dict[Reference | None, list[Pod]]:
    found = defaultdict(list)
    for pod in pods:
        if not pod.finished:
            found[workload_of(pod)].append(pod)
    return found


def _replicas(pod: Pod, cache: Cache) -> int:
    """How many pods its controller wants."""
    if (owner := pod.metadata.controller) is None:
        return 0
    key = Key(pod.key.namespace, owner.name)
    found = cache[STATEFUL_SET].get(key) if owner.kind == STATEFUL_SET.name else cache[REPLICA_SET].get(key)
    return found.spec.replicas if found else 0
