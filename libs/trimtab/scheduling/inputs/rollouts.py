"""Tells which pods a workload would replace because its template has changed."""

from msgspec.structs import replace

from trimtab.api.pod import Container, Pod, PodSpec
from trimtab.api.size import ResourceList
from trimtab.api.workloads import DaemonSet, Deployment, StatefulSet, Workload
from trimtab.scheduling.inputs.validation import check_amounts
from trimtab.scheduling.requests import thousandths

_SIZED_BY_VPA = "vpaUpdates"


def rolls(workload: Workload) -> bool:
    if not isinstance(workload, Deployment | StatefulSet | DaemonSet):
        return False
    return not workload.spec.paused and workload.spec.update_strategy.type != "OnDelete"


def is_outdated(pod: Pod, workload: Workload, origin: PodSpec | None) -> bool:
    """`origin` is the template that the pod was made from, if the input has it.

    Without it, the pod itself is compared. It may have been resized or given more by admission, and that is no change.
    """
    wanted = workload.spec.template.spec
    if origin is not None:
        return origin != wanted and _essence(origin) != _essence(wanted)
    if not wanted.node_selector.items() <= pod.spec.node_selector.items():
        return True
    resized = pod.metadata.generation > 1 or _SIZED_BY_VPA in pod.metadata.annotations
    for container in (*wanted.containers, *wanted.init_containers):
        if (running := pod.container(container.name)) is None:
            return True
        has = _requests(running)
        changes = [amount - has.get(name, 0) for name, amount in _requests(container).items()]
        if not resized and any(change > 0 or (change and not isinstance(workload, DaemonSet)) for change in changes):
            return True
    return False


def _essence(spec: PodSpec) -> object:
    """Without the spelling of quantities, which the API server changes."""
    containers = [
        (each.name, each.image, each.restart_policy, _requests(each), _amounts(each.resources.limits))
        for each in (*spec.containers, *spec.init_containers)
    ]
    ports = {port.host_port for each in spec.containers for port in each.ports if not spec.host_network} - {0}
    volumes = [(each.name, each.persistent_volume_claim) for each in spec.volumes]
    whole = spec.resources and (_amounts(spec.resources.requests), _amounts(spec.resources.limits))
    return (
        containers,
        ports,
        volumes,
        whole,
        replace(spec, containers=(), init_containers=(), volumes=(), resources=None),
    )


def _requests(container: Container) -> dict[str, int]:
    return _amounts(container.resources.limits | container.resources.requests)


def _amounts(written: ResourceList) -> dict[str, int]:
    check_amounts(written, "resources")
    return {name: thousandths(amount) for name, amount in written.items()}
