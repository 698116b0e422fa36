"""How a resize that the kubelet has refused is taken back. Until it is, the pod can have no other."""

from trimtab.api.obstacles import keeping_memory_limit
from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, Resource, Size
from trimtab.capacity.accounting import lifelong


def contested(pod: Pod, container: Container) -> tuple[Resource, ...]:
    """The resources that the kubelet may be objecting to. It admits a resize by its requests alone."""
    asked, applied = container.resources.size, pod.applied_size(container.name)
    if applied is None:
        return ()
    if all(map(pod.is_allocated, lifelong(pod))):
        return tuple(each for each in RESOURCES if asked[each] != applied[each])
    return tuple(each for each in RESOURCES if asked[each].request != applied[each].request)


def withdrawn(pod: Pod, container: Container) -> Size:
    """The size to go back to, as far as the API server allows."""
    asked, applied, resources = container.resources.size, pod.applied_size(container.name), contested(pod, container)
    if applied is None:
        return asked
    size = Size(*(applied[each] if each in resources else asked[each] for each in RESOURCES))
    return keeping_memory_limit(pod, container, size)
