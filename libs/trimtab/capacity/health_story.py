"""What an SLA's status says of its pods' health, and of harm that was taken back."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.api import pod_health
from trimtab.api.pod import Pod
from trimtab.api.workload_size import Rollback
from trimtab.messages.nodescales import Entry

_RECENT_RESTART = timedelta(minutes=10)


class Trouble(NamedTuple):
    reason: str
    message: str


def outage(pods: Sequence[Pod], now: datetime) -> Trouble | None:
    """Why the target cannot be called met, whatever the samples say."""
    if looping := [pod for pod in pods if pod_health.is_crash_looping(pod, now)]:
        return Trouble("CrashLoop", f"{_named(looping)} is in a crash loop{_last_end(looping[0])}")
    if pods and not any(pod.ready_since for pod in pods):
        return Trouble("NoReadyPods", "no pod is ready")
    return None


def is_failing(pods: Sequence[Pod], now: datetime) -> bool:
    """Whether no pod serves, and not because all are new or parked."""
    return not any(pod.ready_since for pod in pods) and any(map(pod_health.is_down, pods)) and bool(trouble(pods, now))


def trouble(pods: Sequence[Pod], now: datetime) -> Trouble | None:
    """The worst that is wrong with a pod, or lately was."""
    found = outage(pods, now)
    if found and found.reason == "CrashLoop":
        return found
    if unready := [pod for pod in pods if pod_health.lost_readiness_at(pod)]:
        return Trouble("Unready", f"{_named(unready)} fails its readiness probe")
    if restarted := [pod for pod in pods if _has_just_restarted(pod, now)]:
        return Trouble("Restarted", f"{_named(restarted)} has restarted{_last_end(restarted[0])}")
    return None


def last_rollback(entries: Sequence[Entry]) -> Rollback | None:
    return max((entry.rollback for entry in entries if entry.rollback), key=lambda each: each.time, default=None)


def _has_just_restarted(pod: Pod, now: datetime) -> bool:
    at = pod_health.restarted_at(pod)
    return at is not None and now - at < _RECENT_RESTART


def _named(pods: Sequence[Pod]) -> str:
    others = f" (and {len(pods) - 1} more)" if len(pods) > 1 else ""
    return f"pod {pods[0].key.name}{others}"


def _last_end(pod: Pod) -> str:
    for status in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        end = pod_health.last_end(status)
        if end and end.finished_at == pod_health.restarted_at(pod):
            return f": its container {status.name} ended with {end.reason or 'no reason'}, exit code {end.exit_code}"
    return ""
