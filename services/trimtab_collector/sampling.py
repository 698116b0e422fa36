"""Fetches each pod's sample and usage. A source that serves many pods is asked once per SLA and period."""

from collections.abc import Coroutine
from typing import Any

import aiohttp

from trimtab.api import duration
from trimtab.api.kinds import POD
from trimtab.api.pod_address import BadTargetError
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.agents import ContainerReading
from trimtab.messages.samples import Sample, Usage
from trimtab.messages.signals import Signal
from trimtab.metrics import kubernetes, measurements
from trimtab.metrics.config import MetricsConfig
from trimtab.metrics.endpoints import EndpointScraper
from trimtab.metrics.plausibility import plausible_kernel_usage, plausible_sample, plausible_usage
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.shared_calls import SharedCall, SharedCalls, fresh
from trimtab.metrics.source import Answer, MalformedError, Scope, SourceError
from trimtab.metrics.sources import SOURCES
from trimtab.metrics.sources.protocol import Clients
from trimtab.runtime import clock
from trimtab.runtime.service import Service

_USAGE_MAX_AGE = 120.0
_FAULT_PERIODS = 3  # for which a pod is named after its last bad figure


class Sampler:
    def __init__(
        self,
        service: Service,
        matcher: PodMatcher,
        config: MetricsConfig,
        session: aiohttp.ClientSession,
        period: float,
    ) -> None:
        self._kube, self._problems = service.kube, service.problems
        self._period = period
        self._faults, self._fault_lasts = service.faults, _FAULT_PERIODS * period
        self._matcher, self._config, self._calls = matcher, config, SharedCalls(period)
        self._sources = {name: source(Clients(service.kube, self._calls)) for name, source in SOURCES.items()}
        self._endpoints = EndpointScraper()
        self._prometheus = Prometheus(config.prometheus, session) if config.prometheus else None
        self._usage_window = config.prometheus.usage_window if config.prometheus and config.prometheus.usage else None

    async def measure(self, managed: ManagedPod, reading: ContainerReading | None) -> Signal:
        """What the node's agent has read is not asked for again."""
        usage = self.usage_in(reading, managed) if reading else None
        # The usage is on its way while the sample is fetched.
        if usage is None and self._usage_window:
            self._ask_prometheus(managed)
        elif usage is None:
            self._ask_metrics_api(managed)
        sample, problem = None, ""
        if managed.policy.has_latency:
            try:
                sample = plausible_sample(self._sample_in(reading) or await self._sample(managed))
            except MalformedError as error:
                problem = self.blame(managed, str(error))
            except (SourceError, BadTargetError) as error:
                self._problems.skipped("metrics", str(managed.pod.key), str(error))
                sample, problem = None, str(error)
        usage = usage or await self._usage(managed)
        if usage is None and not managed.policy.has_latency:
            problem = "neither Prometheus nor metrics.k8s.io has its CPU usage"
        return Signal(managed.pod.metadata.uid, managed.container.name, managed.policy.source, sample, usage, problem)

    def usage_in(self, reading: ContainerReading, managed: ManagedPod) -> Usage | None:
        if reading.problem:
            self.blame(managed, f"container {managed.container.name}: {reading.problem}")
        try:
            return plausible_kernel_usage(reading.usage) if reading.usage else None
        except MalformedError as error:
            self.blame(managed, str(error))
            return None

    def blame(self, managed: ManagedPod, cause: str | Exception) -> str:
        """Returns the cause as it is told."""
        return self._faults.note("measure", POD, managed.pod.metadata, cause, self._fault_lasts).cause

    def forget_idle(self) -> None:
        self._calls.forget_idle()
        self._endpoints.forget_idle()
        for source in self._sources.values():
            source.forget_idle()

    def _sample_in(self, reading: ContainerReading | None) -> Sample | None:
        sample = reading.sample if reading else None
        return sample if sample and abs((clock.now() - sample.time).total_seconds()) <= self._period else None

    async def _sample(self, managed: ManagedPod) -> Sample:
        policy = managed.policy
        if policy.scrape and managed.endpoint:
            return await self._endpoints.sample(managed.endpoint, self._calls.patience)
        if source := self._sources.get(policy.source):
            return await source.sample(managed.pod, policy.port)
        answer, _ = await self._ask_prometheus(managed).answer()
        return fresh(answer, managed.pod, duration.seconds(self._config.queries[policy.source].max_age))

    async def _usage(self, managed: ManagedPod) -> Usage | None:
        namespace, name = managed.key
        try:
            if self._usage_window:
                _, answer = await self._ask_prometheus(managed).answer()
                if name in answer.found or name in answer.malformed:
                    return plausible_usage(fresh(answer, managed.pod, _USAGE_MAX_AGE))
        except MalformedError as error:
            self.blame(managed, str(error))
        except SourceError as error:
            self._problems.skipped("usage", "Prometheus", str(error))
        try:
            answer = await self._ask_metrics_api(managed).answer()
            if name in answer.found or name in answer.problems:
                return plausible_usage(fresh(answer, managed.pod, _USAGE_MAX_AGE))
        except MalformedError as error:
            self.blame(managed, str(error))
        except SourceError as error:
            self._problems.skipped("usage", f"metrics.k8s.io in {namespace}", str(error))
        return None

    def _ask_metrics_api(self, managed: ManagedPod) -> SharedCall[Answer[Usage]]:
        scope = managed.key.namespace, managed.container.name

        def ask() -> Coroutine[Any, Any, Answer[Usage]]:
            known = self._calls.previous(scope)
            return kubernetes.resource_usage(self._kube, *scope, known.found if isinstance(known, Answer) else {})

        return self._calls.once(scope, ask)

    def _ask_prometheus(self, managed: ManagedPod) -> SharedCall[tuple[Answer[Sample], Answer[Usage]]]:
        policy = managed.policy
        queries, window = self._config.queries.get(policy.source), self._usage_window

        async def ask() -> tuple[Answer[Sample], Answer[Usage]]:
            assert self._prometheus
            pods = {managed.key.name, *(each.key.name for each in self._matcher.coverage(managed.sla).managed_pods)}
            scope = Scope(
                managed.key.namespace, policy.container, tuple(sorted(pods)), policy.target, policy.percentile
            )
            return await measurements.measure(self._prometheus, scope, queries, window)

        return self._calls.once((managed.sla.metadata.uid, policy), ask)
