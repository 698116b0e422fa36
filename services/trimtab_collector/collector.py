"""Once a period, measures the pods of one turn's nodes and publishes each node's signals.

Where a node has an agent, the collector tells it which containers to read, and joins its readings to them by ID. So a
node's signals have one publisher, whichever source each figure is from. A stall is passed on at once.
"""

import asyncio
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context

from trimtab.api.pod_address import BadTargetError
from trimtab.bus.connection import TooLargeError
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.agents import (
    ASSIGNMENTS,
    MOST_CONTAINERS,
    READINGS,
    AssignedContainer,
    Assignment,
    ContainerReading,
    NodeReadings,
)
from trimtab.messages.notices import AgentCoverage
from trimtab.messages.signals import SIGNALS, NodeSignals, Signal
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import has_collector, tracer
from trimtab.runtime.turns import TURNS, held_in, lease_for, turn_of, until_turn
from trimtab_collector.node_state import NodeState
from trimtab_collector.readings_cache import ReadingsCache
from trimtab_collector.sampling import Sampler

_LEAD_SECONDS = 0.5  # by which an agent reports before its node's turn


class Collector:
    def __init__(self, service: Service, matcher: PodMatcher, sampler: Sampler, period: float) -> None:
        self._service, self._matcher, self._sampler, self._period = service, matcher, sampler, period
        self._starting = asyncio.Lock()
        self._exports_spans = has_collector(service.settings.otlp_endpoint)
        service.controller(
            "collect", self.reconcile, keys=lambda: TURNS, partition=lambda turn: lease_for(turn, service.leases)
        )
        self._nodes: dict[int, dict[str, NodeState]] = {}  # by turn and name
        self._readings = ReadingsCache(period, self._on_stall)
        self._stalls: dict[str, NodeReadings] = {}  # yet to be passed on, by node
        self._urgent = service.controller("stalls", self._pass_on_stalls, keys=lambda: list(self._stalls))
        service.receive_own_nodes(READINGS, self._readings)
        service.agent_coverage = self._agent_coverage
        service.background(self._forget_idle)

    async def reconcile(self, turn: int) -> float:
        """A turn's nodes are published together, so that the recommender can decide them in one call."""
        by_node = self._matcher.managed_in(held_in(turn, self._service.leases))
        known = self._nodes.get(turn, {})
        self._nodes[turn] = {node: known.get(node) or NodeState() for node in by_node}
        await all_of(self._assign(node, pods) for node, pods in by_node.items() if self._readings.has_agent(node))
        measured = await asyncio.gather(*(self._measure(node, pods) for node, pods in by_node.items()))
        await all_of(self._publish(node, *each) for node, each in zip(by_node, measured, strict=True))
        return until_turn(turn / len(TURNS), self._period)

    async def _assign(self, node: str, pods: Sequence[ManagedPod]) -> None:
        due = (turn_of(node) / len(TURNS) * self._period - min(_LEAD_SECONDS, self._period / 4)) % self._period
        containers = [_assigned(each) for each in pods if each.runtime_id]
        try:
            assignment = Assignment(self._period, due, tuple(containers[:MOST_CONTAINERS]))
            await self._service.bus.send(ASSIGNMENTS, (node,), assignment)
        except TooLargeError as error:
            self._service.problems.skipped("assignment", node, str(error))

    async def _measure(self, node: str, pods: Sequence[ManagedPod]) -> tuple[trace.Span, list[Signal]]:
        # One node in each pass of the loop. Short of CPU, the period then stretches and the leases are still renewed.
        async with self._starting:
            await asyncio.sleep(0)
        with tracer.start_as_current_span("sample", Context(), attributes={"k8s.node.name": node}) as span:
            readings = self._readings.on(node)
            signals = await asyncio.gather(*(self._signal_of(each, readings.get(each.runtime_id)) for each in pods))
            for managed, signal in zip(pods, signals, strict=True):
                if self._exports_spans and (sample := signal.sample):
                    figures = {"response_time": sample.response_time, "throughput": sample.throughput}
                    span.add_event("sample", {"pod": str(managed.key), **figures})
            by_id = [(managed.runtime_id, signal) for managed, signal in zip(pods, signals, strict=True)]
            return span, self._nodes[turn_of(node)][node].measured(by_id, clock.now(), self._period)

    async def _signal_of(self, managed: ManagedPod, reading: ContainerReading | None) -> Signal:
        """Whatever one pod's source does or says, the other pods are measured."""
        try:
            return await self._sampler.measure(managed, reading)
        except Exception as error:
            return Signal(*managed.id, managed.policy.source, problem=self._sampler.blame(managed, error))

    def _on_stall(self, readings: NodeReadings) -> None:
        self._stalls[readings.node] = readings
        self._urgent.add(readings.node)

    async def _pass_on_stalls(self, node: str) -> None:
        stall = self._stalls.pop(node, None)
        if stall is None or not self._readings.is_fresh(stall):  # it may have waited for a lease or for the cache
            return
        readings, seconds = {each.id: each for each in stall.containers}, {}
        for managed in self._matcher.managed_on(node):
            reading = readings.get(managed.runtime_id)
            if reading and (usage := self._sampler.usage_in(reading, managed)):
                seconds[reading.id] = usage
        state = self._nodes.get(turn_of(node), {}).get(node)
        if state and (signals := state.stalled(seconds)):
            with tracer.start_as_current_span("sample", Context(), attributes={"k8s.node.name": node}) as span:
                await self._publish(node, span, signals, urgent=True)

    def _agent_coverage(self) -> AgentCoverage | None:
        held = self._service.leases.held
        nodes = [node for some in self._nodes.values() for node in some if partition_of(node) in held]
        return self._readings.coverage(nodes) if nodes else None

    async def _publish(self, node: str, span: trace.Span, signals: Sequence[Signal], *, urgent: bool = False) -> None:
        if not self._service.leases.holds(partition_of(node)):  # it was handed over while it was measured
            return
        with trace.use_span(span):
            try:
                message = NodeSignals(node, clock.now(), tuple(signals), urgent)
                await self._service.bus.publish(SIGNALS, (node,), message)
            except TooLargeError as error:
                self._service.problems.skipped("signals", node, str(error))

    async def _forget_idle(self) -> None:
        while True:
            await asyncio.sleep(self._period)
            self._sampler.forget_idle()
            self._readings.forget_gone()


def _assigned(managed: ManagedPod) -> AssignedContainer:
    try:
        endpoint = managed.endpoint
    except BadTargetError:  # the sampler names it
        endpoint = None
    return AssignedContainer(managed.runtime_id, f"{managed.key}/{managed.container.name}", endpoint)
