"""Why a running pod cannot be resized in place, or not in some way, known before asking the API server."""

from typing import NamedTuple

from trimtab.api.pod import MIRROR_ANNOTATION, Container, Pod
from trimtab.api.size import Amount, Size

MEMORY_LIMIT_STAYS = "Kubernetes 1.33 cannot lower the memory limit of a running container"


class Obstacle(NamedTuple):
    reason: str  # of the Event on the pod; the two with spaces are KOSMOS's
    message: str


def obstacle_to(pod: Pod, name: str, *, may_restart: bool = False) -> Obstacle | None:
    """A size that is asked for once may restart the container. One that follows the load may not."""
    container, status = pod.container(name), pod.container_status(name)
    if container is None:
        return Obstacle("Container not found", f"it has no container named {name[:63]!r}")
    if pod.status.qos_class == "BestEffort":
        return Obstacle("Unsupported QOS", "it is BestEffort, and a resize may not change that; give it a request")
    if container in pod.spec.init_containers and not container.is_sidecar:
        return Obstacle("NotResizable", f"{name} is an init container that does not keep running")
    if container.restarts_on_resize("cpu") and not may_restart:
        return Obstacle("NotResizable", f"the resizePolicy of {name} would restart it at every change of CPU")
    if cause := _pod_level_obstacle(pod, container):
        return Obstacle("NotResizable", cause)
    if pod.spec.os and pod.spec.os.name == "windows":
        return Obstacle("NotResizable", "it is a Windows pod")
    if MIRROR_ANNOTATION in pod.metadata.annotations:
        return Obstacle("NotResizable", "it is a static pod")
    if status and status.state.running and status.resources is None:
        return Obstacle("NotResizable", "its node does not support in-place resize")
    return None


def keeping_memory_limit(pod: Pod, container: Container, size: Size) -> Size:
    """The size, with the container's present memory limit where that may not be lowered.

    A 1.33 API server refuses it, and a 1.33 kubelet would not look at the usage first. Either shows in the pod, since
    `observedGeneration` came with 1.34.
    """
    now = container.resources.size.memory
    may_lower = pod.status.observed_generation or not pod.running or container.restarts_on_resize("memory")
    if may_lower or size.memory.limit >= now.limit:
        return size
    return Size(size.cpu, now if pod.status.qos_class == "Guaranteed" else Amount(size.memory.request, now.limit))


def _pod_level_obstacle(pod: Pod, container: Container) -> str:
    """A pod's own resources move with its container's, so the container needs some to move them by."""
    whole, own = pod.spec.resources, container.resources.size
    if whole is None or not (whole.requests or whole.limits):
        return ""
    if pod.status.resources is None:  # a kubelet reports them where they can be resized
        return "it has pod-level resources, which its cluster cannot resize"
    if whole.amount("cpu").request and not own.cpu.request:
        return f"it has pod-level resources, and {container.name} has no CPU request of its own"
    if pod.status.qos_class == "Guaranteed" and not own.guaranteed:
        return f"it is Guaranteed by its pod-level resources, and the requests and limits of {container.name} differ"
    return ""
