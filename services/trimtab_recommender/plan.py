"""One period's proposals for many pods: measurements in, entries out."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from trimtab.api.pod import ResizeState
from trimtab.api.size import UNBOUNDED, Amount
from trimtab.api.workload_size import Rollback
from trimtab.capacity.cohort import Cohort
from trimtab.matching.managed_pod import ManagedPod
from trimtab.messages.nodescales import Binding, Entry
from trimtab.messages.refusals import Refusal
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState, WorkloadState
from trimtab.sizing.step import Proposal, try_step
from trimtab_recommender.blocked import STUCK_AFTER_PERIODS, while_unfinished, without_refused
from trimtab_recommender.caps import Rules, Wish, fits_in_memory
from trimtab_recommender.proposal_state import ProposalState

_ROLLBACK_SHOWN = timedelta(hours=1)
_UNUSABLE = "its figures cannot be decided on; `trimtab status` says why"
_ENTRY = msgspec.json.Decoder(Entry)


class MeasuredPod(NamedTuple):
    managed: ManagedPod
    rules: Rules
    sample: Sample | None = None
    usage: Usage | None = None
    problem: str = ""  # why there is no sample
    cohort: Cohort = Cohort()
    crowded: bool = False
    hurried: bool = False  # the recommender has no time for a resize of this pod that can wait
    workload: WorkloadState | None = None  # without one, it shares what it learns with no other pod
    not_loaded: str = ""  # why the workload's stored state is not known
    probe_failed_at: datetime | None = None
    refusals: Sequence[Refusal] = ()


# A new pod of the same name, another container, another law or another source starts afresh.
StateKey = tuple[str, str, str, str]
OnFault = Callable[[MeasuredPod, Exception], None]


def _reraise(_: MeasuredPod, error: Exception) -> None:
    raise error


def propose(
    pods: Sequence[MeasuredPod],
    previous: Mapping[StateKey, ProposalState],
    now: datetime,
    period: float,
    on_fault: OnFault = _reraise,
) -> tuple[list[Entry], dict[StateKey, ProposalState]]:
    """The pods' entries, and the states for the next call, which replace `previous`.

    A pod that cannot be decided forgets its samples, so that a bad one leaves nothing behind, and is decided as one
    that is not measured. If that fails too, it has no entry and no state, and so keeps its size.
    """
    keys = (state_key(pod.managed) for pod in pods)
    states = {key: previous.get(key) or ProposalState(PodState()) for key in keys}
    tracked, entries = list(zip(pods, states.values(), strict=True)), []
    for (pod, state), outcome in zip(tracked, _try_entries(tracked, now, period), strict=True):
        if isinstance(outcome, Exception):
            on_fault(pod, outcome)
            state.sizing.forget_samples()
            unmeasured = pod._replace(sample=None, usage=None, problem=_UNUSABLE)
            (outcome,) = _try_entries([(unmeasured, state)], now, period)
        if isinstance(outcome, Exception):
            del states[state_key(pod.managed)]
        else:
            entries.append(outcome)
    return entries, states


def _try_entries(
    pods: Sequence[tuple[MeasuredPod, ProposalState]], now: datetime, period: float
) -> list[Entry | Exception]:
    """Each pod's entry, or what it has raised."""
    outcomes: dict[int, Entry | Exception] = {}
    observed = {}
    for place, (pod, state) in enumerate(pods):
        try:
            state.sizing.workload = pod.workload or state.sizing.workload
            state.is_stuck = state.unfinished_for(pod.managed, now) >= STUCK_AFTER_PERIODS * period
            observed[place] = _observation(pod, state), state.sizing
        except Exception as error:
            outcomes[place] = error
    for place, proposal in zip(observed, try_step(list(observed.values()), now, period), strict=True):
        try:
            outcomes[place] = (
                proposal if isinstance(proposal, Exception) else _sound(_entry(*pods[place], proposal, now))
            )
        except Exception as error:
            outcomes[place] = error
    return [outcomes[place] for place in range(len(pods))]


def _sound(entry: Entry) -> Entry:
    """It is read back, since one figure out of range would void its node's whole message."""
    _ENTRY.decode(msgspec.json.encode(entry))
    return entry


def state_key(managed: ManagedPod) -> StateKey:
    return managed.pod.metadata.uid, managed.container.name, managed.policy.law, managed.policy.source


def _observation(pod: MeasuredPod, state: ProposalState) -> Observation:
    facts, policy = pod.managed.facts, pod.managed.policy
    if pod.probe_failed_at and facts.ready_since and pod.probe_failed_at > facts.ready_since:  # any start fails some
        facts = facts._replace(probe_failed_at=pod.probe_failed_at)
    if state.is_stuck:  # its need still has to be known, for its status and for the count
        facts = facts._replace(is_resizing=False)
    return Observation(policy, facts, pod.sample, pod.usage, pod.cohort, pod.crowded, pod.hurried, not pod.not_loaded)


def _entry(pod: MeasuredPod, state: ProposalState, proposal: Proposal, now: datetime) -> Entry:
    managed, requested, decision = pod.managed, pod.managed.requested, proposal.decision
    state.has_new_harm = proposal.harm is not None
    limit_ratio = _limit_ratio(managed, state.sizing.template.cpu)
    wish = Wish(
        proposal.cpu,
        limit_ratio,
        not proposal.is_held or proposal.binding is Binding.THREAD_BOUND,
        fits_in_memory(managed, pod.usage.memory if pod.usage else None),
        proposal.memory,
        proposal.least_limit,
        proposal.floor,
    )
    capped = state.capped(managed, wish, pod.rules)
    if managed.pause and not managed.preview:
        capped = capped.at_least(requested)
    capped = without_refused(capped, managed, pod.refusals)
    if not managed.obstacle and managed.resize_state is not ResizeState.DONE:
        capped = while_unfinished(capped, managed, is_stuck=state.is_stuck)
    most = managed.present_cpu if managed.obstacle else min(capped.most, state.sizing.threads.usable)
    return Entry(
        namespace=managed.key.namespace,
        pod=managed.key.name,
        uid=managed.pod.metadata.uid,
        container=managed.container.name,
        sla=managed.sla.metadata.name,
        applied=managed.applied,
        requested=requested,
        desired=proposal.cpu,
        capped=capped.size,
        floor=capped.floor,
        binding=capped.binding or proposal.binding,
        cause=capped.cause or _cause(pod, proposal, capped.binding),
        held=proposal.is_held,
        preview=managed.preview,
        urgency=min(proposal.urgency, 1e6),
        limit_ratio=limit_ratio,
        memory_note=capped.memory_note,
        sample=proposal.sample,
        usage=proposal.usage,
        demand=_millicores(decision.demand) if decision and (decision.demand or decision.found.idle) else None,
        reserve=_millicores(decision.reserve) if decision else 0,
        cost=round(decision.cost, 6) if decision else 0,
        most=most if most < UNBOUNDED else None,
        least=capped.least,
        template=managed.template.cpu.request,
        least_limit=min(proposal.least_limit, capped.size.cpu.limit),
        rollback=_recent(state.sizing.workload.holds.rollback, now),
        workload=managed.workload_size_key.name,
        kept_free=capped.kept_free,
        shares_pod=bool(managed.other_slas),
        counted_by="" if managed.count_owner is managed.sla else managed.count_owner.metadata.name,
    )


def _cause(pod: MeasuredPod, proposal: Proposal, cap: Binding | None) -> str:
    if proposal.stall and cap is None:
        return proposal.stall
    return pod.problem or (pod.not_loaded if proposal.binding is Binding.LEARNING else "")


def _millicores(cores: float) -> int:
    return round(1000 * cores)


def _limit_ratio(managed: ManagedPod, template: Amount) -> float:
    """The template's, since floors and rounding wear away the pod's own. 0 leaves the limit alone."""
    if managed.facts.is_guaranteed:
        return 1
    if not (managed.policy.scales_limits and managed.applied.cpu.limit and template.limit and template.request):
        return 0
    return min(template.limit / template.request, 1e9)


def _recent(rollback: Rollback | None, now: datetime) -> Rollback | None:
    return rollback if rollback and now - rollback.time <= _ROLLBACK_SHOWN else None
