"""A pod that cannot be read or decided still takes its room. A stand-in takes as much, and has nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from trimtab.api.meta import Key, ObjectMeta
from trimtab.api.pod import Container, Pod, PodSpec, PodStatus
from trimtab.api.quantity import spell
from trimtab.api.size import RESOURCES, UNBOUNDED, Requirements
from trimtab.capacity.accounting import footprint
from trimtab.messages.reconcile import Stub

_MOST_RESOURCES = 32  # so that a stub stays small
_LARGEST_NODE = {"cpu": 10_000_000, "memory": 2**50}
_NEVER_PREEMPTED = 2**31 - 1

R = TypeVar("R")


def is_beyond_any_node(pod: Pod) -> bool:
    """No kubelet has admitted such a pod, whatever its spec or its status says."""
    return bool(pod.spec.node_name) and any(footprint(pod, name) > most for name, most in _LARGEST_NODE.items())


def taken_by(pod: Pod) -> dict[str, int]:
    """Its footprint in CPU and memory, and in whatever else its containers request."""
    if is_beyond_any_node(pod):
        pod = replace(pod, status=PodStatus())
        if is_beyond_any_node(pod):
            return dict.fromkeys(RESOURCES, 0)
    requested = {name for container in pod.all_containers for name in container.resources.requests}
    names = [*RESOURCES, *sorted(requested.difference(RESOURCES))[:_MOST_RESOURCES]]
    return {name: min(footprint(pod, name), UNBOUNDED) for name in names}


def stand_in_for(pod: Pod) -> Pod:
    return _stand_in(pod.key, pod.metadata.uid, pod.spec.node_name, taken_by(pod), pod.finished)


def stand_in_for_stub(key: Key, stub: Stub) -> Pod:
    takes = stub.takes or {}
    return _stand_in(key, stub.uid, stub.node, takes, is_finished=not any(takes.values()))


def stand_ins_on(node: str, stubs: Mapping[Key, Stub]) -> Iterator[Pod]:
    return (stand_in_for_stub(key, stub) for key, stub in stubs.items() if stub.node == node)


def despite_faults(
    decide: Callable[[Sequence[Pod]], R], pods: Sequence[Pod], on_fault: Callable[[Pod, Exception], None]
) -> R:
    """Decide on a node's pods together. If that fails, each pod that also fails alone gives way to its stand-in.

    `decide` must be safe to repeat.
    """

    def vetted(pod: Pod) -> Pod:
        try:
            decide([pod])
        except Exception as error:
            on_fault(pod, error)
            return stand_in_for(pod)
        return pod

    try:
        return decide(pods)
    except Exception:
        decide([])  # what fails without any pod is no pod's fault
        return decide(list(map(vetted, pods)))


def _stand_in(key: Key, uid: str, node: str, takes: Mapping[str, int], is_finished: bool) -> Pod:
    resources = Requirements({name: spell(name, amount) for name, amount in takes.items() if amount > 0})
    spec = PodSpec((Container("stand-in", resources=resources),), node_name=node, priority=_NEVER_PREEMPTED)
    return Pod(ObjectMeta(key.name, key.namespace, uid), spec, PodStatus("Succeeded" if is_finished else "Unknown"))
