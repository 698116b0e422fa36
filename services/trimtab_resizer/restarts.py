"""Resizes around a container's restart, which the kubelet gets half right.

A pod has a cgroup of its own, whose limits are the sum of its containers'. The kubelet raises them only when it resizes
a running container. One that was stopped starts with its new limits inside the pod's old ones. On cgroup v2 the old
ones still hold it, and on cgroup v1 a CPU limit above the pod's keeps it from starting at all.
"""

from typing import NamedTuple

from trimtab.api.pod import Pod
from trimtab.api.size import Amount, Size

_MI = 2**20


class Raise(NamedTuple):
    """A CPU limit that was raised, and that the container has not been seen to get while it ran."""

    container: str
    restart_count: int
    before: Amount


def while_stopped(present: Size, granted: Size) -> Size:
    """The part of a grant that a stopped container can take. The rest follows when it runs, and reaches the pod."""
    cpu, memory = granted.cpu, granted.memory
    if cpu.limit > present.cpu.limit:
        # The request of a Burstable container stays under its limit, or the pod could become Guaranteed.
        is_tied = present.cpu.request == present.cpu.limit
        cpu = present.cpu if is_tied else Amount(min(cpu.request, present.cpu.limit - 1), present.cpu.limit)
    if memory.limit > present.memory.limit:
        # It may never run for long without the memory, and the pod may have no limit. So it gets all but a mebibyte.
        limit = max(memory.limit - _MI, present.memory.limit)
        memory = Amount(min(memory.request, limit), limit)
    return Size(cpu, memory)


def raise_in(pod: Pod, name: str, size: Size, earlier: Raise | None) -> Raise | None:
    """What to keep an eye on, once this size has been sent for the container."""
    status, present = pod.container_status(name), pod.present_size(name)
    if status is None or present is None:
        return None
    before = earlier.before if earlier else present.cpu
    return Raise(name, status.restart_count, before) if size.cpu.limit > before.limit > 0 else None


def is_through(pod: Pod, raised: Raise) -> bool:
    status, container = pod.container_status(raised.container), pod.container(raised.container)
    if status is None or container is None:
        return True
    is_applied = pod.applied_size(raised.container) == container.resources.size
    return is_applied and status.restart_count == raised.restart_count


def repair(pod: Pod, raised: Raise) -> Size | None:
    """The size to send if the container ended before the kubelet came to its resize."""
    status, container = pod.container_status(raised.container), pod.container(raised.container)
    if status is None or container is None:
        return None
    size = container.resources.size
    if pod.is_stopped(raised.container):
        return Size(raised.before, size.memory) if size.cpu.limit > raised.before.limit else None
    if status.restart_count == raised.restart_count or not status.state.running:
        return None
    # Any change to the running container brings the pod's cgroup up to date.
    is_tied = size.cpu.request >= size.cpu.limit - 1
    return Size(Amount(size.cpu.request - 1 if is_tied else size.cpu.request, size.cpu.limit - 1), size.memory)
