"""Decides what a ReplicaProfile does to its workload and its pods."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trimtab.api import size_requests
from trimtab.api.conditions import condition, ready
from trimtab.api.horizontal.profile import GATE, INJECT_LABEL, ProfileSpec
from trimtab.api.meta import Condition
from trimtab.api.names import some_of
from trimtab.api.pause import permits
from trimtab.api.pod import Pod
from trimtab_horizontal.failure import ConditionError, unready
from trimtab_horizontal.pod_state import State, has_gate, is_drained, labelled_state, state_of
from trimtab_horizontal.profile.order import removal_order
from trimtab_horizontal.profile.selection import select
from trimtab_horizontal.profile.transitions import Context, Transition, toward
from trimtab_horizontal.workload import Workload

Counts = tuple[int, int, int]  # Online, Cutoff, Standby

_PARKED = (State.CUTOFF, State.STANDBY)


@dataclass(frozen=True)
class Plan:
    running: Counts
    wanted: Counts
    transitions: tuple[Transition, ...] = ()  # those that write or wait, in the order of their states
    scale: int | None = None  # None leaves it
    obstacle: ConditionError | None = None

    @property
    def writes(self) -> bool:
        return self.scale is not None or any(each.writes for each in self.transitions)


def plan(spec: ProfileSpec, workload: Workload, context: Context) -> Plan:
    wanted, obstacle = wanted_counts(spec, workload), _unsupported(spec)
    total, states = sum(wanted), Counter(labelled_state(pod) for pod in workload.active if pod.running)
    running = states[State.ONLINE], states[State.CUTOFF], states[State.STANDBY]
    may_remove = obstacle is None and permits(context.pause, shrinks=True)
    transitions: list[Transition] = []

    if not workload.lets_us_choose:
        if total > wanted[0]:
            cause = f"a {workload.kind.name} picks the pods that it removes, so none is parked and all {total} serve"
            obstacle = obstacle or ConditionError("FailedGetWorkload", cause)
    else:
        chosen = select(workload, wanted, context.now)
        if any(state in _PARKED and not has_gate(pod) for pod, state in chosen):
            obstacle = obstacle or _gate_missing([pod for pod, _ in chosen if not has_gate(pod)])
            chosen = [(pod, state if has_gate(pod) or state not in _PARKED else State.ONLINE) for pod, state in chosen]
        # A pod may always come closer to serving. To take one out, we must not be fighting a rollout.
        if (unsettled := _unsettled(workload)) or not may_remove:
            allowed = [(pod, state) for pod, state in chosen if state <= state_of(pod)]
            if unsettled and running[1:] != wanted[1:]:
                obstacle = obstacle or ConditionError("StateChangeSkipped", unsettled)
            chosen = allowed
        transitions = [each for pod, state in chosen if (each := toward(pod, state, context)).writes or each.waits]
        if context.pause is None and (straggler := _straggler(workload, total, context)):
            transitions.append(Transition(straggler, State.DELETED, replaces=True))

    victims_ready = may_remove and not any(each.state is State.DELETED for each in transitions)
    scales = total > workload.replicas or (total < workload.replicas and victims_ready)
    return Plan(running, wanted, tuple(transitions), total if scales else None, obstacle)


def wanted_counts(spec: ProfileSpec, workload: Workload) -> Counts:
    """The direction is held against the scale, so that a pod that crashes or surges moves nothing."""
    online, cutoff, standby = spec.counts
    direction = spec.allowed_scaling_direction
    if direction == "Both":
        return spec.counts
    if direction == "Down":  # a parked pod may still return, or no change could be rolled back
        online = min(online, workload.replicas)
        room = workload.replicas - online
    else:
        online = max(online, workload.online_replicas) if direction == "Up" else workload.online_replicas
        room = workload.parked
    return online, min(cutoff, room), min(standby, max(room - cutoff, 0))


def release(pods: Iterable[Pod], context: Context) -> tuple[Transition, ...]:
    transitions = (toward(pod, State.ONLINE, context) for pod in pods if pod.running)
    return tuple(each for each in transitions if each.writes or each.waits)


def conditions_of(decided: Plan, replicas: int) -> list[Condition]:
    """`replicas` is the scale, after any write."""
    counts = "{} online, {} cutoff, {} standby".format(*decided.running)
    if ensured := decided.running == decided.wanted and replicas == sum(decided.wanted) and not decided.transitions:
        state = condition("Ensured", True, "ReplicaProfileEnsured", counts)
    else:
        wanted = "{}, {} and {}".format(*decided.wanted)
        message = "; ".join((f"{counts}, of {wanted} wanted", *_refusals(decided.transitions)))
        state = condition("Ensured", False, "ReplicaNumberNotSatisfied", message)
    if decided.obstacle:
        return [state, *decided.obstacle.conditions("Applied")]
    applied = condition("Applied", True, "ReplicaProfileApplied", f"the scale is {replicas}")
    return [state, applied, *(ready if ensured else unready)(state.reason, state.message)]


def _unsupported(spec: ProfileSpec) -> ConditionError | None:
    remedy = "no pod is parked or removed until its type is"
    if spec.behavior.pod_sorter.type == "External":
        cause = f"spec.behavior.podSorter: External is not supported; {remedy} WorkloadDefault"
        return ConditionError("FailedGetPodSorter", cause)
    if spec.behavior.pod_traffic_controller.type == "External":
        cause = f"spec.behavior.podTrafficController: External is not supported; {remedy} ReadinessGate"
        return ConditionError("FailedGetPodTrafficController", cause)
    return None


def _gate_missing(pods: Sequence[Pod]) -> ConditionError:
    remedy = f"list it under readinessGates in the pod template, or use the webhook and the label {INJECT_LABEL}"
    return ConditionError(
        "ReadinessGateMissing", f"{names_of(pods)} cannot be parked without the gate {GATE}; {remedy}"
    )


def _unsettled(workload: Workload) -> str:
    running = sum(pod.running for pod in workload.active)
    if not running == len(workload.active) == workload.replicas:
        return "pods are starting or ending"
    owners = {pod.metadata.controller for pod in workload.active}
    return "a rollout is under way" if len(owners) > 1 else ""


def _straggler(workload: Workload, total: int, context: Context) -> Pod | None:
    """An OrderedReady StatefulSet will not remove an unready pod while a lower one is unready too, so we do."""
    if workload.kind.name != "StatefulSet" or not total == workload.replicas < len(workload.active):
        return None
    if any(pod.metadata.deletion_timestamp for pod in workload.pods):
        return None  # one at a time, as the order promises
    pod = min(workload.active, key=removal_order(workload, context.now))
    return pod if state_of(pod) is State.DELETED and has_gate(pod) and is_drained(pod, context.now) else None


def _refusals(transitions: Iterable[Transition]) -> list[str]:
    waking = (each.pod for each in transitions if each.state < State.STANDBY and each.waits)
    reasons = ((pod, size_requests.progress(pod).reason) for pod in waking)
    return [f"{pod.key.name} has not got its size back: {reason}" for pod, reason in reasons if reason][:3]


def names_of(pods: Sequence[Pod]) -> str:
    return some_of(sorted(pod.key.name for pod in pods), 12)
