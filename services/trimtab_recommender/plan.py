"""One period's proposals for many pods: measurements in, entries out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from trimtab.api.pod import ResizeState
from trimtab.capacity.columns import Reading
from trimtab.capacity.control import BLANK, Decision, Goal, Memory, decide
from trimtab.capacity.history import History
from trimtab.messages.nodescales import Binding, Entry
from trimtab.messages.samples import Sample, Usage
from trimtab_recommender.caps import Capped, Rules, Wish, cap
from trimtab_recommender.member import Member

_FIRST_REQUEST = 100  # millicores, for a container with no request and an SLA with no default


class Observation(NamedTuple):
    member: Member
    rules: Rules
    sample: Sample | None = None
    usage: Usage | None = None
    problem: str = ""  # why there is no sample


@dataclass
class Track:
    """What is remembered of one pod. Every step starts from the size in force, so losing this moves nothing."""

    history: History = field(default_factory=History)
    memory: Memory = field(default_factory=lambda: BLANK)
    decision: Decision | None = None
    decided_from: int = 0  # the millicores in force then
    limit_ratio: float = 0


# A new pod of the same name, another container, another law or another source starts afresh.
TrackKey = tuple[str, str, int, str]


def propose(
    observations: Sequence[Observation], previous: Mapping[TrackKey, Track], now: datetime, period: float
) -> tuple[list[Entry], dict[TrackKey, Track]]:
    """An entry for each observation, and the tracks for the next call, which replace `previous`."""
    tracks = {key: previous.get(key) or Track() for key in (_key(seen.member) for seen in observations)}
    pairs = list(zip(observations, tracks.values(), strict=True))

    stepping = [(seen.member, track, reading) for seen, track in pairs if (reading := _reading(seen, track, now))]
    decisions, memories = decide(
        [_goal(member) for member, _, _ in stepping],
        [reading for _, _, reading in stepping],
        [track.memory for _, track, _ in stepping],
        period,
    )
    for (member, track, _), decision, memory in zip(stepping, decisions, memories, strict=True):
        track.decision, track.decided_from, track.memory = decision, _present_cpu(member), memory
    return [_entry(seen, track) for seen, track in pairs], tracks


def _key(member: Member) -> TrackKey:
    return member.pod.metadata.uid, member.container.name, member.policy.law, member.policy.source


def _present_cpu(member: Member) -> int:
    return member.applied.cpu.request or member.policy.cpu.default or _FIRST_REQUEST


def _in_flight(member: Member) -> bool:
    return member.pod.resize_state(member.container) is ResizeState.IN_FLIGHT


def _reading(seen: Observation, track: Track, now: datetime) -> Reading[float] | None:
    """A decision is a size, not a step, so it can stand while its sample does without being acted on twice."""
    track.history.note_size(now.timestamp(), _present_cpu(seen.member) / 1000)
    grown_by_another = track.decision and _present_cpu(seen.member) > max(track.decision.millicores, track.decided_from)
    if seen.sample is None or grown_by_another:
        track.decision = None
    if seen.sample is None or _in_flight(seen.member):
        return None
    # What a process burns as it starts is no part of what a request costs.
    usage, ready_since = seen.usage, seen.member.pod.ready_since
    starting_up = usage and ready_since and (usage.time - ready_since).total_seconds() < usage.window
    return track.history.read(seen.sample, None if starting_up else usage)


def _goal(member: Member) -> Goal[float]:
    ready_since = member.pod.ready_since
    return Goal(
        member.policy.law,
        member.policy.target,
        ready_since.timestamp() if ready_since else math.nan,
        not member.preview,
    )


def _entry(seen: Observation, track: Track) -> Entry:
    member, requested = seen.member, seen.member.container.resources.size
    decision = track.decision or Decision(
        _present_cpu(member), Binding.RESIZING if seen.sample else Binding.NO_SAMPLES, 0
    )
    in_flight = _in_flight(member)
    held = track.decision is None or in_flight
    if in_flight:
        capped = Capped(requested, requested.cpu.request, Binding.RESIZING)
    else:
        track.limit_ratio = _limit_ratio(member, track.limit_ratio)
        may_shrink = not held and decision.binding is not Binding.STARTING
        wish = Wish(decision.millicores, track.limit_ratio, may_shrink, seen.usage.memory if seen.usage else None)
        capped = cap(member, wish, seen.rules)
    return Entry(
        namespace=member.pod.key.namespace,
        pod=member.pod.key.name,
        uid=member.pod.metadata.uid,
        container=member.container.name,
        sla=member.sla.key.name,
        applied=member.applied,
        requested=requested,
        desired=decision.millicores,
        capped=capped.size,
        floor=capped.floor,
        binding=capped.binding or decision.binding,
        cause=capped.cause or seen.problem,
        held=held or decision.binding is Binding.STARTING,
        preview=member.preview,
        urgency=min(decision.urgency, 1e6),
        limit_ratio=track.limit_ratio,
        memory_note=capped.memory_note,
        sample=seen.sample,
        usage=seen.usage,
    )


def _limit_ratio(member: Member, remembered: float) -> float:
    """The ratio that the pod came with. It is remembered, since rounding and ceilings would wear it away."""
    cpu = member.applied.cpu
    if member.pod.status.qos_class == "Guaranteed":
        return 1
    if not (member.policy.scales_limits and cpu.limit and cpu.request):
        return 0
    return remembered if cpu.limit <= math.ceil(cpu.request * remembered) else min(cpu.limit / cpu.request, 1e9)
