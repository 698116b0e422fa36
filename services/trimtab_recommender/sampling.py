"""Fetches each pod's sample and usage. A source that serves many pods is asked once per SLA and period."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import aiohttp

from trimtab.api import duration
from trimtab.api.pod_address import BadTargetError
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics import kubernetes, promql
from trimtab.metrics.config import CUSTOM_METRICS, SIDECAR, MetricsConfig
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.sidecar import Scraper
from trimtab.metrics.source import Answer, M, Scope, SourceError
from trimtab.runtime import clock
from trimtab.runtime.service import Service

_CUSTOM_METRICS_MAX_AGE = 90.0
_USAGE_MAX_AGE = 120.0
_CLOCK_SKEW = 30.0
_SLOWEST_SOURCE = 20.0

A = TypeVar("A")


@dataclass
class _Shared(Generic[A]):
    """One call for all who ask in a period. While it is late, its previous answer stands."""

    task: asyncio.Task[A | SourceError]
    started: float
    patience: float
    previous: A | SourceError

    async def answer(self) -> A:
        if not self.task.done():
            await asyncio.wait([self.task], timeout=max(self.started + self.patience - time.monotonic(), 0))
        answer = self.task.result() if self.task.done() else self.previous
        if isinstance(answer, SourceError):
            raise SourceError(str(answer))
        return answer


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
        self._matcher, self._config, self._scraper = matcher, config, Scraper()
        self._prometheus = Prometheus(config.prometheus, session) if config.prometheus else None
        self._usage_window = config.prometheus.usage_window if config.prometheus and config.prometheus.usage else None
        self._period, self._patience = period, period * 0.4
        self._shared: dict[Hashable, _Shared[Any]] = {}

    async def measure(self, managed: ManagedPod) -> tuple[Sample | None, Usage | None, str]:
        """The pod's sample, its usage, and why what it needs is missing."""
        (self._ask_prometheus if self._usage_window else self._ask_metrics_api)(managed)  # under way meanwhile
        if not managed.policy.has_latency:
            usage = await self._usage(managed)
            return None, usage, "" if usage else "neither Prometheus nor metrics.k8s.io has its CPU usage"
        try:
            sample, problem = await self._sample(managed), ""
        except (SourceError, BadTargetError) as error:
            self._problems.skipped("metrics", str(managed.pod.key), str(error))
            sample, problem = None, str(error)
        return sample, await self._usage(managed), problem

    def forget_idle(self) -> None:
        cutoff = time.monotonic() - _SLOWEST_SOURCE - 3 * self._period
        self._shared = {key: shared for key, shared in self._shared.items() if shared.started > cutoff}
        self._scraper.close_unused()

    async def _usage(self, managed: ManagedPod) -> Usage | None:
        namespace, name = managed.key
        try:
            if self._usage_window:
                _, answer = await self._ask_prometheus(managed).answer()
                if name in answer.found:
                    return _fresh(answer, managed, _USAGE_MAX_AGE)
        except SourceError as error:
            self._problems.skipped("usage", "Prometheus", str(error))
        try:
            answer = await self._ask_metrics_api(managed).answer()
            if name in answer.found or name in answer.problems:
                return _fresh(answer, managed, _USAGE_MAX_AGE)
        except SourceError as error:
            self._problems.skipped("usage", f"metrics.k8s.io in {namespace}", str(error))
        return None

    async def _sample(self, managed: ManagedPod) -> Sample:
        namespace, policy = managed.key.namespace, managed.policy
        if policy.source == SIDECAR:
            return await self._scraper.scrape(managed.address, policy.port, self._patience)
        if policy.source == CUSTOM_METRICS:
            answer = await self._once(namespace, lambda: kubernetes.custom_samples(self._kube, namespace)).answer()
            return _fresh(answer, managed, _CUSTOM_METRICS_MAX_AGE)
        answer, _ = await self._ask_prometheus(managed).answer()
        return _fresh(answer, managed, duration.seconds(self._config.queries[policy.source].max_age))

    def _ask_metrics_api(self, managed: ManagedPod) -> _Shared[Answer[Usage]]:
        scope = managed.key.namespace, managed.container.name

        def ask() -> Coroutine[Any, Any, Answer[Usage]]:
            known = self._shared[scope].previous
            return kubernetes.resource_usage(self._kube, *scope, known.found if isinstance(known, Answer) else {})

        return self._once(scope, ask)

    def _ask_prometheus(self, managed: ManagedPod) -> _Shared[tuple[Answer[Sample], Answer[Usage]]]:
        queries, window = self._config.queries.get(managed.policy.source), self._usage_window

        async def ask() -> tuple[Answer[Sample], Answer[Usage]]:
            assert self._prometheus
            pods = {
                managed.pod.key.name,
                *(each.pod.key.name for each in self._matcher.coverage(managed.sla).managed_pods),
            }
            scope = Scope(
                managed.pod.key.namespace,
                managed.container.name,
                tuple(sorted(pods)),
                managed.policy.target,
                managed.policy.percentile,
            )
            result = await self._prometheus.query(promql.query_for(scope, queries, window), scope.namespace)
            return (
                promql.samples_in(result, scope, queries) if queries else Answer(),
                promql.usage_in(result, scope, window) if window else Answer(),
            )

        return self._once((managed.sla.metadata.uid, managed.policy), ask)

    def _once(self, key: Hashable, ask: Callable[[], Coroutine[Any, Any, A]]) -> _Shared[A]:
        now, shared = time.monotonic(), self._shared.get(key)
        if shared is None or (shared.task.done() and now - shared.started > 0.9 * self._period):
            previous = shared.task.result() if shared else SourceError("the source has not answered yet")
            self._shared[key] = shared = _Shared(asyncio.create_task(_outcome(ask)), now, self._patience, previous)
        return shared


async def _outcome(ask: Callable[[], Coroutine[Any, Any, A]]) -> A | SourceError:
    try:
        async with asyncio.timeout(_SLOWEST_SOURCE):
            return await ask()
    except TimeoutError:
        return SourceError(f"the source did not answer within {_SLOWEST_SOURCE:.0f} s")
    except Exception as error:  # whatever one source does, the pods of the others go on
        return SourceError(str(error) or repr(error))


def _fresh(answer: Answer[M], managed: ManagedPod, max_age: float) -> M:
    name, born = managed.key.name, managed.pod.metadata.creation_timestamp
    if (found := answer.found.get(name)) is None or (born and found.time < born):
        raise SourceError(answer.problems.get(name, "the source has nothing on the pod"))
    age = (clock.now() - found.time).total_seconds()
    if not -_CLOCK_SKEW <= age <= max_age:
        raise SourceError(f"its newest figures are {f'over {max_age:.0f} s old' if age > 0 else 'from the future'}")
    return found
