"""Works out what is left to do until a namespace no longer needs trimtab. No I/O.

A plan is made afresh from the cluster on every round, which is why an interrupted release can be run again.
Capacity is added first, and a pod shrinks only once its workload can carry the load without the difference.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from trimtab.api.core import Service
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.fields import FINALIZER
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.horizontal.profile import GATE, PARKED_BY
from trimtab.api.kinds import POD, SERVICE, SLA, Kind
from trimtab.api.pause import Scope, Target
from trimtab.api.pod import ReadinessGate
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab.matching.ownership import selected, seniority
from trimtab_cli.release import steps
from trimtab_cli.release.groups import groups_of, managing_slas
from trimtab_cli.release.parked import is_held_back, wake
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest, place
from trimtab_cli.release.restore import restore
from trimtab_cli.release.room import NodeRoom
from trimtab_cli.release.steps import Scalable
from trimtab_cli.release.survey import TEMPLATED, Survey
from trimtab_horizontal.parties import parties_to
from trimtab_horizontal.verdicts import Scaler


def plan_release(found: Survey, request: ReleaseRequest, last: ReleasePlan, now: datetime) -> ReleasePlan:
    """`last` is the plan of the round before, or an empty one."""
    plan = ReleasePlan(notes=list(found.unreadable), counts=dict(last.counts), no_room=dict(last.no_room))
    plan.refused |= last.refused
    scope = request.scope
    scalers = list(_scalers(found, scope))
    profiles = {each.key.name for kind, each in scalers if kind is REPLICA_PROFILE}
    managing = managing_slas(found)

    covered, waking = [], set()
    for pod in found[POD]:
        is_covered = bool(managing[pod.key.name].covered(pod, scope))
        is_parked_here = pod.metadata.annotations.get(PARKED_BY) in profiles
        if pod.running and ((is_covered and is_held_back(pod)) or is_parked_here):
            waking.add(pod.key.name)
            pod = wake(pod, now, plan)
        if is_covered:
            covered.append(pod)

    room = NodeRoom(found.free_room)
    for group in groups_of(covered, waking, managing, scope, found, plan):
        restore(group, found, request, room, now, plan)

    plan.steps += [steps.remove_finalizer(*each) for each in scalers if FINALIZER in each[1].metadata.finalizers]
    labelled = (each for each in found[SERVICE] if SUBJECT_TO_LABEL in each.metadata.labels)
    plan.steps += [steps.remove_label(each) for each in labelled if _covers_label(scope, each, found)]
    if scope.target is None:
        _deal_with_gates(found, plan, remove=request.remove_gates)
    plan.notes += _what_stays(found, scope, [each for kind, each in scalers if kind is PORTRAIT])
    return plan


def is_gated(workload: Scalable) -> bool:
    """Whether its template has our readiness gate. A ReplicaSet's template is its owner's business."""
    return ReadinessGate(GATE) in workload.spec.template.spec.readiness_gates and not workload.metadata.controller


def _covers_label(scope: Scope, service: Service, found: Survey) -> bool:
    """The label is the oldest SLA's."""
    owner = min((sla for sla in found[SLA] if selected(sla, [service])), key=seniority, default=None)
    return owner is not None and scope.covers(owner.key.namespace, [Target(SLA.name, owner.key.name)])


def _scalers(found: Survey, scope: Scope) -> Iterator[tuple[Kind[Any], Scaler]]:
    kinds: tuple[Kind[Any], ...] = (IHPA, PORTRAIT, REPLICA_PROFILE)
    for kind in kinds:
        for scaler in found[kind]:
            if scope.covers(scaler.key.namespace, parties_to(scaler, lambda key: found.named(IHPA, key.name))):
                yield kind, scaler


def _deal_with_gates(found: Survey, plan: ReleasePlan, *, remove: bool) -> None:
    waits_for = "the other changes" if plan.steps or plan.awaited else ""
    for kind in TEMPLATED:
        for workload in filter(is_gated, found[kind]):
            if remove:
                plan.steps.append(steps.remove_gate(kind, workload, waits_for))
            else:
                plan.notes.append(
                    f"{place(kind.name, workload)} has the readiness gate {GATE} in its template. Without trimtab its"
                    " new pods never become ready: remove it from the manifest before you uninstall, or add"
                    " --remove-gates."
                )


def _what_stays(found: Survey, scope: Scope, portraits: list[Any]) -> Iterator[str]:
    for fleet in found[GAME_SERVER_SET]:
        if scope.covers(fleet.key.namespace, [Target(GAME_SERVER_SET.name, fleet.key.name)]):
            yield (
                f"{place(GAME_SERVER_SET.name, fleet)} keeps its servers, and none is replaced any more."
                " Allocation ends with the uninstall."
            )
    for portrait in portraits:
        if portrait.spec.algorithm.external_job:
            yield f"The CronJob of {place(PORTRAIT.name, portrait)} runs until that is deleted."
