"""Takes one group of pods back to its template's size. No I/O."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from trimtab.api.ceilings import ceiling_of
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.kinds import POD
from trimtab.api.pod import Pod, ResizeState
from trimtab.api.pod_health import is_crash_looping
from trimtab.api.size import RESOURCES, Resource, Size
from trimtab.capacity.withdrawal import contested, withdrawn
from trimtab_cli.release import steps
from trimtab_cli.release.groups import PodGroup
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest, place
from trimtab_cli.release.replicas import awaits_measurement, provide_replicas, workload_of
from trimtab_cli.release.room import NodeRoom, at_request
from trimtab_cli.release.survey import Survey

# What is left out of a resize after each refusal by the kubelet, which does not say which resource it objects to.
_LEFT_OUT: tuple[tuple[Resource, ...], ...] = ((), ("memory",), ("cpu",), RESOURCES)


def restore(
    group: PodGroup, found: Survey, request: ReleaseRequest, room: NodeRoom, now: datetime, plan: ReleasePlan
) -> None:
    """Small pods grow at once. Large ones shrink when enough pods are ready, or at once if they only crash."""
    resized = [pod for pod in group.pods if pod.key.name in group.goals]
    large = [pod for pod in resized if _is_large(group, pod) and not is_crash_looping(pod, now)]
    may_shrink, waits_for = _make_way(group, large, found, request, room, now, plan) if large else (True, "")

    for pod in resized:
        goal = group.goals[pod.key.name]
        if pod in large and not may_shrink:
            goal = Size(group.size(pod).cpu, goal.memory)
        if pod.applied_size(group.container) is None and _raises_a_limit(group.size(pod), goal):
            _restore_stopped(group, pod, now, plan)
            continue
        goal = _without_refused(group, pod, _within_room(group, pod, goal, room, plan), plan)
        if goal == group.size(pod):
            _follow_up(group, pod, plan)
            continue
        own_wait = "its old size" if pod.key.name in group.waking else waits_for if pod in large else ""
        remark = _beyond_ceiling(group, pod, goal, found)
        plan.steps.append(steps.resize(pod, {group.container: goal}, own_wait, remark))


def _is_large(group: PodGroup, pod: Pod) -> bool:
    return group.size(pod).cpu.request > group.goals[pod.key.name].cpu.request


def _make_way(
    group: PodGroup,
    large: Sequence[Pod],
    found: Survey,
    request: ReleaseRequest,
    room: NodeRoom,
    now: datetime,
    plan: ReleasePlan,
) -> tuple[bool, str]:
    """Adds the capacity that the large pods will give up. Returns whether they may shrink, and what they wait for."""
    if (group.id, group.container) not in plan.counts and awaits_measurement(group, found, request, now):
        return True, f"a new measurement of the load of {group.place}"
    if (count := provide_replicas(group, found, request, plan)) is None:
        return False, ""
    in_force = (pod.applied_size(group.container) or Size() for pod in group.serving)
    able = sum(size.cpu.request >= group.template_cpu for size in in_force)
    nothing_is_at_stake = count == 1 and not group.serving
    if able >= count or nothing_is_at_stake:
        return True, ""
    _enlarge_newcomers(group, max(map(group.size, large), key=lambda size: size.cpu.request), found, room, plan)
    return True, f"{count} ready pods of {group.place}"


def _raises_a_limit(present: Size, goal: Size) -> bool:
    return any(goal[resource].limit > present[resource].limit for resource in RESOURCES)


def _restore_stopped(group: PodGroup, pod: Pod, now: datetime, plan: ReleasePlan) -> None:
    """A resize would not help a container that is not running: the kubelet leaves the pod's cgroup at its old limits.

    So the pod is replaced. A game server is not, since a released fleet makes no new one.
    """
    if is_crash_looping(pod, now) and group.owner.kind != GAME_SERVER_SET.name:
        plan.steps.append(steps.replace_pod(pod))
    else:
        plan.awaited.append(f"{group.container} of {place(POD.name, pod)} to run, so that it can be resized")


def _within_room(group: PodGroup, pod: Pod, goal: Size, room: NodeRoom, plan: ReleasePlan) -> Size:
    """As much of the goal as the pod's node has room for."""
    reached = room.take(pod, group.container, goal)
    if reached != goal:
        plan.failures.append(
            f"{place(POD.name, pod)} stays under its template's size, at {reached.cpu.request}m of CPU, since the node"
            f" {pod.spec.node_name} has no room; free some, or recreate the pod"
        )
    return reached


def _without_refused(group: PodGroup, pod: Pod, goal: Size, plan: ReleasePlan) -> Size:
    """As much of the goal as the kubelet may still accept, so that neither resource blocks the other."""
    key, container = (pod.metadata.uid, group.container), pod.container(group.container)
    assert container is not None
    refusals, answer = plan.refused.get(key, (0, ""))
    is_refused = pod.resize_state(container).refused and bool(contested(pod, container))
    present = withdrawn(pod, container) if is_refused else group.size(pod)

    def attempt(number: int) -> Size:
        return Size(*(present[each] if each in _LEFT_OUT[number] else goal[each] for each in RESOURCES))

    while is_refused and attempt(refusals) == group.size(pod) and refusals < len(_LEFT_OUT) - 1:
        refusals, answer = plan.refused[key] = refusals + 1, pod.kubelet_answer
    size = attempt(refusals)
    if lacking := [each for each in RESOURCES if size[each] != goal[each]]:
        what = " and ".join(lacking)
        plan.failures.append(f"{place(POD.name, pod)} does not get its template's {what}, since {answer}; recreate it")
    return size


def _beyond_ceiling(group: PodGroup, pod: Pod, goal: Size, found: Survey) -> str:
    """A remark, and no obstacle: a ceiling binds the sizes that trimtab chooses, and a new pod would have this one."""
    for resource in RESOURCES:
        present = group.size(pod)[resource].request
        ceiling = ceiling_of(found.namespace, resource, present)
        if goal[resource].request > max(ceiling.most, present):
            return f"as in its template, although {ceiling.cause}"
    return ""


def _follow_up(group: PodGroup, pod: Pod, plan: ReleasePlan) -> None:
    """For a pod whose spec is as it should be. A container that is not running will start at that size."""
    container = pod.container(group.container)
    if container is None or pod.applied_size(group.container) is None:
        return
    state = pod.resize_state(container)
    if state is ResizeState.IN_FLIGHT:
        plan.awaited.append(f"the resize of {place(POD.name, pod)}")
    elif state.refused:
        plan.failures.append(f"the kubelet answers {state.value} to the resize of {place(POD.name, pod)}")


def _enlarge_newcomers(group: PodGroup, largest: Size, found: Survey, room: NodeRoom, plan: ReleasePlan) -> None:
    """The first new pod to be ready gets an even share of the load, which the template's size may not carry."""
    cpu, serving, workload = group.template_cpu, len(group.serving), workload_of(group, found)
    if workload is None or largest.cpu.request * serving <= cpu * (serving + 1):
        return
    most = min(largest.cpu.request, ceiling_of(found.namespace, "cpu", cpu).most)
    if most <= cpu:
        return
    plan.notes.append(
        f"New pods of {group.place} get up to {most}m of CPU until all are ready, as far as their nodes have room."
    )
    if len(group.pods) < workload.item.spec.replicas:  # until all have a node, the room is needed for the others
        return
    for pod in group.pods:
        is_new = pod.running and pod.key.name not in group.goals and pod.key.name not in group.waking
        if is_new and group.size(pod).cpu.request == cpu:
            wanted = Size(at_request(largest.cpu, most), group.size(pod).memory)
            size = room.take(pod, group.container, wanted)
            if size.cpu.request > cpu:
                step = steps.resize(pod, {group.container: size}, remark="until all the new pods are ready")
                plan.steps.append(replace(step, optional=True))
