"""One period's proposals for many pods: measurements in, entries out."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from trimtab.api.pod import ResizeState
from trimtab.api.size import UNBOUNDED, Amount
from trimtab.capacity.cohort import Cohort
from trimtab.messages.nodescales import Binding, Entry, Rollback
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.harm import Incident
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState, WorkloadState
from trimtab.sizing.step import Proposal, step
from trimtab_recommender.caps import Capped, Rules, Wish, fits_in_memory
from trimtab_recommender.member import Member
from trimtab_recommender.track import Track

_ROLLBACK_SHOWN = 3600  # seconds


class MeasuredPod(NamedTuple):
    member: Member
    rules: Rules
    sample: Sample | None = None
    usage: Usage | None = None
    problem: str = ""  # why there is no sample
    cohort: Cohort = Cohort()
    crowded: bool = False
    hurried: bool = False  # the recommender has no time for a resize of this pod that can wait


# A new pod of the same name, another container, another law or another source starts afresh.
TrackKey = tuple[str, str, str, str]
# By the SLA's UID, the Service, the law and the source.
Workloads = dict[tuple[str, str, str, str], WorkloadState]


def propose(
    pods: Sequence[MeasuredPod],
    previous: Mapping[TrackKey, Track],
    now: datetime,
    period: float,
    workloads: Workloads | None = None,
) -> tuple[list[Entry], dict[TrackKey, Track]]:
    """An entry for each pod, and the tracks for the next call, which replace `previous`."""
    workloads = {} if workloads is None else workloads
    tracks = {_key(pod.member): previous.get(_key(pod.member)) or _new_track(pod.member, workloads) for pod in pods}
    tracked = list(zip(pods, tracks.values(), strict=True))
    proposals = step([(_observation(pod), track.sizing) for pod, track in tracked], now, period)
    return [_entry(*each, proposal, now) for each, proposal in zip(tracked, proposals, strict=True)], tracks


def _key(member: Member) -> TrackKey:
    return member.pod.metadata.uid, member.container.name, member.policy.law, member.policy.source


def _new_track(member: Member, workloads: Workloads) -> Track:
    key = member.sla.metadata.uid, member.service.metadata.name, member.policy.law, member.policy.source
    return Track(PodState(workloads.setdefault(key, WorkloadState())))


def _observation(pod: MeasuredPod) -> Observation:
    return Observation(pod.member.policy, pod.member.facts, pod.sample, pod.usage, pod.cohort, pod.crowded, pod.hurried)


def _entry(pod: MeasuredPod, track: Track, proposal: Proposal, now: datetime) -> Entry:
    member, requested, decision = pod.member, pod.member.requested, proposal.decision
    track.infeasible |= member.resize_state is ResizeState.INFEASIBLE
    track.has_new_harm = proposal.harm is not None
    limit_ratio = _limit_ratio(member, track.sizing.template.cpu)
    wish = Wish(
        proposal.cpu,
        limit_ratio,
        not proposal.is_held or proposal.binding is Binding.THREAD_BOUND,
        fits_in_memory(member, pod.usage.memory if pod.usage else None),
        proposal.memory,
        proposal.least_limit,
        proposal.floor,
    )
    capped = track.capped(member, wish, pod.rules)
    if member.brake and not member.preview:
        capped = capped.at_least(requested)
    if member.in_flight:
        capped = Capped(
            requested, requested.cpu.request, Binding.RESIZING, most=capped.most, least=requested.cpu.request
        )
    is_fixed = member.obstacle or track.infeasible
    most = member.present_cpu if is_fixed else min(capped.most, track.sizing.threads.usable)
    return Entry(
        namespace=member.key.namespace,
        pod=member.key.name,
        uid=member.pod.metadata.uid,
        container=member.container.name,
        sla=member.sla.metadata.name,
        applied=member.applied,
        requested=requested,
        desired=proposal.cpu,
        capped=capped.size,
        floor=capped.floor,
        binding=capped.binding or proposal.binding,
        cause=capped.cause or pod.problem,
        held=proposal.is_held,
        preview=member.preview,
        urgency=min(proposal.urgency, 1e6),
        limit_ratio=limit_ratio,
        memory_note=capped.memory_note,
        sample=proposal.sample,
        usage=pod.usage,
        demand=_millicores(decision.demand) if decision and (decision.demand or decision.found.idle) else None,
        reserve=_millicores(decision.reserve) if decision else 0,
        cost=round(decision.cost, 6) if decision else 0,
        most=most if most < UNBOUNDED else None,
        least=capped.least,
        template=member.template.cpu.request,
        least_limit=min(proposal.least_limit, capped.size.cpu.limit),
        rollback=_rollback(track.sizing.workload.harm, now),
    )


def _millicores(cores: float) -> int:
    return round(1000 * cores)


def _limit_ratio(member: Member, template: Amount) -> float:
    """The template's, since floors and rounding wear away the pod's own. 0 leaves the limit alone."""
    if member.facts.is_guaranteed:
        return 1
    if not (member.policy.scales_limits and member.applied.cpu.limit and template.limit and template.request):
        return 0
    return min(template.limit / template.request, 1e9)


def _rollback(harm: Incident | None, now: datetime) -> Rollback | None:
    if harm is None or now.timestamp() - harm.at > _ROLLBACK_SHOWN:
        return None
    return Rollback(harm.symptom, datetime.fromtimestamp(harm.at, UTC), harm.size)
