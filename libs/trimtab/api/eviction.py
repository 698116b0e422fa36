"""The annotations with which a pod asks node autoscalers, and us, not to evict it."""

from datetime import datetime

from trimtab.api import duration
from trimtab.api.placement import DO_NOT_DISRUPT, EVICTION_BANS
from trimtab.api.pod import Pod


def eviction_ban(pod: Pod, now: datetime) -> str:
    """The annotation that protects the pod now, as `name=value`; empty if none does."""
    annotations = pod.metadata.annotations
    for name, value in EVICTION_BANS.items():
        if annotations.get(name) == value:
            return f"{name}={value}"
    value = annotations.get(DO_NOT_DISRUPT, "")
    return f"{DO_NOT_DISRUPT}={value[:60]}" if _is_younger_than(pod, value, now) else ""


def _is_younger_than(pod: Pod, text: str, now: datetime) -> bool:
    """Karpenter counts from the pod's start, and takes a value that is no duration for no protection."""
    try:
        seconds = duration.seconds(text.removeprefix("+"))
    except ValueError:
        return False
    return (now - (pod.status.start_time or now)).total_seconds() < seconds
