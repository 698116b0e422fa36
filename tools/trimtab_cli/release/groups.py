"""Sorts pods into the groups that share a load, and finds the size that each resized one goes back to. No I/O."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.api import size_requests
from trimtab.api.core import LimitRange
from trimtab.api.kinds import LIMIT_RANGE, POD, SERVICE, SLA
from trimtab.api.meta import OwnerReference
from trimtab.api.owners import container_size, scale_target_of, template_of
from trimtab.api.pause import Scope, parties_to_pod
from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, Amount, Resource, Size, amount_of
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.capacity.withdrawal import withdrawn
from trimtab.matching.ownership import count_owner, selected, seniority
from trimtab.messages.decisions import usual_name
from trimtab_cli.release.plan import ReleasePlan, place
from trimtab_cli.release.survey import Survey

# Each pod of these has work of its own, which another pod cannot take over.
_UNSHARED_LOAD = ("DaemonSet", "Job", "GameServerSet")


@dataclass
class PodGroup:
    """One container of the pods that share a load. A parked pod has the size that it is getting back."""

    owner: OwnerReference
    container: str
    sla: ServiceLevelAgreement | None  # None if it has been deleted
    count_owner: ServiceLevelAgreement | None  # it may be another container's
    waking: Collection[str]
    pods: list[Pod] = field(default_factory=list)
    goals: dict[str, Size] = field(default_factory=dict)  # of the pods that trimtab has resized, by name

    @property
    def shares_load(self) -> bool:
        return self.owner.kind not in _UNSHARED_LOAD

    @property
    def id(self) -> str:
        return self.owner.uid if self.shares_load else self.pods[0].metadata.uid

    @property
    def place(self) -> str:
        return _place_of(self.owner, self.pods[0]) if self.shares_load else place(POD.name, self.pods[0])

    @property
    def template_cpu(self) -> int:
        """In millicores. In a rollout, the smaller template's."""
        return min(goal.cpu.request for goal in self.goals.values())

    @property
    def serving(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.ready_since]

    def size(self, pod: Pod) -> Size:
        container = pod.container(self.container)
        return container.resources.size if container else Size()


@dataclass
class PodSlas:
    """The SLAs that have won one pod's containers."""

    by_container: dict[str, ServiceLevelAgreement] = field(default_factory=dict)  # the oldest first

    @property
    def count_owner(self) -> ServiceLevelAgreement | None:
        return count_owner(list(self.by_container.values())) if self.by_container else None

    def of(self, container: str) -> ServiceLevelAgreement | None:
        """A container that none names goes with the oldest."""
        return self.by_container.get(container) or next(iter(self.by_container.values()), None)

    def covered(self, pod: Pod, scope: Scope) -> list[Container]:
        """The containers that a release of this scope hands back."""

        def is_covered(container: Container) -> bool:
            sla = self.of(container.name)
            return scope.covers(pod.key.namespace, parties_to_pod(pod, sla.key.name if sla else ""))

        return list(filter(is_covered, pod.all_containers))


def managing_slas(found: Survey) -> dict[str, PodSlas]:
    """For every pod, by its name. Where two match a container, the older has it."""
    managing = {pod.key.name: PodSlas() for pod in found[POD]}
    for sla in sorted(found[SLA], key=seniority):
        services = selected(sla, found[SERVICE])
        for pod in found[POD]:
            if any(service.selects(pod.metadata.labels) for service in services):
                managing[pod.key.name].by_container.setdefault(sla.spec.service.container, sla)
    return managing


def groups_of(
    pods: Sequence[Pod],
    waking: Collection[str],
    managing: Mapping[str, PodSlas],
    scope: Scope,
    found: Survey,
    plan: ReleasePlan,
) -> list[PodGroup]:
    """Those with a pod to restore. A resized pod whose template cannot be known goes among the plan's failures."""
    groups: dict[tuple[str, str], PodGroup] = {}
    for pod in pods:
        if not pod.spec.node_name or pod.finished or pod.metadata.deletion_timestamp:
            continue
        slas, owner = managing[pod.key.name], scale_target_of(pod, found.lookup)
        containers = slas.covered(pod, scope)
        goals = _goals(pod, containers, slas, found, plan)
        if owner is None:
            continue
        load = pod.metadata.uid if owner.kind in _UNSHARED_LOAD else owner.uid
        for container in containers:
            first = PodGroup(owner, container.name, slas.of(container.name), slas.count_owner, waking)
            group = groups.setdefault((load, container.name), first)
            group.pods.append(pod)
            if container.name in goals:
                group.goals[pod.key.name] = goals[container.name]
    return [group for group in groups.values() if group.goals]


def _goals(
    pod: Pod, containers: Sequence[Container], slas: PodSlas, found: Survey, plan: ReleasePlan
) -> dict[str, Size]:
    """The size that each of these containers goes back to, if trimtab has resized it."""
    resized = [each for each in containers if each.name in found.resized.get(pod.key.name, ())]
    if not resized:
        return {}
    owner, template, goals = scale_target_of(pod, found.lookup), template_of(pod, found.lookup), {}
    if owner is None or template is None:
        why = f"no pod template can be read from its {owner.kind} {owner.name}" if owner else "it has no controller"
        plan.failures += [_keeps_its_size(pod, container, why) for container in resized]
        return {}
    for container in resized:
        if (written := container_size(template, container.name)) is None:
            # Any other container that the template lacks was resized only for Standby, which has its own record.
            if container.name in slas.by_container:
                plan.failures.append(_keeps_its_size(pod, container, "the template lacks that container"))
            continue
        admitted = _with_defaults(written, found[LIMIT_RANGE])
        # Memory that the kubelet has refused is not the container's to keep, and would block its CPU.
        present = withdrawn(pod, container) if pod.resize_state(container).refused else container.resources.size
        goals[container.name] = goal = _but_for_overrides(pod, container, _restored(present, admitted))
        for difference in _lasting_differences(container.name, admitted, goal):
            if (note := f"{_place_of(owner, pod)} {difference}") not in plan.notes:
                plan.notes.append(note)
    return goals


def _place_of(owner: OwnerReference, pod: Pod) -> str:
    return f"{usual_name(owner.kind)}/{owner.name} in {pod.key.namespace}"


def _keeps_its_size(pod: Pod, container: Container, why: str) -> str:
    cpu = container.resources.size.cpu.request
    return f"{container.name} of {place(POD.name, pod)} stays at {cpu}m of CPU, since {why}; recreate the pod"


def _but_for_overrides(pod: Pod, container: Container, goal: Size) -> Size:
    """A game server's own size outranks its fleet's template. Standby pins nothing here, since it is ending."""
    if size_requests.STANDBY in pod.metadata.annotations:
        return goal
    pinned, present = size_requests.pinned(pod, container.name), container.resources.size
    return Size(*(present[resource] if resource in pinned else goal[resource] for resource in RESOURCES))


def _lasting_differences(container: str, template: Size, goal: Size) -> Iterator[str]:
    if goal.cpu.request and not template.cpu.request:
        yield "keeps its CPU: its template asks for no CPU, and a request cannot be removed."
    if 0 < template.memory.request < goal.memory.request:
        yield f"keeps the memory that {container} has grown to. Raise its template's."


def _with_defaults(template: Size, ranges: Sequence[LimitRange]) -> Size:
    """The size that the API server gives a new pod."""
    items = [item for each in ranges for item in each.spec.limits or () if item.type == "Container"]

    def amount(resource: Resource) -> Amount:
        requests = (template[resource].request, *(amount_of(item.default_request, resource) for item in items))
        limits = (template[resource].limit, *(amount_of(item.default, resource) for item in items))
        return Amount(next(filter(None, requests), 0), next(filter(None, limits), 0))

    return Size(amount("cpu"), amount("memory"))


def _restored(present: Size, template: Size) -> Size:
    """Memory only grows back, since the process may be using it. What the template lacks cannot be removed."""

    def amount(resource: Resource) -> Amount:
        now, written = present[resource], template[resource]
        request = written.request or now.request
        if not now.limit:
            return Amount(request)
        return Amount(request, request if present.guaranteed else written.limit or max(now.limit, request))

    memory = amount("memory")
    grown = Amount(max(memory.request, present.memory.request), max(memory.limit, present.memory.limit))
    return Size(amount("cpu"), grown)
