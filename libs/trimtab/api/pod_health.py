"""What a pod's status says of its health.

Only containers count here. A pod that a readiness gate keeps out of service, as in Standby, is healthy.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from trimtab.api.meta import find_condition
from trimtab.api.pod import ContainerStatus, Pod, Terminated

# The kubelet's longest back-off is five minutes, so a container that still crashes ends again within this time.
_CRASH_LOOP = timedelta(minutes=6)


def last_end(status: ContainerStatus) -> Terminated | None:
    """How the container last ended, whether or not it has been started again."""
    return status.state.terminated or status.last_state.terminated


def is_down(pod: Pod) -> bool:
    """Whether a container is starting, failing its readiness probe or waiting to be restarted."""
    return pod.ready_since is None and not all(status.ready for status in _statuses(pod))


def is_crash_looping(pod: Pod, now: datetime) -> bool:
    """Whether a container has lately ended more than once, and has not become ready since."""
    for status in _statuses(pod):
        if status.state.waiting and status.state.waiting.reason == "CrashLoopBackOff":
            return True
        end = last_end(status)
        is_recent = bool(end and end.finished_at and now - end.finished_at < _CRASH_LOOP)
        if status.restart_count > 1 and is_recent and is_down(pod) and not status.ready:
            return True
    return False


def restarted_at(pod: Pod) -> datetime | None:
    """When one of its containers last ended."""
    ends = filter(None, map(last_end, _statuses(pod)))
    return max((end.finished_at for end in ends if end.finished_at), default=None)


def lost_readiness_at(pod: Pod) -> datetime | None:
    """When a container that was ready, and still runs, stopped being ready. None if none has."""
    ready = find_condition(pod.status.conditions, "Ready")
    if ready is None or ready.status == "True" or (changed_at := ready.last_transition_time) is None:
        return None
    for status in _statuses(pod):
        started_at = status.state.running.started_at if status.state.running else None
        if not status.ready and started_at and started_at < changed_at:
            return changed_at
    return None


def _statuses(pod: Pod) -> Iterator[ContainerStatus]:
    """Of the containers that run for the pod's whole life."""
    yield from pod.status.container_statuses
    sidecars = {container.name for container in pod.spec.init_containers if container.is_sidecar}
    yield from (status for status in pod.status.init_container_statuses if status.name in sidecars)
