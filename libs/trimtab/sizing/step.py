"""One period's sizes for many containers. The recommender, the backtest and the benchmarks all come through here.

    observation → state, reading → a law's decision → guards → proposal

A decision is a size and not a step, so it can stand while its sample does without being acted on twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab.api.size import Amount
from trimtab.messages.nodescales import Binding
from trimtab.sizing import constants, reading
from trimtab.sizing.columns import Reading
from trimtab.sizing.decision import Decision, Findings, LawState, blank, decide, inherited
from trimtab.sizing.guards import Situation, guarded
from trimtab.sizing.history import History
from trimtab.sizing.laws import LAWS
from trimtab.sizing.memory import note_memory, wanted_memory
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState


class Proposal(NamedTuple):
    """Before the SLA's bounds, and what the API server and the node allow."""

    cpu: int
    binding: Binding
    memory: Amount
    is_held: bool  # too little is known to take CPU from it
    urgency: float  # above 1 the target is missed
    decision: Decision | None


class _Fresh(NamedTuple):
    seen: Observation
    state: PodState
    reading: Reading[float]


def step(pods: Sequence[tuple[Observation, PodState]], now: datetime, period: float) -> list[Proposal]:
    """A proposal for each container. Its state is updated in place."""
    by_law: dict[str, list[_Fresh]] = defaultdict(list)
    for seen, state in pods:
        _watch(seen, state, now, period)
        if fresh := _read(seen, state):
            by_law[seen.policy.law].append(_Fresh(seen, state, fresh))
    for law, batch in by_law.items():
        goals, states = [reading.goal_of(each.seen) for each in batch], list(map(_law_state, batch))
        decided = decide(LAWS[law], goals, [each.reading for each in batch], states, period)
        for (seen, state, _), decision, learned in zip(batch, *decided, strict=True):
            _learn(seen, state, decision, learned, now.timestamp())
    return [_propose(seen, state, now.timestamp(), period) for seen, state in pods]


def _watch(seen: Observation, state: PodState, now: datetime, period: float) -> None:
    """Notes what holds whether or not there is a new sample."""
    container, cohort, time = seen.container, seen.cohort, now.timestamp()
    joining = reading.is_joining(seen, now, period, first_sight=state.first_size is None)
    if joining != state.is_joining:  # what a pod shows as it joins is no guide to the rest of its life
        state.history, state.learned, state.has_joined = History(), None, True
    state.is_joining, state.first_size = joining, state.first_size or container.size
    if cohort.peers <= constants.THINNED * state.peers:
        state.thinned_at = time
    state.peers = cohort.peers
    state.history.note(
        time, container.cpu / 1000, cohort.peers, resized_at=container.resized_at, joined_at=cohort.changed_at
    )
    note_memory(seen, state, now)


def _read(seen: Observation, state: PodState) -> Reading[float] | None:
    """The reading for a new decision, if there is one. The last decision is dropped if it no longer stands."""
    teaches = reading.teaches(seen, joining=state.is_joining)
    grown_by_another = state.decision and seen.container.cpu > max(state.proposed, _decided_from(state.decision))
    if grown_by_another or not teaches:
        state.decision = None
    if not teaches or seen.container.is_resizing:
        return None
    return reading.read(seen, state.history, joining=state.is_joining)


def _law_state(pod: _Fresh) -> LawState:
    """Only a pod that we saw join takes over what its siblings know. One that we find running has its own load."""
    state, elders = pod.state, pod.state.workload.learned
    if state.learned is not None:
        return state.learned
    if elders is not None and state.has_joined and not state.is_joining:
        return inherited(elders)
    return blank(LAWS[pod.seen.policy.law])


def _learn(seen: Observation, state: PodState, decision: Decision, learned: LawState, now: float) -> None:
    state.decision, state.learned = decision, learned
    if not state.is_joining:
        state.workload.learned = learned
    demand, usage = decision.demand / seen.cohort.peers, seen.usage
    state.need.note(now, demand + decision.reserve)
    size = min(seen.container.size.cpu.request / 1000, state.history.size_during(usage)) if usage else 0
    state.threads.note(now, usage, slow=decision.urgency > 1, demand=demand, size=size)


def _propose(seen: Observation, state: PodState, now: float, period: float) -> Proposal:
    decision, current, urgency = state.decision, seen.container.cpu, _urgency(seen, state.decision)
    if decision:
        situation = Situation(seen, state, now, period, current, urgency, decision.found, _decided_from(decision))
        cpu, binding = guarded(decision.millicores, Binding.IDLE if decision.found.idle else Binding.TARGET, situation)
    else:
        situation = Situation(seen, state, now, period, current, urgency, Findings(), current)
        cpu, binding = guarded(current, _why_undecided(seen, state), situation)
    state.proposed = cpu
    is_held = decision is None or seen.container.is_resizing or binding is Binding.STARTING
    return Proposal(cpu, binding, wanted_memory(seen, state), is_held, urgency, decision)


def _why_undecided(seen: Observation, state: PodState) -> Binding:
    if reading.sample_of(seen) is None:
        return Binding.NO_SAMPLES
    return Binding.STARTING if state.is_joining else Binding.RESIZING


def _decided_from(decision: Decision) -> int:
    return round(1000 * decision.reading.size)


def _urgency(seen: Observation, decision: Decision | None) -> float:
    if seen.policy.has_latency or seen.usage is None:
        return decision.urgency if decision else 0
    tolerated = min(seen.policy.utilisation * constants.UTILISATION_TOLERANCE, 0.98)
    return 1000 * seen.usage.cores / seen.container.cpu / tolerated
