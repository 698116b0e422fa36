"""What the horizontal service says in the journal."""

from typing import Any

from trimtab.api.horizontal.autoscaler import Autoscaler, PortraitValue
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.horizontal.portrait import HorizontalPortrait, PortraitData
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.kinds import POD, SLA, Kind
from trimtab.api.meta import Condition
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.capacity.count import Rule
from trimtab.capacity.count_rollback import Floor
from trimtab.messages.decisions import Facts, Reference, Verdict, relatives_of
from trimtab.messages.narration import ATTENTION, COUNT, SCALE, SCALING
from trimtab_horizontal import zero
from trimtab_horizontal.autoscaler.plan import Plan
from trimtab_horizontal.pod_state import State
from trimtab_horizontal.portrait.generator import Grounds
from trimtab_horizontal.profile.transitions import Transition
from trimtab_horizontal.workload import Workload

Scaler = Autoscaler | HorizontalPortrait | ReplicaProfile

# The reasons of conditions that say no more than that all is well.
ROUTINE = (
    *("DesiredWithinRange", "SucceededAutoscaling", "ReplicasMatchPortrait", "ReplicasNotMatchPortrait"),
    *("Active", "ReplicaProfileApplied", "ReplicaProfileEnsured", "SucceededGeneratePortrait"),
    zero.OURS.reason,
)

_MOVES = {
    State.ONLINE: "brought online",
    State.CUTOFF: "cut off from traffic",
    State.STANDBY: "put on standby",
    State.DELETED: "chosen to be deleted",
}


def relatives(scaler: Scaler) -> tuple[Reference, ...]:
    """Its workload, and its owner if it has one."""
    namespace, owner = scaler.key.namespace, scaler.metadata.controller
    return tuple(Reference(each.kind, namespace, each.name) for each in (scaler.spec.scale_target_ref, owner) if each)


def on_portrait(portrait: HorizontalPortrait, data: PortraitData | None, grounds: Grounds) -> Verdict:
    outcome: Facts = {}
    if data and data.static:
        outcome = {"replicas": data.static.replicas}
    elif data and data.time_series and (points := data.time_series.time_series):
        outcome = {"least": min(each.replicas for each in points), "most": max(each.replicas for each in points)}
    asks = f"asks for {' to '.join(map(str, outcome.values()))} replicas: " if outcome else ""
    return _about(PORTRAIT, portrait, "portrait", grounds._replace(reason=asks + grounds.reason), outcome)


def on_count(autoscaler: Autoscaler, decided: Plan, value: PortraitValue, grounds: Grounds | None) -> Verdict:
    """`grounds` are those of the portrait that gave the value, if one did."""
    spec, online = autoscaler.spec, decided.profile.online_replicas if decided.profile else None
    rule, reason, inputs = grounds or Grounds(value.provider, f"the provider {value.provider} decides")
    parts = [f"{'wanted' if online is not None else 'would want'} {value.replicas} replicas: {reason}"]
    if limited := next(
        (c for c in decided.status.conditions if (c.type, c.status) == ("ScalingLimited", "True")), None
    ):
        rule, parts = limited.reason, [*parts, limited.message]
    if online not in (None, value.replicas):
        parts.append(f"{online} stay online for now")
    inputs = inputs | {"provider": value.provider, "minReplicas": spec.min_replicas, "maxReplicas": spec.max_replicas}
    outcome: Facts = {"replicas": value.replicas} | ({} if online is None else {"online": online})
    return _about(IHPA, autoscaler, COUNT, Grounds(rule, "; ".join(parts), inputs), outcome)


def on_agreed_count(sla: ServiceLevelAgreement, scaling: Condition | None) -> Verdict:
    """While all is well its IHPA tells of the count."""
    about = Reference.to(SLA, sla.key)
    if scaling and scaling.status != "True":
        return Verdict(about, SCALING, scaling.reason, f"its count: {scaling.message}", {}, {ATTENTION: True})
    rule, summary = ("Active", "it sets the count") if scaling else ("Off", "it leaves the count alone")
    return Verdict(about, SCALING, rule, summary)


def on_rollback(sla: ServiceLevelAgreement, floor: Floor, story: str) -> Verdict:
    outcome: Facts = {"replicas": floor.replicas, "floorSeconds": round(floor.lasts)}
    return Verdict(
        Reference.to(SLA, sla.key), "rollback", Rule.ROLLED_BACK, story, {"replicas": floor.harmful}, outcome
    )


def on_scale(profile: ReplicaProfile, workload: Workload, replicas: int) -> Verdict:
    online, cutoff, standby = profile.spec.counts
    owner, parked = profile.metadata.controller, f" and {cutoff + standby} parked" if cutoff + standby else ""
    asker = f"the IHPA {owner.name}" if owner and owner.kind == IHPA.name else f"the ReplicaProfile {profile.key.name}"
    return Verdict(
        Reference.to(workload.kind, workload.key),
        SCALE,
        REPLICA_PROFILE.name,
        f"scaled from {workload.replicas} to {replicas} replicas: {asker} asks for {online} online{parked}",
        {"replicas": workload.replicas, "online": online, "cutoff": cutoff, "standby": standby},
        {"replicas": replicas},
        (Reference.to(REPLICA_PROFILE, profile.key), *relatives(profile)[1:]),
    )


def on_transition(transition: Transition, profile: ReplicaProfile | None) -> Verdict:
    pod, state = transition.pod, transition.state
    asks = "{} online, {} cutoff and {} standby".format(*profile.spec.counts) if profile else ""
    rule, summary = (
        state.name.title(),
        f"{_MOVES[state]}: its ReplicaProfile {f'asks for {asks}' if asks else 'is gone'}",
    )
    if transition.replaces and state is not State.DELETED:
        rule, summary = "Replaced", "deleted, since it did not get its size back in time"
    related = (*relatives_of(pod), *([Reference.to(REPLICA_PROFILE, profile.key)] if profile else []))
    outcome: Facts = {"state": state.name.title(), "deleted": transition.replaces, "uid": pod.metadata.uid}
    return Verdict(Reference.to(POD, pod.key), "state", rule, summary, {}, outcome, related)


def _about(kind: Kind[Any], scaler: Scaler, topic: str, grounds: Grounds, outcome: Facts) -> Verdict:
    about = Reference.to(kind, scaler.key)
    return Verdict(about, topic, grounds.rule, grounds.reason, grounds.inputs, outcome, relatives(scaler))
