"""The writes that take one pod toward a state. Traffic is switched first, and the pod is marked second."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.api import size_requests
from trimtab.api.core import LimitRange
from trimtab.api.horizontal.profile import DELETION_COST, PARKED_BY, STATE_LABEL
from trimtab.api.pause import ActivePause
from trimtab.api.pod import Pod
from trimtab.api.size_requests import STANDBY
from trimtab_horizontal.pod_state import (
    OWN_COST,
    WAKING_SINCE,
    State,
    gate_of,
    has_gate,
    is_drained,
    labelled_state,
)
from trimtab_horizontal.profile.order import LOWEST_COST

Marks = dict[str, str | None]  # None removes one


@dataclass(frozen=True)
class Transition:
    pod: Pod
    state: State
    gate: bool | None = None  # None leaves it
    labels: Marks = field(default_factory=dict)
    annotations: Marks = field(default_factory=dict)
    waits: bool = False  # it cannot be finished yet
    replaces: bool = False  # the pod is deleted, so that its workload makes a new one

    @property
    def writes(self) -> bool:
        return self.gate is not None or bool(self.labels or self.annotations) or self.replaces


@dataclass(frozen=True)
class Context:
    profile: str
    now: datetime
    patience: float  # seconds for a Standby pod to get its size back
    ranges: Sequence[LimitRange] = ()
    pause: ActivePause | None = None


def toward(pod: Pod, state: State, context: Context) -> Transition:
    """Only Online and Deleted are open to a pod without the gate."""
    annotations: Marks = {PARKED_BY: context.profile, WAKING_SINCE: None, **_costs(pod, state)}
    size, label, waits = pod.metadata.annotations.get(STANDBY), state, False
    if state is State.DELETED:
        label = max(labelled_state(pod), State.CUTOFF) if has_gate(pod) else State.ONLINE
        waits = not is_drained(pod, context.now)
    elif state is State.STANDBY:
        # Requests in flight still need their CPU.
        waits = not is_drained(pod, context.now)
        size = size if waits else size_requests.park(pod, context.ranges)
    elif size is not None and (size := size_requests.wake(pod)) is not None:
        since = _waking_since(pod, context.now)
        if context.pause is None and context.now.timestamp() - since > context.patience:
            return Transition(pod, state, replaces=True)
        # Its time does not run under a pause, or resuming would replace the pod.
        annotations[WAKING_SINCE], label, waits = None if context.pause else str(since), State.STANDBY, True
    elif state is State.ONLINE:
        annotations[PARKED_BY] = None

    is_open = state is State.ONLINE and not waits
    labels: Marks = {STATE_LABEL: None if label is State.ONLINE else label.label}
    return Transition(
        pod,
        state,
        gate=is_open if has_gate(pod) and gate_of(pod) != is_open else None,
        labels=_changed(labels, pod.metadata.labels),
        annotations=_changed(annotations | {STANDBY: size}, pod.metadata.annotations),
        waits=waits,
    )


def _waking_since(pod: Pod, now: datetime) -> int:
    text = pod.metadata.annotations.get(WAKING_SINCE, "")
    return int(text) if re.fullmatch(r"[0-9]{1,11}", text) else int(now.timestamp())


def _costs(pod: Pod, state: State) -> Marks:
    cost, own = (pod.metadata.annotations.get(name) for name in (DELETION_COST, OWN_COST))
    # Unless the cost is the one that we put there, it is the user's newest.
    users = own if own is not None and cost == str(LOWEST_COST) else cost
    if state is State.DELETED:
        return {DELETION_COST: str(LOWEST_COST), OWN_COST: users or ""}
    return {} if own is None else {DELETION_COST: users or None, OWN_COST: None}


def _changed(wanted: Marks, present: dict[str, str]) -> Marks:
    return {name: value for name, value in wanted.items() if present.get(name) != value}
