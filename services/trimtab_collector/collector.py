"""Once a period, measures the pods of one partition's nodes and publishes each node's signals."""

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
from trimtab.runtime.partitions import PARTITIONS
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import has_collector, tracer
from trimtab.runtime.turns import until_turn
from trimtab_collector.sampling import Sampler


class Collector:
    def __init__(self, service: Service, matcher: PodMatcher, sampler: Sampler, period: float) -> None:
        self._service, self._matcher, self._sampler, self._period = service, matcher, sampler, period
        self._starting = asyncio.Lock()
        self._exports_spans = has_collector(service.settings.otlp_endpoint)
        service.controller("collect", self.reconcile, keys=lambda: PARTITIONS, partition=str)
        service.background(self._forget_idle)

    async def reconcile(self, partition: str) -> float:
        """A partition's nodes are published together, so that the recommender can decide them in one call."""
        by_node = self._matcher.managed_in(partition)
        measured = await asyncio.gather(*(self._measure(node, pods) for node, pods in by_node.items()))
        await all_of(self._publish(node, *each) for node, each in zip(by_node, measured, strict=True))
        return until_turn(PARTITIONS.index(partition) / len(PARTITIONS), self._period)

    async def _measure(self, node: str, pods: Sequence[ManagedPod]) -> tuple[trace.Span, list[Signal]]:
        # One node in each turn of the loop. Short of CPU, the period then stretches and the leases are still renewed.
        async with self._starting:
            await asyncio.sleep(0)
        with tracer.start_as_current_span("sample", Context(), attributes={"k8s.node.name": node}) as span:
            signals = await asyncio.gather(*map(self._sampler.measure, pods))
            for managed, signal in zip(pods, signals, strict=True):
                if self._exports_spans and (sample := signal.sample):
                    figures = {"response_time": sample.response_time, "throughput": sample.throughput}
                    span.add_event("sample", {"pod": str(managed.key), **figures})
            return span, signals

    async def _publish(self, node: str, span: trace.Span, signals: Sequence[Signal]) -> None:
        with trace.use_span(span):
            try:
                await self._service.bus.publish(SIGNALS, (node,), NodeSignals(node, clock.now(), tuple(signals)))
            except TooLargeError as error:
                self._service.problems.skipped("signals", node, str(error))

    async def _forget_idle(self) -> None:
        while True:
            await asyncio.sleep(self._period)
            self._sampler.forget_idle()
