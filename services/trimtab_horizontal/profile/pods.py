"""Carries out transitions on pods."""

import asyncio
from collections.abc import Sequence

from trimtab.api.horizontal.kinds import REPLICA_PROFILE
from trimtab.api.horizontal.profile import STATE_LABEL, ReplicaProfile
from trimtab.api.kinds import POD
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.writer import Turn, is_stale
from trimtab_horizontal import verdicts
from trimtab_horizontal.failure import ConditionError
from trimtab_horizontal.pod_state import OWN_COST, State, gate_patch, state_of
from trimtab_horizontal.profile.plan import names_of
from trimtab_horizontal.profile.transitions import Transition
from trimtab_horizontal.writer import Writer

_REASONS = {  # of the event, and of a failure
    State.ONLINE: ("OnlinePods", "FailedOnlinePods"),
    State.CUTOFF: ("CutoffPods", "FailedCutoffPods"),
    State.STANDBY: ("StandbyPods", "FailedSetPodState"),
    State.DELETED: ("SelectPodsToDelete", "FailedSelectPodsToDelete"),
}


async def carry_out(transitions: Sequence[Transition], writer: Writer, profile: ReplicaProfile | None) -> None:
    """Pods return before others leave, and none leaves unless they have. Raises ConditionError."""
    for state, (event, failure) in _REASONS.items():
        group = [each for each in transitions if each.state is state and each.writes]
        results = await asyncio.gather(*(_write(each, writer, profile) for each in group))
        done = [each for each, error in zip(group, results, strict=True) if error is None]
        for each in done:
            if each.replaces or _arrives(each):
                writer.journal.action(verdicts.on_transition(each, profile))
        if profile and (arrived := [each.pod for each in done if _arrives(each)]):
            await writer.announce(REPLICA_PROFILE, profile, event, names_of(arrived))
        if profile and state is not State.DELETED and (stuck := [each.pod for each in done if each.replaces]):
            message = f"{names_of(stuck)} did not get the old size back in time"
            await writer.announce(REPLICA_PROFILE, profile, "ReplacePods", message)
        if errors := [error for error in results if error]:
            if refusal := next((error for error in errors if not is_stale(error)), None):
                raise ConditionError(failure, refusal.message)
            raise ApiError(409, "a pod has changed")


async def _write(transition: Transition, writer: Writer, profile: ReplicaProfile | None) -> ApiError | None:
    pod, turn = transition.pod, Turn(urgency=transition.state is State.ONLINE)
    try:
        if transition.replaces:
            await writer.delete_pod(pod, profile)
        if transition.gate is not None:
            if transition.state > state_of(pod):
                await writer.check_pauses(pod, profile)
            await writer.patch(POD, pod, gate_patch(transition.gate, clock.now()), "status", turn=turn)
        if transition.labels or transition.annotations:
            marks = {"labels": transition.labels, "annotations": transition.annotations}
            # The kubelet answers a gate at once with a write of its own, which is no reason to stop halfway.
            await writer.patch(POD, pod, {"metadata": marks}, fenced=transition.gate is None, turn=turn)
    except ApiError as error:
        return error
    return None


def _arrives(transition: Transition) -> bool:
    """Whether this is the write that gives the pod its new state."""
    if transition.state is State.DELETED:
        return OWN_COST in transition.annotations
    waking = transition.waits and transition.state is not State.STANDBY
    return not waking and (STATE_LABEL in transition.labels or OWN_COST in transition.annotations)
