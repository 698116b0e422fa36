"""Waits until a pod has been starved for long, asks the simulator, and evicts.

One replica does this for the whole cluster, one pod at a time, so that two moves never count on the same room.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from operator import attrgetter

from trimtab.api.conditions import condition, stamped
from trimtab.api.kinds import NODE, POD, REPLICA_SET, SLA, STATEFUL_SET
from trimtab.api.meta import Condition, Key, find_condition
from trimtab.api.pause import parties_to_pod
from trimtab.api.pod import ContainerId
from trimtab.api.size import RESOURCES, Resource
from trimtab.api.sla import MOVED, LastMove, ServiceLevelAgreement, SlaStatus
from trimtab.capacity.accounting import free_room
from trimtab.capacity.stand_ins import stand_ins_on
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError
from trimtab.messages.questions import WHY, WhyRequest
from trimtab.runtime import clock
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.service import Service
from trimtab.runtime.writer import is_stale
from trimtab_horizontal.moving import verdicts
from trimtab_horizontal.moving.candidates import starved_pods
from trimtab_horizontal.moving.cases import Case, cases_after
from trimtab_horizontal.moving.plan import REST, Candidate, Hold, destination, is_recent, objection, resting_nodes
from trimtab_horizontal.writer import Writer

_CLUSTER = Key("", "moves")
_PATIENCE = 2  # seconds, for the simulator
_BETWEEN_MOVES = 6  # periods
_BETWEEN_ATTEMPTS = 6  # periods, for one pod
_CLOCK_SKEW = timedelta(minutes=1)
_TIME = attrgetter("time")


class Mover:
    def __init__(self, service: Service, writer: Writer, grants: NodeScalesCache, period: float) -> None:
        self._service, self._cache, self._writer, self._grants = service, service.cache, writer, grants
        self._period = period
        self._pods_on = self._cache[POD].index(lambda pod: [pod.spec.node_name])
        self._cases: dict[ContainerId, Case] = {}
        self._moves: dict[str, LastMove] = {}  # by an SLA's UID
        needs = (SLA, POD, NODE, REPLICA_SET, STATEFUL_SET)
        self._controller = service.controller("mover", self.reconcile, keys=lambda: [_CLUSTER], needs=needs)

    async def reconcile(self, _: Key) -> float:
        now, slas = clock.now(), [sla for sla in self._cache[SLA] if _is_concerned(sla)]
        willing = {sla.key: sla for sla in slas if sla.spec.move_after_seconds is not None}
        starved = starved_pods(willing, self._grants, self._cache)
        self._cases = cases_after(self._cases, starved, now, self._period)
        self._remember_moves(slas)
        due = [
            each
            for each in starved
            if self._cases[each.entry.id].due <= now
            and not is_recent(self._moves.get(each.sla.metadata.uid), REST, now, self._period)
        ]
        if due and not is_recent(max(self._moves.values(), key=_TIME, default=None), _BETWEEN_MOVES, now, self._period):
            first = min(due, key=lambda each: (self._cases[each.entry.id].due, each.granted - each.need))
            with self._own_failure(first.sla):
                await self._try(first)
        # An SLA tells of one pod, and always the same, or its condition would change with every attempt.
        holds = {case.sla: case.hold for _, case in sorted(self._cases.items()) if case.hold}
        for sla in slas:
            with self._own_failure(sla):
                await self._report(sla, holds.get(sla.key))
        return self._period

    @contextmanager
    def _own_failure(self, sla: ServiceLevelAgreement) -> Iterator[None]:
        """The other SLAs go on, and this one is tried again in the next period."""
        try:
            yield
        except UnavailableError as error:
            if not (isinstance(error, ApiError) and is_stale(error)):
                self._service.unavailable(error)
        except Exception as error:
            self._service.faults.blame(SLA, sla, error)

    def _remember_moves(self, slas: list[ServiceLevelAgreement]) -> None:
        """Our own last move may not be in the cache yet, and another replica's is only there."""
        known = {sla.metadata.uid: (_stored_move(sla), self._moves.get(sla.metadata.uid)) for sla in slas}
        self._moves = {uid: max(filter(None, moves), key=_TIME) for uid, moves in known.items() if any(moves)}

    async def _try(self, candidate: Candidate) -> None:
        case = self._cases[candidate.entry.id]
        case.due = clock.now() + timedelta(seconds=_BETWEEN_ATTEMPTS * self._period)
        found = await self._find_node(candidate)
        if hold := found if isinstance(found, Hold) else await self._move(candidate, found):
            self._service.journal.stance(verdict := verdicts.on_hold(candidate, hold))
            case.hold = condition(MOVED, False, verdict.rule, verdict.summary)

    async def _find_node(self, candidate: Candidate) -> str | Hold:
        now, (namespace, name) = clock.now(), candidate.pod.key
        resting = resting_nodes(self._moves.values(), now, self._period)
        if hold := objection(candidate, resting, now):
            return hold
        question = WhyRequest(name, namespace, replacement=True, timeout_seconds=_PATIENCE)
        try:
            replacement = await self._service.bus.ask(WHY, question, _PATIENCE)
        except (UnavailableError, InputError) as error:
            return Hold("NoAnswer", f"the simulator did not say where it would go: {error}")
        last = self._moves.get(candidate.sla.metadata.uid)
        return destination(candidate, replacement, self._room_on, resting, last, now, self._period)

    def _room_on(self, name: str) -> dict[Resource, int]:
        node = self._cache[NODE].get(Key("", name))
        pods = (*self._pods_on[name], *stand_ins_on(name, self._cache[POD].stubs))
        return free_room(node, pods) if node else dict.fromkeys(RESOURCES, 0)

    async def _move(self, candidate: Candidate, node: str) -> Hold | None:
        sla, pod = candidate.sla, candidate.pod
        slas = {sla.key.name, *(entry.sla for entry in self._grants.entries_of([pod]))}  # all its containers end
        if pause := self._service.pauses.on(pod.key.namespace, parties_to_pod(pod, *slas)):
            return Hold(pause.mode.value, f"it would be moved to {node}, but for the {pause.source}")
        if candidate.entry.preview:
            return Hold("Preview", f"it would be moved to {node}")
        if not self._controller.may_write(_CLUSTER):
            return None
        try:
            await self._writer.evict(pod, *slas)
        except ApiError as error:
            if error.code in (404, 409):  # it has changed since we looked
                return None
            return Hold("DisruptionBudget" if error.code == 429 else "EvictionRefused", error.message)
        self._moves[sla.metadata.uid] = LastMove(pod.key.name, pod.spec.node_name, node, clock.now())
        self._service.journal.action(verdict := verdicts.on_move(candidate, node))
        await self._writer.announce(SLA, sla, MOVED, verdict.summary)
        return None

    async def _report(self, sla: ServiceLevelAgreement, hold: Condition | None) -> None:
        now, move, said = clock.now(), self._moves.get(sla.metadata.uid), hold
        if move and is_recent(move, REST, now, self._period):
            said = condition(MOVED, True, "NodeFull", f"{move.pod} was moved from {move.source} to {move.to}")
        conditions = stamped([said] if said else [], sla.status.conditions, sla.metadata.generation, now)
        if (move, next(iter(conditions), None)) != (sla.status.last_move, find_condition(sla.status.conditions, MOVED)):
            await self._writer.report_on(sla, SlaStatus(last_move=move, conditions=conditions), part="moves")


def _stored_move(sla: ServiceLevelAgreement) -> LastMove | None:
    """One from the future would hold up every move in the cluster until then."""
    move = sla.status.last_move
    return move if move and move.time < clock.now() + _CLOCK_SKEW else None


def _is_concerned(sla: ServiceLevelAgreement) -> bool:
    said = sla.status.last_move or find_condition(sla.status.conditions, MOVED)
    return sla.spec.move_after_seconds is not None or said is not None
