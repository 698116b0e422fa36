"""Puts back in service the pods that trimtab keeps out of it. No I/O."""

import math
from datetime import datetime

from msgspec.structs import replace

from trimtab.api import size_requests
from trimtab.api.horizontal.profile import PARKED_BY
from trimtab.api.kinds import POD
from trimtab.api.pod import Pod
from trimtab.api.size import Size
from trimtab_cli.release import steps
from trimtab_cli.release.plan import ReleasePlan, place
from trimtab_horizontal.pod_state import State, gate_of, has_gate
from trimtab_horizontal.profile.transitions import Context, toward


def is_held_back(pod: Pod) -> bool:
    """Whether it is parked, or new and unready for want of the horizontal service."""
    return PARKED_BY in pod.metadata.annotations or (has_gate(pod) and gate_of(pod) is None)


def wake(pod: Pod, now: datetime, plan: ReleasePlan) -> Pod:
    """Adds the steps that put a pod in service, and returns it with the size that it had before Standby."""
    sizes: dict[str, Size] = {}
    waits_for = ""
    if size_requests.STANDBY in pod.metadata.annotations and (old_size := size_requests.wake(pod)):
        asking = replace(pod, metadata=replace(pod.metadata, annotations={size_requests.STANDBY: old_size}))
        sizes, waits_for = size_requests.unmet(asking), f"the old size of {place(POD.name, pod)}"
    if sizes:
        plan.steps.append(steps.resize(pod, sizes))
    transition = toward(pod, State.ONLINE, Context("", now, patience=math.inf))
    plan.steps.append(steps.unpark(transition, now, waits_for))
    return size_requests.with_sizes(pod, sizes)
