"""Which SLA manages which container. Answers are kept until the cache changes in something they were made from."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any, NamedTuple

from trimtab.api.core import Node, Service
from trimtab.api.kinds import (
    CONTROLLER,
    DAEMON_SET,
    DEPLOYMENT,
    HPA,
    NODE,
    POD,
    REPLICA_SET,
    SERVICE,
    SLA,
    STATEFUL_SET,
    VPA,
    Kind,
    T,
)
from trimtab.api.meta import Key
from trimtab.api.obstacles import obstacle_to
from trimtab.api.owners import owner_of, template_size
from trimtab.api.pause import ActivePause, Target, parties_to_pod
from trimtab.api.pod import Container, Pod
from trimtab.api.relations import by_target_kind
from trimtab.api.rivalry import Selectors, targets_above
from trimtab.api.size import RESOURCES, Amount, Resource, Size
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.capacity.cohort import domain_of
from trimtab.errors import InputError
from trimtab.matching.managed_pod import Coverage, ManagedPod
from trimtab.matching.ownership import count_owner, selected, seniority
from trimtab.matching.sla_policy import policy_of
from trimtab.metrics.config import MetricsConfig
from trimtab.runtime.cache import Cache
from trimtab.runtime.partitions import partition_of
from trimtab.sizing.policy import Policy

OWNERS: tuple[Kind[Any], ...] = (REPLICA_SET, STATEFUL_SET, DAEMON_SET, CONTROLLER)
KINDS: tuple[Kind[Any], ...] = (SLA, SERVICE, POD, NODE, *OWNERS, DEPLOYMENT, HPA, VPA)  # that a match rests on


class Claim(NamedTuple):
    """An SLA's claim on one container of a Service's pods. The lowest rank wins: the oldest SLA, then by name."""

    rank: tuple[datetime, str, str]
    sla: ServiceLevelAgreement
    service: Service

    @property
    def container(self) -> str:
        return self.sla.spec.service.container


class _Namespace(NamedTuple):
    policies: dict[str, Policy | InputError]
    claims: list[Claim]
    by_label: dict[tuple[str, str], list[Claim]]  # under one pair of each Service's selector
    label_owners: dict[str, ServiceLevelAgreement]  # by Service
    managed_pods: dict[str, dict[str, ManagedPod]]  # by pod, as far as asked for, and container


class PodMatcher:
    def __init__(
        self,
        cache: Cache,
        config: MetricsConfig,
        pause_on: Callable[[str, Collection[Target]], ActivePause | None],
        selectors_in: Callable[[str], Selectors] = lambda _: {},
    ) -> None:
        self._cache, self._config, self._pause_on, self._selectors_in = cache, config, pause_on, selectors_in
        self._namespaces: dict[str, _Namespace] = {}
        self._labelled = cache[POD].index(
            lambda pod: [(pod.key.namespace, *pair) for pair in pod.metadata.labels.items()]
        )
        self._hpas, self._vpas = cache[HPA].index(by_target_kind), cache[VPA].index(by_target_kind)
        self._pods_on = cache[POD].index(lambda pod: [pod.spec.node_name] if pod.spec.node_name else [])
        # What is learned of a workload is stored under its Deployment, whoever owns that.
        self._lookup, self._lookup_above = cache.lookup(*OWNERS), cache.lookup(*OWNERS, DEPLOYMENT)
        # A status is written often, and hardly any of it matters here.
        self._depend(SLA, lambda sla: (sla.metadata.uid, sla.spec, sla.status.staying_replicas))
        self._depend(SERVICE, lambda service: (service.metadata.labels, service.spec))
        for kind in OWNERS:
            self._depend(kind, lambda each: (each.metadata.owner_references, each.spec.template))
        self._depend(DEPLOYMENT, lambda deployment: (deployment.metadata.uid, deployment.metadata.owner_references))
        self._depend(HPA, lambda hpa: hpa.spec)
        self._depend(VPA, lambda vpa: vpa.spec)
        cache[POD].on_change(self._forget_pod)
        cache[NODE].on_put(self._on_node)

    def forget_pods(self) -> None:
        self._namespaces.clear()

    def managed_in(self, partitions: Collection[str]) -> dict[str, list[ManagedPod]]:
        """By node, for the partitions' nodes that have any."""
        nodes = (str(node) for node in self._pods_on.values() if partition_of(node) in partitions)
        return {node: pods for node in nodes if (pods := self.managed_on(node))}

    def managed_on(self, node: str) -> list[ManagedPod]:
        return [managed for pod in self._pods_on[node] for managed in self.managed(pod).values()]

    def policy(self, sla: ServiceLevelAgreement) -> Policy | InputError:
        return self._namespace(sla.key.namespace).policies[sla.key.name]

    def pause(self, sla: ServiceLevelAgreement) -> ActivePause | None:
        return self._pause_on(sla.key.namespace, [Target(SLA.name, sla.key.name)])

    def owner(self, service: Service) -> ServiceLevelAgreement | None:
        """The SLA that its label names: the oldest that matches it, for whichever container."""
        return self._namespace(service.key.namespace).label_owners.get(service.key.name)

    def claims_on(self, pod: Pod) -> list[Claim]:
        """By rank."""
        by_label, labels = self._namespace(pod.key.namespace).by_label, pod.metadata.labels
        claims = (claim for pair in labels.items() for claim in by_label.get(pair, ()))
        return sorted((claim for claim in claims if claim.service.selects(labels)), key=lambda claim: claim.rank)

    def winners(self, pod: Pod) -> dict[str, Claim]:
        """By container, for those that the pod has. An invalid SLA still wins, and so leaves its container alone."""
        winners: dict[str, Claim] = {}
        for claim in self.claims_on(pod):
            if pod.container(claim.container):
                winners.setdefault(claim.container, claim)
        return winners

    def managed(self, pod: Pod) -> dict[str, ManagedPod]:
        """By container. `pod` is the cache's."""
        known, name = self._namespace(pod.metadata.namespace).managed_pods, pod.metadata.name
        if name not in known:
            with self._cache.faults.guard(POD, pod):
                winners = self.winners(pod) if pod.running else {}
                found = (self._managed(pod, claim, winners.values()) for claim in winners.values())
                known[name] = {managed.container.name: managed for managed in found if managed}
        return known.get(name, {})

    def domain(self, pod: Pod, sla: ServiceLevelAgreement) -> str:
        survive = sla.spec.survive if sla.spec.replica_bounds else None
        return domain_of(pod, self._cache[NODE].get(Key("", pod.spec.node_name)), survive)

    def pods_of(self, service: Service) -> list[Pod]:
        pairs = service.spec.selector.items()
        candidates = min((self._labelled[service.key.namespace, *pair] for pair in pairs), key=len, default=[])
        return [pod for pod in candidates if pod.running and service.selects(pod.metadata.labels)]

    def coverage(self, sla: ServiceLevelAgreement) -> Coverage:
        view, name, container = self._namespace(sla.key.namespace), sla.metadata.name, sla.spec.service.container
        services = [claim.service for claim in view.claims if claim.sla.key == sla.key]
        coverage = Coverage(len(services), pause=self.pause(sla), selecting=any(s.spec.selector for s in services))
        for service in services:
            if (owner := view.label_owners[service.key.name].metadata.name) != name:
                coverage.labels_lost_to[service.key.name] = owner
        pods = {pod.key: pod for service in services for pod in self.pods_of(service)}
        for _, pod in sorted(pods.items()):
            managed = self.managed(pod).get(container)
            winner = managed or self.winners(pod).get(container)
            if winner and winner.sla.metadata.name != name:
                coverage.lost_to.add(winner.sla.metadata.name)
                continue
            if managed:
                coverage.managed_pods.append(managed)
            if obstacle := managed.obstacle if managed else obstacle_to(pod, container):
                coverage.blocked.append((pod, obstacle))
        return coverage

    def _managed(self, pod: Pod, claim: Claim, winners: Collection[Claim]) -> ManagedPod | None:
        _, sla, service = claim
        other_slas = tuple(other.sla for other in winners if other is not claim)
        policy = self.policy(sla)
        if isinstance(policy, InputError) or (container := pod.container(policy.container)) is None:
            return None
        applied = pod.present_size(policy.container)
        if obstacle := obstacle_to(pod, policy.container):
            sets_count = policy.counted and count_owner((sla, *other_slas)) is sla
            applied = _fixed_size(pod, container) if sets_count else None
        if applied is None:
            return None
        return ManagedPod(
            pod,
            container,
            applied,
            sla,
            service,
            policy,
            rivals=self._rivals(pod, policy.container),
            obstacle=obstacle,
            template=template_size(pod, container.name, self._lookup) or Size(),
            pause=self._pause_on(pod.key.namespace, parties_to_pod(pod, sla.key.name)),
            domain=self.domain(pod, sla),
            owner=owner_of(pod, self._lookup),
            other_slas=other_slas,
        )

    def _rivals(self, pod: Pod, container: str) -> dict[Resource, str]:
        namespace, rivals = pod.key.namespace, dict[Resource, str]()
        for kind, name in targets_above(pod, pod.metadata.labels, self._lookup_above, self._selectors_in(namespace)):
            for resource in RESOURCES:
                for hpa in self._hpas[namespace, kind, name]:
                    if hpa.governs(container, resource):
                        rivals[resource] = f"{HPA.name} {hpa.key.name}"
                for vpa in self._vpas[namespace, kind, name]:
                    if vpa.governs(container, resource):
                        rivals[resource] = f"{VPA.name} {vpa.key.name}"
        for unreadable in (*self._cache[HPA].stubs, *self._cache[VPA].stubs):
            if unreadable.namespace == namespace:
                rivals |= dict.fromkeys(RESOURCES, f"autoscaler {unreadable.name}, which cannot be read,")
        return rivals

    def _depend(self, kind: Kind[T], part: Callable[[T], object]) -> None:
        def on_put(old: T | None, new: T | None) -> None:
            if (changed := old or new) is None:  # a stub has come or gone
                self.forget_pods()
            elif old is None or new is None or part(old) != part(new):
                self._namespaces.pop(changed.metadata.namespace, None)

        self._cache[kind].on_put(on_put)

    def _forget_pod(self, pod: Pod) -> None:
        if view := self._namespaces.get(pod.metadata.namespace):
            view.managed_pods.pop(pod.metadata.name, None)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if (node := old or new) and (old and old.metadata.labels) != (new and new.metadata.labels):
            for pod in self._pods_on[node.metadata.name]:
                self._forget_pod(pod)

    def _namespace(self, name: str) -> _Namespace:
        if name in self._namespaces:
            return self._namespaces[name]
        view = _Namespace({}, [], defaultdict(list), {}, {})
        for sla in self._cache[SLA].in_namespace[name]:
            try:
                view.policies[sla.key.name] = policy_of(
                    sla.spec, self._config.source_names, self._config.default_source, self._config.histograms
                )
            except InputError as error:
                view.policies[sla.key.name] = error
            except Exception as error:
                self._cache.faults.blame(SLA, sla, error)
                view.policies[sla.key.name] = InputError("spec", f"it cannot be used: {error}")
            for service in selected(sla, self._cache[SERVICE].in_namespace[name]):
                view.claims.append(Claim((*seniority(sla), service.key.name), sla, service))
        view.claims.sort(key=lambda claim: claim.rank)
        for claim in view.claims:
            view.label_owners.setdefault(claim.service.key.name, claim.sla)
            if selector := claim.service.spec.selector:
                view.by_label[min(selector.items())].append(claim)
        if view.policies:  # a namespace with no SLA is not worth remembering
            self._namespaces[name] = view
        return view


def _fixed_size(pod: Pod, container: Container) -> Size | None:
    """What a container that cannot be resized has to work with. With no CPU request, a count cannot be worked out."""
    running = [each for each in pod.all_containers if each in pod.spec.containers or each.is_sidecar]
    size = pod.applied_size(container.name) or container.resources.size
    if not size.cpu.request and pod.spec.resources:
        whole = pod.spec.resources.amount("cpu")
        others = sum(each.resources.amount("cpu").request for each in running)
        size = Size(Amount(max((whole.request or whole.limit) - others, 0)), size.memory)
    return size if container in running and size.cpu.request else None
