"""Holds a container to what the API server and its kubelet will really do, and says so.

A size that it cannot have must not be proposed: contention would take the room for it from its neighbours.
"""

from collections.abc import Sequence

from trimtab.api.pod import ResizeState
from trimtab.api.size import Size
from trimtab.capacity.withdrawal import contested, withdrawn
from trimtab.matching.managed_pod import ManagedPod
from trimtab.messages.nodescales import Binding
from trimtab.messages.refusals import Refusal
from trimtab_recommender.caps import Capped

STUCK_AFTER_PERIODS = 12


def without_refused(capped: Capped, managed: ManagedPod, refusals: Sequence[Refusal]) -> Capped:
    """A refused change is proposed only when the resizer would try it again."""
    now = managed.applied
    for refusal in refusals:
        is_refused = refusal.covers(now[refusal.resource], capped.size[refusal.resource])
        if refusal.resource == "memory":
            if is_refused:
                size = capped.size if refusal.due else Size(capped.size.cpu, now.memory)
                capped = capped._replace(size=size, memory_note=f"its resize was refused: {refusal.cause}")
            continue
        if refusal.infeasible or (is_refused and refusal.grows):
            capped = capped._replace(most=managed.present_cpu)
        if is_refused:
            capped = capped._replace(binding=Binding.RESIZE_REFUSED, cause=refusal.cause)
        if is_refused and not refusal.due:
            stays = now.cpu.request
            capped = capped._replace(size=Size(now.cpu, capped.size.memory), floor=stays, least=stays)
    return capped


def while_unfinished(capped: Capped, managed: ManagedPod, *, is_stuck: bool) -> Capped:
    """For a container whose last resize is not done."""
    size = managed.requested if managed.in_flight else managed.applied
    held = Capped(size, size.cpu.request, Binding.RESIZING, most=capped.most, least=size.cpu.request)
    if is_stuck:
        return held._replace(binding=Binding.RESIZE_STUCK, cause=_why_stuck(managed), most=managed.present_cpu)
    if managed.in_flight:
        # So that the SLA's reason does not flicker while a refused change is tried again.
        is_retry = capped.binding is Binding.RESIZE_REFUSED
        held = held._replace(binding=capped.binding, cause=capped.cause) if is_retry else held
        return held._replace(memory_note=capped.memory_note)
    if managed.resize_state is ResizeState.INFEASIBLE and contested(managed.pod, managed.container) == ("cpu",):
        return capped._replace(most=managed.present_cpu)
    return capped


def _why_stuck(managed: ManagedPod) -> str:
    pod = managed.pod
    if not managed.resize_state.refused:
        is_admitted = pod.condition("PodResizeInProgress") is not None
        return "the kubelet has admitted it, and not applied it" if is_admitted else "the kubelet has not answered"
    memory = withdrawn(pod, managed.container).memory
    if "memory" in contested(pod, managed.container) and memory == managed.requested.memory:
        return f"{pod.kubelet_answer}; Kubernetes 1.33 does not let it be taken back, so recreate the pod"
    return pod.kubelet_answer
