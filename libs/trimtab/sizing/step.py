"""One period's sizes for many containers. The recommender, the backtest and the benchmarks all come through here.

    observation → watch → reading → a law's decision → safety net → guards → proposal

A decision is a size and not a step, so it can stand while its sample does without being acted on twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab.api.size import Amount
from trimtab.capacity.cohort import carriers
from trimtab.capacity.columns import Goal, Reading
from trimtab.messages.nodescales import Binding
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing import constants, reading, safety_net
from trimtab.sizing.decision import Decision, Findings, LawState, blank, decide, inherited
from trimtab.sizing.failover import note_failover
from trimtab.sizing.guards import guarded
from trimtab.sizing.harm import Incident
from trimtab.sizing.laws import LAWS
from trimtab.sizing.laws.law import Law
from trimtab.sizing.memory import wanted_memory
from trimtab.sizing.observation import Observation
from trimtab.sizing.rules import Situation
from trimtab.sizing.state import PodState
from trimtab.sizing.watch import watch


class Proposal(NamedTuple):
    """Before the SLA's bounds, and what the API server and the node allow."""

    cpu: int
    binding: Binding
    least_limit: int  # of CPU
    floor: int  # the CPU that a full node should leave it
    memory: Amount
    is_held: bool  # too little is known to take CPU from it
    urgency: float  # above 1 the target is missed
    decision: Decision | None
    sample: Sample | None  # without the connections that are only held open
    harm: Incident | None  # that has just come to light
    usage: Usage | None  # of a whole period, even if the step was for one second's stall
    stall: str  # what the kernel showed, if that is the reason for its size


class _Fresh(NamedTuple):
    seen: Observation
    state: PodState
    reading: Reading[float]
    goal: Goal[float]
    place: int  # among the pods of the step


def step(pods: Sequence[tuple[Observation, PodState]], now: datetime, period: float) -> list[Proposal]:
    """A proposal for each container. Its state is updated in place."""
    proposals = []
    for outcome in try_step(pods, now, period):
        if isinstance(outcome, Exception):
            raise outcome
        proposals.append(outcome)
    return proposals


def try_step(pods: Sequence[tuple[Observation, PodState]], now: datetime, period: float) -> list[Proposal | Exception]:
    """The same, with what a container has raised in the place of its proposal. Its state may then be half updated."""
    by_law: dict[str, list[_Fresh]] = defaultdict(list)
    watched: dict[int, Observation] = {}
    outcomes: dict[int, Proposal | Exception] = {}
    for place, (observation, state) in enumerate(pods):
        try:
            watched[place] = seen = watch(observation, state, now, period)
            if fresh := _read(seen, state):
                by_law[seen.policy.law].append(_Fresh(seen, state, fresh, reading.goal_of(seen), place))
        except Exception as error:
            outcomes[place] = error
    for law, batch in by_law.items():
        outcomes |= _decide_and_learn(LAWS[law], batch, now.timestamp(), period)
    for place, (_, state) in enumerate(pods):
        try:
            if place not in outcomes:
                outcomes[place] = _propose(watched[place], state, now.timestamp(), period)
        except Exception as error:
            outcomes[place] = error
    return [outcomes[place] for place in range(len(pods))]


def _decide_and_learn(law: Law, batch: Sequence[_Fresh], now: float, period: float) -> dict[int, Exception]:
    """Returns the failures, by place. Deciding changes nothing, so a batch that fails is decided again pod by pod."""
    failures: dict[int, Exception] = {}
    try:
        goals, readings = [each.goal for each in batch], [each.reading for each in batch]
        decided = decide(law, goals, readings, list(map(_law_state, batch)), period)
    except Exception as error:
        if len(batch) == 1:
            return {batch[0].place: error}
        for each in batch:
            failures |= _decide_and_learn(law, [each], now, period)
        return failures
    for each, decision, learned in zip(batch, *decided, strict=True):
        try:
            _learn(each.seen, each.state, decision, learned, now, period)
        except Exception as error:
            failures[each.place] = error
    return failures


def _read(seen: Observation, state: PodState) -> Reading[float] | None:
    """The reading for a new decision, if there is one. The last decision is dropped if it no longer stands."""
    teaches = reading.teaches(seen, joining=state.is_joining) and not state.held_connections.is_undecided
    grown_by_another = state.decision and seen.container.cpu > max(state.proposed, _decided_from(state.decision))
    if grown_by_another or not teaches:
        state.decision = None
    if not teaches or seen.container.is_resizing:
        return None
    return reading.read(seen, state.history, joining=state.is_joining)


def _law_state(pod: _Fresh) -> LawState:
    """Only a pod that we saw join takes over what its siblings know. One that we find running has its own load."""
    state, policy = pod.state, pod.seen.policy
    elders = state.workload.law_states.get((policy.law, policy.source))
    if state.learned is not None:
        return state.learned
    if elders is not None and state.has_joined and not state.is_joining:
        return inherited(elders)
    return blank(LAWS[policy.law])


def _learn(
    seen: Observation, state: PodState, decision: Decision, learned: LawState, now: float, period: float
) -> None:
    state.decision, state.learned = decision, learned
    if not (decision.found.slow and state.size_on_target):
        state.size_on_target = seen.container.cpu
    if not state.is_joining:
        state.workload.law_states[seen.policy.law, seen.policy.source] = learned
        note_failover(state, decision, seen.container.cpu, now)
        sharing = carriers(seen.cohort, seen.container.domain)
        state.lull.note(now, decision.reading.throughput, seen.container.cpu, sharing, period)
    demand, usage = decision.demand / seen.cohort.peers, seen.usage
    state.workload.need.note(now, round(1000 * (demand + decision.reserve)))
    size = min(seen.container.size.cpu.request / 1000, state.history.size_during(usage)) if usage else 0
    state.threads.note(now, usage, slow=decision.urgency > 1, demand=demand, size=size)


def _propose(seen: Observation, state: PodState, now: float, period: float) -> Proposal:
    decision, current, urgency = state.decision, seen.container.cpu, _urgency(seen, state.decision)
    harm = safety_net.judge(seen, state, now, period)
    if decision:
        situation = Situation(seen, state, now, period, current, urgency, decision.found, _decided_from(decision))
        size = guarded(decision.millicores, Binding.IDLE if decision.found.idle else Binding.TARGET, situation)
    else:
        situation = Situation(seen, state, now, period, current, urgency, Findings(), current)
        size = guarded(current, _why_undecided(seen, state), situation)
    state.proposed = size.request
    return Proposal(
        cpu=size.request,
        binding=size.reason,
        least_limit=size.least_limit,
        floor=size.floor,
        memory=wanted_memory(seen, state, now),
        is_held=decision is None or seen.container.is_resizing or size.reason in (Binding.STARTING, Binding.UNHEALTHY),
        urgency=urgency,
        decision=decision,
        sample=seen.sample,
        harm=harm,
        usage=seen.usage,
        stall=_stall_behind(size.reason, state),
    )


def _stall_behind(reason: Binding, state: PodState) -> str:
    relief = {Binding.THROTTLED: state.kernel.limit, Binding.NODE_BUSY: state.kernel.request}.get(reason)
    return relief.cause if relief else ""


def _why_undecided(seen: Observation, state: PodState) -> Binding:
    if reading.sample_of(seen) is None:
        return Binding.NO_SAMPLES
    if state.is_joining:
        return Binding.STARTING
    return Binding.LEARNING if state.held_connections.is_undecided else Binding.RESIZING


def _decided_from(decision: Decision) -> int:
    return round(1000 * decision.reading.size)


def _urgency(seen: Observation, decision: Decision | None) -> float:
    if seen.policy.has_latency or seen.usage is None:
        return decision.urgency if decision else 0
    tolerated = min(seen.policy.utilisation * constants.UTILISATION_TOLERANCE, 0.98)
    return 1000 * seen.usage.cores / seen.container.cpu / tolerated
