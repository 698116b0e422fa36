"""One container's entry in its pod's status, as kubelet 1.34 fills it in.

A container with no model is one that has nothing to go wrong: it runs, and is ready.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from trimtab.api.crd import Json
from trimtab.api.names import digest
from trimtab.api.pod import Container, ContainerState, ContainerStatus, Pod, Running, Terminated, Waiting
from trimtab.api.size import RESOURCES, Requirements
from trimtab.capacity.accounting import lifelong
from trimtab_workload.container import ContainerModel, Exit
from trimtab_workload.probes import ProbeKind

Models = Mapping[str, ContainerModel]  # by the container's name


def first(pod: Pod, container: Container, model: ContainerModel | None, now: datetime) -> ContainerStatus:
    status = ContainerStatus(
        container.name, allocated_resources=container.resources.requests, resources=container.resources
    )
    status = _launched(pod, container, status, model, now)
    if container in lifelong(pod):
        return status
    return replace(status, state=ContainerState(terminated=Terminated(0, "Completed")), started=False)


def observed(pod: Pod, old: ContainerStatus, model: ContainerModel | None) -> ContainerStatus:
    """With what has become of the container's process."""
    if model is None:
        return old
    new = replace(
        old,
        restart_count=model.restarts,
        container_id=_container_id(pod, old.name, model.restarts),
        started=model.started,
        ready=model.ready,
    )
    ended = _terminated(model.last_exit) if model.last_exit else None
    if model.process:
        if old.state.running and old.restart_count == model.restarts:
            return new
        running = ContainerState(running=Running(_time(model.process.started_at)))
        return replace(new, state=running, last_state=ended or old.last_state)
    if ended is None:
        return new
    if not model.back_off:
        return replace(new, state=ended)
    where = f"container={old.name} pod={pod.key.name}_{pod.key.namespace}({pod.metadata.uid})"
    waiting = Waiting("CrashLoopBackOff", f"back-off {_go_duration(model.back_off)} restarting failed {where}")
    return replace(new, state=ContainerState(waiting=waiting), last_state=ended)


def following_spec(
    pod: Pod,
    container: Container,
    old: ContainerStatus,
    model: ContainerModel | None,
    now: datetime,
    applied: Requirements | None,
) -> ContainerStatus:
    """With the image and the size in the spec, which has been admitted. `applied` is what is in force, once it is."""
    new = replace(old, allocated_resources=container.resources.requests)
    if old.state.running is None or old.resources is None:
        return replace(new, resources=container.resources, **_image(container))
    resources = applied or old.resources
    resized = [name for name in RESOURCES if old.resources.amount(name) != resources.amount(name)]
    new = replace(new, resources=resources)
    if old.image == container.image and not any(map(container.restarts_on_resize, resized)):
        return new
    stopped = ContainerState(terminated=Terminated(0, "Completed", old.state.running.started_at, now))
    return _launched(pod, container, replace(new, restart_count=old.restart_count + 1, last_state=stopped), model, now)


def as_written(status: ContainerStatus) -> Json:
    """A kubelet spells out `started: false`, which our type leaves out as a default."""
    return {**msgspec.to_builtins(status), "started": status.started}


def _launched(
    pod: Pod, container: Container, status: ContainerStatus, model: ContainerModel | None, now: datetime
) -> ContainerStatus:
    probes = model.probes if model else {}
    started = ProbeKind.STARTUP not in probes
    return replace(
        status,
        container_id=_container_id(pod, container.name, status.restart_count),
        state=ContainerState(running=Running(now)),
        started=started,
        ready=started and ProbeKind.READINESS not in probes,
        **_image(container),
    )


def _image(container: Container) -> dict[str, str]:
    return {"image": container.image, "image_id": f"virtual://{digest(container.image)}"}


def _container_id(pod: Pod, name: str, restarts: int) -> str:
    return f"virtual://{digest(pod.metadata.uid, name, str(restarts))}"


def _terminated(ended: Exit) -> ContainerState:
    times = _time(ended.started_at), _time(ended.finished_at)
    return ContainerState(terminated=Terminated(ended.code, ended.reason, *times))


def _time(seconds: float) -> datetime:
    """The API server keeps whole seconds."""
    return datetime.fromtimestamp(int(seconds), UTC)


def _go_duration(seconds: float) -> str:
    minutes, rest = divmod(seconds, 60)
    return f"{minutes:g}m{rest:g}s" if minutes else f"{rest:g}s"
