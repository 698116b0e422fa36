"""Once a period, samples the pods of one partition's nodes and publishes their proposals.

The laws work on columns, so a whole partition is decided in one call. Each node still has a message and a trace
of its own.
"""

import asyncio
import random
import time
from collections.abc import Sequence
from itertools import islice

from opentelemetry import trace
from opentelemetry.context import Context
from prometheus_client import Gauge

from trimtab.api.kinds import LIMIT_RANGE, NAMESPACE, POD, RESOURCE_QUOTA, SLA
from trimtab.api.meta import Key
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.bus.connection import TooLargeError
from trimtab.capacity.cohort import is_crowded
from trimtab.capacity.size_story import outcome_of, verdict_on, verdict_on_rollback
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import WANT
from trimtab.messages.nodescales import PROPOSED, Binding, Entry, NodeScales
from trimtab.runtime import clock
from trimtab.runtime.jobs import all_of
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.partitions import PARTITIONS, partition_of
from trimtab.runtime.rollbacks import ROLLBACKS
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import has_collector, tracer
from trimtab_recommender.caps import Rules
from trimtab_recommender.cohorts import Cohorts
from trimtab_recommender.headroom import Headroom
from trimtab_recommender.plan import MeasuredPod, StateKey, Workloads, propose
from trimtab_recommender.proposal_state import ProposalState
from trimtab_recommender.role import CONTROL_KINDS
from trimtab_recommender.sampling import Sampler
from trimtab_recommender.turns import until_turn

_MANAGED = Gauge("trimtab_managed_pods", "Pods that this replica proposes sizes for.")
_HEADROOM = Gauge("trimtab_recommender_headroom", "The share of optional work that this replica has the CPU for.")
_JITTER = 0.1


class Proposer:
    def __init__(
        self, service: Service, matcher: PodMatcher, sampler: Sampler, grants: NodeScalesCache, period: float
    ) -> None:
        self._service, self._matcher, self._sampler, self._period = service, matcher, sampler, period
        self._states: dict[str, dict[StateKey, ProposalState]] = {}
        self._grants, self._cohorts = grants, Cohorts(service.cache, matcher, period)
        self._workloads: Workloads = {}
        self._starting, self._headroom = asyncio.Lock(), Headroom(period)
        self._exports_spans = has_collector(service.settings.otlp_endpoint)
        self._published: dict[str, set[str]] = {}
        service.controller("propose", self.reconcile, keys=lambda: PARTITIONS, needs=CONTROL_KINDS, partition=str)
        service.leases.on_change(self._forget_lost_partitions)
        ROLLBACKS.labels("size")  # from zero, so that the first one is an increase
        _MANAGED.set_function(self.managed)
        _HEADROOM.set_function(lambda: self._headroom.share(time.monotonic()))

    def managed(self) -> int:
        return sum(map(len, self._states.values()))

    def has_time(self) -> bool:
        """For one piece of optional work. It is drawn by lot, so that no pod or SLA is always the one to wait."""
        return random.random() < self._headroom.share(time.monotonic())

    async def reconcile(self, partition: str) -> float:
        started = time.monotonic()
        nodes = (node for node in self._matcher.nodes() if partition_of(node) == partition)
        managed_pods = {node: found for node in nodes if (found := self._matcher.managed_on(node))}
        slas = {managed.sla.metadata.uid: managed.sla for found in managed_pods.values() for managed in found}
        rules = {uid: self._rules(sla) for uid, sla in slas.items()}
        sampled = await asyncio.gather(
            *(self._sample(node, found, rules, started) for node, found in managed_pods.items())
        )
        observations = [seen for _, node_observations in sampled for seen in node_observations]
        entries, self._states[partition] = propose(
            observations, self._states.get(partition, {}), clock.now(), self._period, self._workloads
        )

        for entry, state in zip(entries, self._states[partition].values(), strict=True):
            if state.has_new_harm:
                self._tell_of_rollback(entry)

        rest = iter(entries)
        batches = [
            (node, context, tuple(islice(rest, len(seen))))
            for node, (context, seen) in zip(managed_pods, sampled, strict=True)
        ]
        batches += [(node, Context(), ()) for node in self._published.get(partition, set()) - managed_pods.keys()]
        await all_of(self._publish(*batch) for batch in batches)
        self._published[partition] = set(managed_pods)
        if partition == min(self._states):
            self._cohorts.forget_idle()
            self._sampler.forget_idle()
            living = {sla.metadata.uid for sla in self._service.cache[SLA]}
            self._workloads = {key: state for key, state in self._workloads.items() if key[0] in living}
        return until_turn(PARTITIONS.index(partition) / len(PARTITIONS), self._period)

    async def _sample(
        self, node: str, managed_pods: Sequence[ManagedPod], rules: dict[str, Rules], started: float
    ) -> tuple[Context, list[MeasuredPod]]:
        # One node in each turn of the loop. Short of CPU, the period then stretches and the leases are still renewed.
        async with self._starting:
            await asyncio.sleep(0)
        self._headroom.note(now := time.monotonic(), now - started, len(self._states))
        with tracer.start_as_current_span("sample", Context(), attributes={"k8s.node.name": node}) as span:
            grants = self._grants.get(node)
            crowded = {
                entry.uid
                for entry in (grants.entries if grants else ())
                if is_crowded(entry.applied.cpu.request, entry.room, entry.most)
            }
            observations = await asyncio.gather(
                *(self._observe(managed, rules[managed.sla.metadata.uid], crowded) for managed in managed_pods)
            )
            for seen in observations if self._exports_spans else ():
                if seen.sample:
                    figures = {"response_time": seen.sample.response_time, "throughput": seen.sample.throughput}
                    span.add_event("sample", {"pod": str(seen.managed.pod.key), **figures})
            return trace.set_span_in_context(span), observations

    async def _observe(self, managed: ManagedPod, rules: Rules, crowded: set[str]) -> MeasuredPod:
        sample, usage, problem = await self._sampler.measure(managed)
        cohort, short_of_room = self._cohorts.of(managed), managed.pod.metadata.uid in crowded
        return MeasuredPod(managed, rules, sample, usage, problem, cohort, short_of_room, hurried=not self.has_time())

    def _rules(self, sla: ServiceLevelAgreement) -> Rules:
        cache, namespace = self._service.cache, sla.metadata.namespace
        quotas = cache[RESOURCE_QUOTA].in_namespace[namespace]
        managed_pods = self._matcher.coverage(sla).managed_pods if quotas else []
        siblings = [managed.requested.cpu.request for managed in managed_pods]
        return Rules(
            cache[LIMIT_RANGE].in_namespace[namespace], quotas, siblings, cache[NAMESPACE].get(Key("", namespace))
        )

    async def _publish(self, node: str, context: Context, entries: tuple[Entry, ...]) -> None:
        with tracer.start_as_current_span("propose", context, attributes={"k8s.node.name": node}):
            try:
                await self._service.bus.publish(PROPOSED, (node,), NodeScales(node, clock.now(), self._period, entries))
            except TooLargeError as error:
                self._service.problems.skipped("proposal", node, str(error))
            self._explain(node, entries)

    def _explain(self, node: str, entries: Sequence[Entry]) -> None:
        """Contention speaks for a pod that is short, until it no longer is."""
        grants = self._grants.get(node)
        short = {entry.uid for entry in grants.entries if entry.shortfall} if grants else ()
        journal = self._service.journal
        for entry in entries:
            about = Reference(POD.name, entry.namespace, entry.pod)
            waits = entry.binding == Binding.RESIZING and entry.capped == entry.requested
            # Only a size that is applied has a dead band to keep it still.
            tolerance = _JITTER * (entry.preview or entry.capped != entry.applied)
            if entry.uid in short:
                journal.lapse(about, WANT)
            elif waits or journal.has_said(about, WANT, entry.binding, outcome_of(entry), tolerance):
                continue
            elif pod := self._service.cache[POD].get(entry.key):
                journal.stance(verdict_on(pod, entry, WANT), tolerance=tolerance)

    def _tell_of_rollback(self, entry: Entry) -> None:
        ROLLBACKS.labels("size").inc()
        if entry.rollback and (pod := self._service.cache[POD].get(entry.key)):
            self._service.journal.action(verdict_on_rollback(pod, entry, entry.rollback))

    def _forget_lost_partitions(self) -> None:
        holds = self._service.leases.holds
        self._states = {partition: states for partition, states in self._states.items() if holds(partition)}
        self._published = {partition: nodes for partition, nodes in self._published.items() if holds(partition)}
