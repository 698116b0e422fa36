"""The limits that the kernel enforces on one pod, which are not always those in its status.

Each container has a cgroup inside the pod's own. Kubelet 1.34 resizes the pod's only together with that of a running
container. So a container that was resized while it was down starts with its new limits, under the pod's old ones.
"""

import math
from collections.abc import Collection

from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, Resource, Size
from trimtab.capacity.accounting import lifelong
from trimtab_sandbox.nodes import pod_status
from trimtab_workload.cpu import SMALLEST_QUOTA


class Cgroups:
    def __init__(self, pod: Pod) -> None:
        self._sizes = _sizes_in_force(pod)
        self._resize_pod(pod)

    def follow(self, pod: Pod, running: Collection[str]) -> None:
        """Take in a new version of the pod. `running` names the containers that have a process."""
        old, self._sizes = self._sizes, _sizes_in_force(pod)
        if any(self._sizes[name] != old[name] for name in running):
            self._resize_pod(pod)

    def request(self, container: str) -> float:
        """In cores."""
        return (self._sizes[container].cpu.request or self._pod_request) / 1000

    def quota(self, container: str) -> float:
        """In cores, and infinite with no limit."""
        return max(self._limit(container, "cpu") / 1000, SMALLEST_QUOTA)

    def memory_limit(self, container: str) -> float:
        return self._limit(container, "memory")

    def _limit(self, container: str, resource: Resource) -> float:
        return min(self._sizes[container][resource].limit or math.inf, self._pod_limits[resource])

    def _resize_pod(self, pod: Pod) -> None:
        own = pod.spec.resources.size if pod.spec.resources else Size()
        self._pod_request = own.cpu.request
        self._pod_limits = {name: own[name].limit or self._sum_of_limits(name) for name in RESOURCES}

    def _sum_of_limits(self, resource: Resource) -> float:
        limits = [size[resource].limit for size in self._sizes.values()]
        return sum(limits) if all(limits) else math.inf


def _sizes_in_force(pod: Pod) -> dict[str, Size]:
    return {container.name: _size_in_force(pod, container) for container in lifelong(pod)}


def _size_in_force(pod: Pod, container: Container) -> Size:
    """A cgroup changes as soon as a resize is admitted, unless the kubelet has to check the memory in use first."""
    status, asked = pod.container_status(container.name), container.resources.size
    if status is None or status.resources is None:
        return asked
    reported = pod.applied_size(container.name) or status.resources.size
    return asked if pod_status.is_applying(pod) and asked.memory.limit >= reported.memory.limit else reported
