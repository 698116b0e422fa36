"""Decides whether a workload gets the replicas that its load needs at the template's size. No I/O."""

import math
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from trimtab.api import quantity
from trimtab.api.autoscaling import HorizontalPodAutoscaler
from trimtab.api.ceilings import ceiling_of
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import HPA, RESOURCE_QUOTA, SLA, STATEFUL_SET, Kind
from trimtab.api.owners import group_of
from trimtab.api.pause import Target
from trimtab.messages.samples import Usage
from trimtab_cli.release import steps
from trimtab_cli.release.groups import PodGroup
from trimtab_cli.release.headcount import carries_with_ease, headcount
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest
from trimtab_cli.release.room import quota_in_the_way
from trimtab_cli.release.steps import Scalable
from trimtab_cli.release.survey import SCALABLE, Survey

_LONGEST_MEASUREMENT = timedelta(minutes=2)  # a longer window, or a clock that is behind ours, is not waited for
# A second replica of one of these would answer from data of its own.
_DATA_STORE = re.compile(r"\b(redis|valkey|memcached|postgres(ql)?|mysql|mariadb|mongo(db)?|etcd|rabbitmq)\b")


class Workload(NamedTuple):
    kind: Kind[Any]
    item: Scalable


def workload_of(group: PodGroup, found: Survey) -> Workload | None:
    """None unless it is of a kind that a release can scale."""
    for kind in SCALABLE:
        is_its_kind = (kind.group, kind.name) == (group_of(group.owner), group.owner.kind)
        if is_its_kind and (item := found.named(kind, group.owner.name)):
            return Workload(kind, item)
    return None


def awaits_measurement(group: PodGroup, found: Survey, request: ReleaseRequest, now: datetime) -> bool:
    """Whether its usage dates from before the release. Just after a scale-in, that lacks the share of the pods gone."""
    if request.began is None or now - request.began > _LONGEST_MEASUREMENT or _same_cpu(group) <= len(group.serving):
        return False
    return any(each.time - timedelta(seconds=each.window) < request.began for each in _measurements(group, found))


def provide_replicas(group: PodGroup, found: Survey, request: ReleaseRequest, plan: ReleasePlan) -> int | None:
    """Returns how many pods must be ready before the large ones shrink, or None if those have to stay large."""
    workload, used = workload_of(group, found), _cores_used(group, found)
    replicas = workload.item.spec.replicas if workload else len(group.pods)
    keeps = f"{group.place} keeps more CPU than its template has"

    if (key := (group.id, group.container)) not in plan.counts:
        if used is None and _same_cpu(group) > replicas:
            plan.notes.append(f"{keeps}: its load is not known. Give --prometheus-url, or install metrics-server.")
            return None
        plan.counts[key] = _same_cpu(group) if used is None else _needed(group, used, replicas)
    if (count := plan.counts[key]) is None:
        plan.notes.append(f"{keeps}: no number of pods of that size would meet the target. Raise its template's CPU.")
        return None
    if count <= replicas:
        return count

    needs = f"{keeps}: the load needs {count} pods of that size"
    if obstacle := _why_not_scaled(group, workload, count, found, request):
        plan.notes.append(f"{needs}, and {obstacle}. Raise its template's CPU.")
        return None
    assert workload is not None
    sibling = next(pod for pod in group.pods if pod.key.name in group.goals)
    pattern = sibling.resized(group.container, group.goals[sibling.key.name])
    if obstacle := plan.no_room.get(group.id) or quota_in_the_way(pattern, count - replicas, found[RESOURCE_QUOTA]):
        plan.failures.append(f"{needs}, and {obstacle}")
        return None
    _scale_to_at_least(workload, count, plan)
    if (filled := math.ceil(1000 * (used or 0) / group.template_cpu)) > len(group.serving) + 1:
        plan.notes.append(
            f"The load of {group.place} fills {filled} pods of the template's size. If the first new ones have no"
            " room to be enlarged, release it at a quieter hour."
        )
    return count


def _scale_to_at_least(workload: Workload, count: int, plan: ReleasePlan) -> None:
    """The container that needs the most pods decides."""
    earlier = next((step for step in plan.steps if step.replicas and step.seen is workload.item), None)
    if earlier is None:
        plan.steps.append(steps.scale(workload.kind, workload.item, count))
    elif earlier.replicas < count:
        plan.steps[plan.steps.index(earlier)] = steps.scale(workload.kind, workload.item, count)


def _needed(group: PodGroup, used: float, replicas: int) -> int | None:
    template = group.template_cpu / 1000
    sizes = [group.size(pod).cpu.request / 1000 or template for pod in group.serving or group.pods]
    count = headcount(group.sla, sizes, used, template)
    if carries_with_ease(replicas, used, template):
        return min(count or replicas, replicas)
    return count


def _same_cpu(group: PodGroup) -> int:
    """The pods of the template's size that hold as much CPU as these do."""
    return math.ceil(sum(group.size(pod).cpu.request for pod in group.pods) / group.template_cpu)


def _measurements(group: PodGroup, found: Survey) -> list[Usage]:
    keys = ((pod.key.name, group.container) for pod in group.serving or group.pods)
    return [found.usage[key] for key in keys if key in found.usage]


def _cores_used(group: PodGroup, found: Survey) -> float | None:
    """By all its pods. Without a measurement of our own, the status of a utilisation target has one."""
    pods = group.serving or group.pods
    if known := _measurements(group, found):
        return sum(usage.cores for usage in known) * len(pods) / len(known)
    if group.sla and group.sla.status.observed.endswith("%"):
        with suppress(ValueError):
            share = float(quantity.parse(group.sla.status.observed.removesuffix("%"))) / 100
            return share * sum(group.size(pod).cpu.request for pod in pods) / 1000
    return None


def _why_not_scaled(
    group: PodGroup, workload: Workload | None, count: int, found: Survey, request: ReleaseRequest
) -> str:
    if not group.shares_load:
        return f"the pods of a {group.owner.kind} do not share their work"
    if workload is None:
        return f"the {group.owner.kind} {group.owner.name} sets its count"
    if owner := workload.item.metadata.controller:
        return f"the {owner.kind} {owner.name} sets its count"
    named = group.owner.kind, group.owner.name
    for hpa in found[HPA]:
        if _target_of(hpa) == named:
            return f"the HPA {hpa.key.name} sets its count"
    counter = group.count_owner
    bounds = counter.spec.replica_bounds if counter else None
    stays = counter and not request.scope.covers(counter.key.namespace, [Target(SLA.name, counter.key.name)])
    if counter and bounds and stays and counter is not group.sla:
        return f"the {SLA.name} {counter.key.name} sets its count"
    ceiling = ceiling_of(found.namespace, "replicas", workload.item.spec.replicas)
    if count > ceiling.most:
        return ceiling.cause

    maxima = [ihpa.spec.max_replicas for ihpa in found[IHPA] if _target_of(ihpa) == named]
    if bounds:
        maxima.append(bounds[1])
    if not maxima and _may_keep_state(group, workload):
        return "it may keep data of its own, with no maxReplicas to show that it can be scaled"
    if maxima and count > min(maxima) and not request.exceed_max_replicas:
        return f"maxReplicas is {min(maxima)} (--exceed-max-replicas adds them all the same)"
    return ""


def _target_of(scaler: HorizontalPodAutoscaler | Autoscaler) -> tuple[str, str]:
    return scaler.spec.scale_target_ref.kind, scaler.spec.scale_target_ref.name


def _may_keep_state(group: PodGroup, workload: Workload) -> bool:
    spec = workload.item.spec.template.spec
    names = [f"{each.name} {each.image}" for each in spec.containers if each.name == group.container]
    has_claim = any(volume.persistent_volume_claim for volume in spec.volumes)
    return workload.kind is STATEFUL_SET or has_claim or any(map(_DATA_STORE.search, names))
