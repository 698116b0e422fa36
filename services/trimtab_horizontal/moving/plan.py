"""Decides whether a pod that its node starves may be evicted, and whether its replacement would be better off.

An eviction cannot be taken back, and the scheduler alone says where the replacement goes. So every doubt means no.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.api.eviction import eviction_ban
from trimtab.api.game import keys
from trimtab.api.pod import Pod
from trimtab.api.size import Resource
from trimtab.api.sla import UTILISATION, LastMove, ServiceLevelAgreement
from trimtab.capacity.accounting import footprint
from trimtab.capacity.cohort import is_rolling
from trimtab.messages.answers import Outcome
from trimtab.messages.nodescales import Entry

REST = 60  # periods after a move, in which neither its SLA nor its two nodes take part in another
_NO_RETURN = 720  # periods for which an SLA's pods are not moved to the node that one was moved from
_MARGIN = 1.1  # times a pod's work
_REPLACED_BY = (("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"))


class Hold(NamedTuple):
    reason: str
    cause: str


@dataclass(frozen=True)
class Candidate:
    sla: ServiceLevelAgreement
    pod: Pod
    entry: Entry
    siblings: Sequence[Pod]  # the other pods of its workload that are meant to serve
    incomplete: bool = False  # its controller has yet to create a pod, and perhaps cannot

    @property
    def granted(self) -> int:
        return (self.entry.granted or self.entry.applied).cpu.request

    @property
    def need(self) -> int:
        """Millicores that would last. A starved pod asks for far more, to work off its backlog."""
        wanted = self.entry.capped.cpu.request
        if self.entry.demand is None:
            return wanted
        work = self.entry.demand / (1 + sum(map(_serves, self.siblings)))
        utilisation = (self.sla.spec.metric.cpu_utilization or 100 * UTILISATION) / 100
        return min(wanted, math.ceil(max(round(_MARGIN * work, 3) + self.entry.reserve, work / utilisation)))

    @property
    def starved(self) -> bool:
        return self.entry.shortfall > 0 and self.need > self.granted

    def __str__(self) -> str:
        return f"{self.pod.key.name} on {self.pod.spec.node_name}"


def is_recent(move: LastMove | None, periods: int, now: datetime, period: float) -> bool:
    return move is not None and now - move.time < timedelta(seconds=periods * period)


def resting_nodes(moves: Collection[LastMove], now: datetime, period: float) -> set[str]:
    """Their free room says nothing until the replacement has grown, and the pods that stayed have too."""
    return {node for move in moves if is_recent(move, REST, now, period) for node in (move.source, move.to)}


def objection(candidate: Candidate, resting: Collection[str], now: datetime) -> Hold | None:
    """Why the pod must stay, wherever there is room."""
    pod, siblings, owner = candidate.pod, candidate.siblings, candidate.pod.metadata.controller
    if keys.OWNER in pod.metadata.labels:
        return Hold("NotMovable", "a game server is never moved")
    if owner is None or (owner.api_version, owner.kind) not in _REPLACED_BY:
        return Hold("NotMovable", "no ReplicaSet or StatefulSet would replace it")
    if ban := eviction_ban(pod, now):
        return Hold("NotMovable", f"it is annotated {ban}")
    if not siblings:
        return Hold("OnlyPod", "no other pod would serve meanwhile; add a replica, or give the SLA maxReplicas")
    if candidate.incomplete or not all(map(_serves, siblings)) or is_rolling([pod, *siblings], now):
        return Hold("Unsettled", "other pods of its workload are missing, starting, ending or unready")
    if pod.spec.node_name in resting:
        return Hold("Unsettled", "its node has just had a move")
    return None


def destination(
    candidate: Candidate,
    replacement: Outcome,
    room_on: Callable[[str], Mapping[Resource, int]],
    resting: Collection[str],
    last: LastMove | None,
    now: datetime,
    period: float,
) -> str | Hold:
    """The node that the replacement is expected on. The scheduler draws lots among equals, so each of them must do."""
    if replacement.unsupported:
        return Hold("NoAnswer", f"the simulator cannot tell where it would go: {replacement.unsupported[0]}")
    if replacement.node is None:
        return Hold("NoBetterNode", "no node would take its replacement")
    totals = replacement.explanation.totals if replacement.explanation else {}
    pod, equals = candidate.pod, [node for node, total in totals.items() if total == totals[replacement.node]]
    cpu, memory = footprint(pod, "cpu", {candidate.entry.container: candidate.need}), footprint(pod, "memory")
    for node in equals or [replacement.node]:
        if node == pod.spec.node_name:
            return Hold("NoBetterNode", "its replacement could land on the same node")
        if last and node == last.source and is_recent(last, _NO_RETURN, now, period):
            return Hold("NoBetterNode", f"its replacement could land on {node}, which {last.pod} was moved from")
        if node in resting:
            return Hold("Unsettled", f"its replacement could land on {node}, which has just had a move")
        if (room := room_on(node))["cpu"] < cpu or room["memory"] < memory:
            lacking = "CPU" if room["cpu"] < cpu else "memory"
            return Hold("NoBetterNode", f"its replacement could land on {node}, which has too little free {lacking}")
    return replacement.node


def _serves(pod: Pod) -> bool:
    return pod.running and pod.ready_since is not None
