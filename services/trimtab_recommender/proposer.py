"""Turns each node's signals into its proposals, as soon as they arrive.

The laws work on columns, so the nodes of a turn, whose signals come together, are decided in one call. Each node
still has a message and a trace of its own. A node with no signals is decided all the same, since a pod that fails needs
its template back whether or not it is measured.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from opentelemetry.context import Context
from prometheus_client import Gauge

from trimtab.api.kinds import POD, PROBE_FAILURE
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.pod_health import is_down, restarted_at
from trimtab.api.probe_failure import ProbeFailure
from trimtab.bus.connection import TooLargeError
from trimtab.capacity.cohort import is_crowded
from trimtab.errors import UnavailableError
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.nodescales import GRANTED, PROPOSED, Entry, NodeScales
from trimtab.messages.refusals import REFUSALS
from trimtab.messages.rollups import ROLLUPS
from trimtab.messages.signals import SIGNALS, Signal
from trimtab.runtime import clock
from trimtab.runtime.headroom import Headroom
from trimtab.runtime.jobs import all_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import tracer
from trimtab.runtime.turns import TURNS, held_in, lease_for, turn_of
from trimtab_recommender.caps import Rules
from trimtab_recommender.cohorts import Cohorts
from trimtab_recommender.namespace_rules import NamespaceRules
from trimtab_recommender.narrator import Narrator
from trimtab_recommender.plan import MeasuredPod, StateKey, propose, state_key
from trimtab_recommender.proposal_state import ProposalState
from trimtab_recommender.refusals_cache import RefusalsCache
from trimtab_recommender.role import CONTROL_KINDS
from trimtab_recommender.signals_cache import SignalsCache
from trimtab_recommender.workloads import Workloads

_MANAGED = Gauge("trimtab_managed_pods", "Pods that this replica proposes sizes for.")
_HEADROOM = Gauge("trimtab_recommender_headroom", "The share of optional work that this replica has the CPU for.")
_GATHER_SECONDS = 0.01  # for the signals of a turn's other nodes
_OVERDUE_PERIODS = 1.5  # after which a node is decided without new signals
_NO_SIGNAL = Signal("", "", "", problem="the collector has not measured it; `trimtab status` shows the services")


@dataclass
class _Node:
    states: dict[StateKey, ProposalState] = field(default_factory=dict)
    decided_at: float = -math.inf

    @property
    def pods(self) -> int:
        return len({uid for uid, *_ in self.states})


class Proposer:
    def __init__(self, service: Service, matcher: PodMatcher, period: float) -> None:
        self._service, self._matcher, self._period = service, matcher, period
        self._signals, self._grants = SignalsCache(period, self._on_signals), service.node_scales(GRANTED)
        self._cohorts, self._workloads = Cohorts(service.cache, matcher, period), Workloads(service.cache, period)
        self._rules = NamespaceRules(service.cache, matcher)
        self._probe_failures = service.cache[PROBE_FAILURE].index(lambda failure: [failure.involved_object.uid])
        self._narrator, self._headroom = Narrator(service, self._grants), Headroom(period)
        self._refusals = RefusalsCache()
        self._nodes: dict[int, dict[str, _Node]] = {}  # by turn and name
        self._deciding = asyncio.Lock()
        self._turns = service.controller(
            "propose",
            self.reconcile,
            keys=lambda: TURNS,
            needs=CONTROL_KINDS,
            partition=lambda turn: lease_for(turn, service.leases),
        )
        service.receive_own_nodes(SIGNALS, self._signals)
        service.receive_own_nodes(REFUSALS, self._refusals)
        service.background(self._forget_idle)
        service.cache[POD].on_put(self._on_pod)
        service.cache[PROBE_FAILURE].on_change(self._on_probe_failure)
        service.leases.on_change(self._forget_lost_partitions)
        _MANAGED.set_function(lambda: sum(node.pods for some in self._nodes.values() for node in some.values()))
        _HEADROOM.set_function(lambda: self._headroom.share(time.monotonic()))

    async def reconcile(self, turn: int) -> float:
        # One call in each pass of the event loop, so that the leases are still renewed when CPU is short.
        async with self._deciding:
            await asyncio.sleep(0)
        nodes = self._nodes.setdefault(turn, {})
        managed = self._matcher.managed_in(held_in(turn, self._service.leases))
        for name in managed.keys() - nodes.keys():
            nodes[name] = _Node(decided_at=time.monotonic())  # its signals have their usual time to come
        due = {name: managed.get(name, []) for name, node in nodes.items() if self._is_due(name, node)}
        traces = {name: self._take_signals(name) for name in due}

        rules: dict[str, Rules] = {}  # by an SLA's UID
        pods = [pod for name, some in due.items() for pod in self._measured(name, some, rules)]
        previous = {key: state for name in due for key, state in nodes[name].states.items()}
        proposed, states = propose(pods, previous, clock.now(), self._period, self._on_fault)
        entries = {entry.id: entry for entry in proposed}

        for name, some in due.items():
            nodes[name] = _Node({key: states[key] for key in map(state_key, some) if key in states}, time.monotonic())
        by_node = {name: tuple(entries[each.id] for each in some if each.id in entries) for name, some in due.items()}
        await all_of(self._publish(name, traces[name], own) for name, own in by_node.items())
        for name in due.keys() - managed.keys():  # its last message has said that it has no pods
            del nodes[name]
        for pod in pods:  # after the proposals, so that no resize waits for it
            if entry := entries.get(pod.managed.id):
                await self._remember(pod, entry, states[state_key(pod.managed)])
        overdue_at = min((node.decided_at for node in nodes.values()), default=time.monotonic())
        return max(overdue_at + _OVERDUE_PERIODS * self._period - time.monotonic(), 0) + _GATHER_SECONDS

    def _on_signals(self, node: str) -> None:
        self._turns.add(turn_of(node), after=_GATHER_SECONDS)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if not (old and new):
            return
        has_failed = is_down(new) and (not is_down(old) or restarted_at(new) != restarted_at(old))
        if has_failed or self._has_outlasted_a_resize(old, new):
            self._decide_now(new)

    def _has_outlasted_a_resize(self, old: Pod, new: Pod) -> bool:
        """A stall that was told during a resize could not be answered, and its grant lapses as that resize ends."""
        name = new.spec.node_name
        node = self._nodes.get(turn_of(name), {}).get(name)
        return node is not None and any(
            state.sizing.has_stalled and old.applied_size(container) != new.applied_size(container)
            for (uid, container, *_), state in node.states.items()
            if uid == new.metadata.uid
        )

    def _on_probe_failure(self, failure: ProbeFailure) -> None:
        pod = self._service.cache[POD].get(Key(failure.key.namespace, failure.involved_object.name))
        if pod and pod.ready_since:
            self._decide_now(pod)

    def _decide_now(self, pod: Pod) -> None:
        """A pod that fails or stalls does not wait for its next signals. The last ones are not acted on twice."""
        name = pod.spec.node_name
        if (node := self._nodes.get(turn_of(name), {}).get(name)) and self._matcher.managed(pod):
            node.decided_at = -math.inf
            self._on_signals(name)

    def _is_due(self, name: str, node: _Node) -> bool:
        received = self._signals.get(name)
        is_overdue = time.monotonic() - node.decided_at >= _OVERDUE_PERIODS * self._period
        return is_overdue or (received is not None and received.is_new)

    def _take_signals(self, node: str) -> Context:
        """Returns the trace that they belong to."""
        received, now = self._signals.get(node), time.monotonic()
        if received is None or not received.is_new:
            return Context()
        received.is_new = False
        if self._nodes[turn_of(node)][node].states:  # or they may have waited for a lease, and not for the CPU
            self._headroom.note(now, now - received.at, len(self._nodes))
        return received.trace

    def _measured(self, node: str, pods: Sequence[ManagedPod], rules: dict[str, Rules]) -> list[MeasuredPod]:
        received, grants, not_loaded = self._signals.get(node), self._grants.get(node), self._workloads.not_loaded()
        signals, granted = received.signals if received else {}, grants.entries if grants else ()
        crowded = {entry.id for entry in granted if is_crowded(entry.applied.cpu.request, entry.room, entry.most)}
        refusals = self._refusals.on(node)

        def measured(managed: ManagedPod) -> MeasuredPod:
            uid = managed.pod.metadata.uid
            if managed.sla.metadata.uid not in rules:
                rules[managed.sla.metadata.uid] = self._rules.of(managed.sla)
            signal = signals.get((uid, managed.container.name, managed.policy.source), _NO_SIGNAL)
            failures = (each.last_timestamp for each in self._probe_failures[uid])
            return MeasuredPod(
                managed,
                rules[managed.sla.metadata.uid],
                signal.sample,
                signal.usage,
                signal.problem,
                self._cohorts.of(managed),
                crowded=managed.id in crowded,
                hurried=not self._headroom.has_time(time.monotonic()),
                workload=self._workloads.state_of(managed),
                not_loaded=not_loaded,
                probe_failed_at=max(filter(None, failures), default=None),
                refusals=refusals.get(managed.id, ()),
            )

        found = []
        for managed in pods:
            try:
                found.append(measured(managed))
            except Exception as error:
                self._service.faults.blame(POD, managed.pod, error)
        return found

    async def _publish(self, node: str, context: Context, entries: tuple[Entry, ...]) -> None:
        with tracer.start_as_current_span("propose", context, attributes={"k8s.node.name": node}):
            try:
                await self._service.bus.publish(PROPOSED, (node,), NodeScales(node, clock.now(), self._period, entries))
            except TooLargeError as error:
                self._service.problems.skipped("proposal", node, str(error))
            self._narrator.tell_of_wants(node, entries)

    async def _remember(self, pod: MeasuredPod, entry: Entry, state: ProposalState) -> None:
        try:
            if state.has_new_harm:
                self._narrator.tell_of_rollback(entry)
            if not pod.not_loaded and (rollup := self._workloads.rollup_due(pod.managed, state.sizing, entry)):
                key = pod.managed.workload_size_key
                await self._service.bus.publish(ROLLUPS, (partition_of(key), *key, entry.container), rollup)
        except UnavailableError:
            raise
        except Exception as error:
            self._on_fault(pod, error)

    def _on_fault(self, pod: MeasuredPod, error: Exception) -> None:
        self._service.faults.blame(POD, pod.managed.pod, error)

    async def _forget_idle(self) -> None:
        while True:
            await asyncio.sleep(self._period)
            self._cohorts.forget_idle()
            self._workloads.forget_idle()
            self._signals.forget_void()

    def _forget_lost_partitions(self) -> None:
        self._nodes = {
            turn: {name: node for name, node in nodes.items() if partition_of(name) in held}
            for turn, nodes in self._nodes.items()
            if (held := held_in(turn, self._service.leases))
        }
