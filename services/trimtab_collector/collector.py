"""Once a period, measures the pods of one turn's nodes and publishes each node's signals."""

import asyncio
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context

from trimtab.bus.connection import TooLargeError
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.signals import SIGNALS, NodeSignals, Signal
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import has_collector, tracer
from trimtab.runtime.turns import TURNS, held_in, lease_for, until_turn
from trimtab_collector.sampling import Sampler


class Collector:
    def __init__(self, service: Service, matcher: PodMatcher, sampler: Sampler, period: float) -> None:
        self._service, self._matcher, self._sampler, self._period = service, matcher, sampler, period
        self._starting = asyncio.Lock()
        self._exports_spans = has_collector(service.settings.otlp_endpoint)
        service.controller(
            "collect", self.reconcile, keys=lambda: TURNS, partition=lambda turn: lease_for(turn, service.leases)
        )
        service.background(self._forget_idle)

    async def reconcile(self, turn: int) -> float:
        """A turn's nodes are published together, so that the recommender can decide them in one call."""
        by_node = self._matcher.managed_in(held_in(turn, self._service.leases))
        measured = await asyncio.gather(*(self._measure(node, pods) for node, pods in by_node.items()))
        await all_of(self._publish(node, *each) for node, each in zip(by_node, measured, strict=True))
        return until_turn(turn / len(TURNS), self._period)

    async def _measure(self, node: str, pods: Sequence[ManagedPod]) -> tuple[trace.Span, list[Signal]]:
        # One node in each pass of the loop. Short of CPU, the period then stretches and the leases are still renewed.
        async with self._starting:
            await asyncio.sleep(0)
        with tracer.start_as_current_span("sample", Context(), attributes={"k8s.node.name": node}) as span:
            signals = await asyncio.gather(*map(self._signal_of, pods))
            for managed, signal in zip(pods, signals, strict=True):
                if self._exports_spans and (sample := signal.sample):
                    figures = {"response_time": sample.response_time, "throughput": sample.throughput}
                    span.add_event("sample", {"pod": str(managed.key), **figures})
            return span, signals

    async def _signal_of(self, managed: ManagedPod) -> Signal:
        """Whatever one pod's source does or says, the other pods are measured."""
        try:
            return await self._sampler.measure(managed)
        except Exception as error:
            return Signal(*managed.id, managed.policy.source, problem=self._sampler.blame(managed, error))

    async def _publish(self, node: str, span: trace.Span, signals: Sequence[Signal]) -> None:
        if not self._service.leases.holds(partition_of(node)):  # it was handed over while it was measured
            return
        with trace.use_span(span):
            try:
                await self._service.bus.publish(SIGNALS, (node,), NodeSignals(node, clock.now(), tuple(signals)))
            except TooLargeError as error:
                self._service.problems.skipped("signals", node, str(error))

    async def _forget_idle(self) -> None:
        while True:
            await asyncio.sleep(self._period)
            self._sampler.forget_idle()
