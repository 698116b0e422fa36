"""One pass over a set: its revision, its ids, who starts an update, and its status. It makes and deletes no pod.

The outcome is a `Fleet`, which is handed to the servers' reconciler only after the ids are stored.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from trimtab.api.ceilings import ceiling_of
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET, POD_PROBE_MARKER, WHOLE_SET
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.kinds import BUDGET, NAMESPACE, POD
from trimtab.api.meta import Condition, Key, Object
from trimtab.api.pause import stops
from trimtab.api.policy import PodDisruptionBudget
from trimtab.api.relations import by_target
from trimtab.capacity.reverts import Reverts
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.latest import version_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Event, WriteStatus
from trimtab_gameserver.fleet import buffer, companions, restraints, scaling, status, surge
from trimtab_gameserver.fleet.demand import demand_of
from trimtab_gameserver.fleet.fleet import Fleet, Server, Stall
from trimtab_gameserver.fleet.history import History
from trimtab_gameserver.fleet.rollout import Rollout, roll
from trimtab_gameserver.fleet.validation import awaited_handover
from trimtab_gameserver.role import COUNT_OWNERS, ESSENTIAL
from trimtab_gameserver.server.reconciler import Servers
from trimtab_gameserver.view import View, owner_by_name
from trimtab_gameserver.writer import HeldError, Mandate, Outcome, StaleError, Writer

_ATTEMPTS = 5
_STATUS_SECONDS = 0.5


@dataclass
class _Memory:
    """All of it can be lost: the cost is a read, or a longer wait before a scale-down."""

    history: History
    surplus_since: datetime | None = None
    reported_at: float = 0
    restraints: Sequence[Condition] = ()


class Fleets:
    def __init__(
        self,
        service: Service,
        view: View,
        writer: Writer,
        servers: Servers,
        delegates_probes: Callable[[], bool],
        period: float,
    ) -> None:
        self._service, self._view, self._writer, self._servers = service, view, writer, servers
        self._delegates_probes, self._reverts = delegates_probes, Reverts(period)
        self._memories: dict[Key, _Memory] = {}
        self._scalers_of = {kind: service.cache[kind].index(by_target) for kind in COUNT_OWNERS}
        self._sets = service.controller("fleet", self.reconcile, keys=self._keys, needs=ESSENTIAL, kind=GAME_SERVER_SET)
        service.leases.on_change(self._forget_lost)
        service.background(self._follow_probe_mode)
        servers.on_refusal(self._soon)
        for kind in COUNT_OWNERS:
            service.cache[kind].on_change(self._on_scaler)
        service.cache[NAMESPACE].on_change(self._on_namespace)
        view[GAME_SERVER_SET].on_change(self._on_set)
        view.on_change((POD, GAME_SERVER, POD_PROBE_MARKER), self._on_dependant)
        view[BUDGET].on_put(self._on_budget)

    async def reconcile(self, key: Key) -> float | None:
        summary, known = self._view[GAME_SERVER_SET].get(key), self._view[WHOLE_SET].get(key)
        if summary and (known is None or version_of(known) < version_of(summary)):
            await self._view.refresh(WHOLE_SET, key)
        for _ in range(_ATTEMPTS):
            if summary is None or (owner := self._view[WHOLE_SET].get(key)) is None:
                self._forget(key)
                return None
            with suppress(StaleError):
                try:
                    return await self._pass(owner)
                except HeldError:
                    break
        return 0.25

    async def _pass(self, owner: GameServerSet) -> float | None:
        outcome = Outcome()
        if (memory := self._memories.get(owner.key)) is None or memory.history.uid != owner.metadata.uid:
            history = History(self._service.kube, owner.metadata.uid, self._servers.sidecars)
            memory = self._memories[owner.key] = _Memory(history)
        fleet, rollout = await self._load(owner, memory.history), Rollout({})
        servers = self._view.servers(fleet)
        fleet = replace(fleet, stall=fleet.stall or awaited_handover(servers.values()))
        if fleet.pause:
            memory.surplus_since = None  # so that resuming waits out the whole delay
        if not owner.metadata.deletion_timestamp:
            await self._keep_companions(fleet, outcome)
        if not fleet.stall:
            fleet = await self._scale(fleet, servers, memory, outcome)
            servers = self._view.servers(fleet) if outcome.changed else servers
            rollout = _roll(fleet, (each for each in servers.values() if each.managed))
            fleet = replace(fleet, orders=rollout.orders, overflow=fleet.overflow | rollout.overflow)
        if owner.metadata.deletion_timestamp:
            self._servers.withdraw(owner.key)
        else:
            self._servers.hand_over(fleet)
        if not fleet.stall:
            await self._readmit(fleet, [each for each in servers.values() if each.managed and each.fenced], outcome)
        if fleet.update:
            await self._writer.run_apart(rollout.marks(fleet.update), outcome, self._mandate(fleet))
        await self._report(fleet, list(servers.values()), rollout, memory, outcome)
        return outcome.delay

    async def _load(self, owner: GameServerSet, history: History) -> Fleet:
        deleting = Stall("Deleting", "the set is being deleted") if owner.metadata.deletion_timestamp else None
        wanted = deleting or await history.wanted(owner)
        update = history.revisions.get(owner.status.update_revision) if isinstance(wanted, Stall) else wanted
        if update and update.name != owner.status.update_revision:
            reason = "UpdateWorkload" if owner.status.update_revision else "CreateWorkload"
            message, occasion = f"the update revision is {update.name}", owner.status.update_revision
            self._writer.announce(Event(WHOLE_SET, owner, "Normal", reason, message, occasion))
        stall, pause = wanted if isinstance(wanted, Stall) else None, self._writer.pause_on(owner.key)
        if pause and stops(pause):
            stall = Stall(pause.mode.value, pause.message)
        members, extra = scaling.recorded_members(owner) or Ids(), scaling.recorded_surge(owner)
        return Fleet(owner, dict(history.revisions), update, members, stall=stall, pause=pause, surge=extra)

    async def _keep_companions(self, fleet: Fleet, outcome: Outcome) -> None:
        """The budget also for a stalled set, whose matches go on."""
        owner, cache = fleet.owner, self._service.cache
        plans = [companions.disruption_budget(owner, self._view[BUDGET].get(companions.budget_key(owner.key)))]
        if fleet.update and not fleet.stall and cache.installed(POD_PROBE_MARKER):
            marker = self._view[POD_PROBE_MARKER].get(owner.key)
            plans.append(companions.probe_marker(owner, fleet.update, marker, delegate=self._delegates_probes()))
        for actions in plans:
            try:
                await self._writer.run(actions, outcome, self._mandate(fleet))
            except ApiError as error:  # such as a webhook of Kruise's that is down; servers do not wait for it
                self._writer.announce(Event(WHOLE_SET, owner, "Warning", "WriteRefused", error.message))
                outcome.wake(clock.now() + timedelta(seconds=10))

    async def _scale(self, fleet: Fleet, servers: dict[int, Server], memory: _Memory, outcome: Outcome) -> Fleet:
        owner, mandate, now = fleet.owner, self._mandate(fleet), clock.now()
        count_owner = self._count_owner(owner.key)
        # A new set starts with the replicas that it was given.
        rule = None if count_owner or scaling.recorded_members(owner) is None else owner.spec.autoscaling
        if rule and not fleet.pause:
            await self._writer.run_apart(buffer.retire_waiting(rule, servers.values(), now), outcome, mandate)
            servers = self._view.servers(fleet) if outcome.changed else servers
        members = scaling.members_of(fleet, servers)
        if rule:
            rule, grounds, until = demand_of(owner.spec, rule, members, now)
            if until:
                outcome.wake(until)
            census = buffer.census_of(members)
            memory.surplus_since = (memory.surplus_since or now) if buffer.buffer_of(rule).surplus(census) else None
            due = (memory.surplus_since or now) + timedelta(seconds=rule.scale_down_delay_seconds)
            if memory.surplus_since and now < due and not fleet.pause:
                outcome.wake(due)
            replicas = buffer.autoscale(rule, census, surplus_has_lasted=now >= due and not fleet.pause)
        else:
            replicas = owner.spec.replicas if count_owner else scaling.after_kills(owner.spec.replicas, members)
        namespace = self._service.cache[NAMESPACE].get(Key("", owner.key.namespace))
        result, limits = restraints.scale_within(
            fleet, servers, replicas, namespace, by_rule=rule is not None, count_owner=count_owner
        )
        if fleet.max_surge or fleet.surge.size:
            staying = [each for each in members if each.id in result.managed] + surge.standing(fleet, servers)
            room = ceiling_of(namespace, "replicas", fleet.managed.size).most - result.managed.size
            result = surge.with_surge(fleet, servers, result, _roll(fleet, staying), room)
        result, reverts = restraints.without_reverted(owner, result, self._reverts, now)
        memory.restraints = list({each.type: each for each in (*limits, *reverts)}.values())
        if reverts:
            outcome.wake(now + timedelta(seconds=self._reverts.period))
        if result.managed - result.surge == fleet.managed - fleet.surge and result.surge != fleet.surge:
            reason = f"{result.surge.size} extra servers stand in during the update"
            why = verdicts.on_scale(fleet, result.managed.size, "Surge", reason, {})
        elif limits:
            why = verdicts.on_scale(fleet, result.managed.size, limits[0].reason, limits[0].message, {})
        elif rule:
            reason = "; ".join([*grounds, buffer.reason_for(rule, census)])
            why = verdicts.on_scale(fleet, result.managed.size, "Buffer", reason, asdict(census))
        else:
            why = verdicts.on_given_count(fleet, result.managed.size, replicas, count_owner)
        await self._writer.run_apart(scaling.fences(servers, result), outcome, mandate)
        await self._writer.run(scaling.record(fleet, result, why), outcome, mandate)
        restraints.note_writes(owner, result, self._reverts, clock.now())
        written = self._view[WHOLE_SET].get(owner.key) or owner
        retired = result.reserved | result.implicit
        return replace(
            fleet, owner=written, managed=result.managed, surge=result.surge, retired=retired, overflow=result.overflow
        )

    async def _readmit(self, fleet: Fleet, returned: list[Server], outcome: Outcome) -> None:
        """After the hand-over, from which on no new deletion of their pods is planned."""
        await self._writer.run_apart(scaling.reprieves(fleet, returned), outcome, self._mandate(fleet))
        reprieved = (self._view.server(fleet, each.id) for each in returned)
        await self._writer.run_apart(scaling.unfences(reprieved), outcome, self._mandate(fleet))

    async def _report(
        self, fleet: Fleet, servers: list[Server], rollout: Rollout, memory: _Memory, outcome: Outcome
    ) -> None:
        owner, now = fleet.owner, clock.now()
        notes = [*self._notes(owner), *memory.restraints]
        new = status.status_of(fleet, servers, rollout, self._servers.refusal(owner.key), notes, now)
        self._service.journal.stance(verdicts.on_status(owner, new.conditions))
        if fleet.rolling.min_ready_seconds:
            for since in filter(None, (each.available_from for each in servers if not each.available(now))):
                outcome.wake(since)
        wait = memory.reported_at + _STATUS_SECONDS - time.monotonic()
        if new != owner.status and wait > 0 and new.observed_generation == owner.status.observed_generation:
            outcome.wake(now + timedelta(seconds=wait))
        elif new != owner.status:
            await self._writer.run([WriteStatus(WHOLE_SET, owner, new)], outcome, self._mandate(fleet))
            memory.reported_at = time.monotonic()
        pods = (each.named_pod for each in servers if each.named_pod)
        in_use = {pod.metadata.labels.get(keys.REVISION, "") for pod in pods}
        in_use |= {new.current_revision, new.update_revision, owner.status.current_revision}
        if not stops(fleet.pause):
            await memory.history.prune(in_use)

    def _notes(self, owner: GameServerSet) -> list[Condition]:
        notes = [status.autoscaling_note(self._count_owner(owner.key))] if owner.spec.autoscaling else []
        if owner.spec.service_qualities and self._delegates_probes():
            served = self._service.cache.installed(POD_PROBE_MARKER)
            notes.append(status.probes_note(self._view[POD_PROBE_MARKER].get(owner.key), served=served))
        return notes

    def _count_owner(self, key: Key) -> str:
        """The autoscaler that names this set as its target. KEDA works through an HPA."""
        for kind, scalers in self._scalers_of.items():
            for scaler in scalers[key]:
                if scaler.spec.scale_target_ref.kind == WHOLE_SET.name:
                    return f"the {kind.name} {scaler.key.name}"
        return ""

    def _mandate(self, fleet: Fleet) -> Mandate:
        return Mandate(fleet, partial(self._sets.may_write, fleet.owner.key))

    def _keys(self) -> set[Key]:
        """With those that were deleted while the cache was in doubt, so that they are forgotten."""
        return {*self._view[GAME_SERVER_SET].keys(), *self._memories}

    def _on_set(self, summary: Object) -> None:
        fleet = self._servers.fleets.get(summary.key)
        if fleet and fleet.owner.metadata.generation >= summary.metadata.generation:
            self._soon(summary.key)
        else:
            self._sets.add(summary.key)

    def _on_namespace(self, namespace: Object) -> None:
        for summary in self._view[GAME_SERVER_SET].in_namespace[namespace.key.name]:
            self._soon(summary.key)

    def _on_scaler(self, scaler: Any) -> None:
        if (key := Key(scaler.key.namespace, scaler.spec.scale_target_ref.name)) in self._servers.fleets:
            self._soon(key)

    async def _follow_probe_mode(self) -> None:
        """Installing or removing Kruise changes who runs the probes, and no object of a set tells of it."""
        while True:
            before = self._delegates_probes()
            await asyncio.sleep(1)
            if self._delegates_probes() != before:
                self._servers.look_again()
                for key in list(self._servers.fleets):
                    self._soon(key)

    def _on_dependant(self, item: Object) -> None:
        for key in (owner_by_name(item.key), item.key):
            if key in self._servers.fleets:
                self._soon(key)

    def _on_budget(self, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
        """At once, since matches can be evicted until it is put right. Its status is no news."""
        if old and new and (old.spec, old.metadata.controller) == (new.spec, new.metadata.controller):
            return
        if budget := old or new:
            key = Key(budget.key.namespace, budget.key.name.removesuffix("-protected"))
            if key in self._memories:
                self._sets.add(key)

    def _soon(self, key: Key) -> None:
        """A pass reads every server, so a larger set gathers more changes for each."""
        fleet = self._servers.fleets.get(key)
        self._sets.add(key, after=min(0.02 + (fleet.spec.replicas if fleet else 0) / 1000, 5))

    def _forget_lost(self) -> None:
        for key in list(self._memories):
            if not self._service.leases.holds(partition_of(key)):
                self._forget(key)

    def _forget(self, key: Key) -> None:
        self._memories.pop(key, None)
        self._view[WHOLE_SET].put(key, None)
        self._servers.withdraw(key)


def _roll(fleet: Fleet, members: Iterable[Server]) -> Rollout:
    if (update := fleet.update) is None:
        return Rollout({})
    servers, floor = sorted(members, key=lambda each: each.id), 0
    if rule := fleet.spec.autoscaling:
        # A set at its maxReplicas may have fewer than the rule asks for, and then keeps those.
        ordinary = [each for each in servers if not each.is_extra]
        census, demand = buffer.census_of(ordinary), demand_of(fleet.spec, rule, ordinary, clock.now())
        floor = min(buffer.buffer_of(demand.rule).minimum(census), census.idle)
    current = fleet.revisions.get(fleet.owner.status.current_revision, update)
    return roll(fleet, servers, current, update, clock.now(), floor)
