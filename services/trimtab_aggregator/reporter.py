"""Writes what people read: each SLA's status, PodScales and events, and the label on its Services."""

import math
import time
import zlib
from collections.abc import Mapping

import msgspec

from trimtab.api.core import Service as KubeService
from trimtab.api.kinds import POD, POD_SCALE, SERVICE, SLA
from trimtab.api.meta import Key
from trimtab.api.names import LABEL_LIMIT, shorten
from trimtab.api.pause import releases
from trimtab.api.pod import ContainerId, Pod
from trimtab.api.sla import SUBJECT_TO_LABEL, PodScale, ServiceLevelAgreement, SlaStatus
from trimtab.capacity.health_story import last_rollback
from trimtab.capacity.reverts import Reverts
from trimtab.capacity.size_story import rollback_story
from trimtab.errors import InputError
from trimtab.gate import Gate
from trimtab.kube.client import ApiError, ignoring
from trimtab.matching.managed_pod import Coverage
from trimtab.matching.pod_matcher import KINDS, PodMatcher
from trimtab.messages.decisions import Reference, workload_of
from trimtab.messages.narration import status_verdict
from trimtab.messages.nodescales import Entry
from trimtab.messages.reconcile import Stub
from trimtab.runtime import clock
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.headroom import Headroom
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.service import Service
from trimtab.runtime.turns import until_turn
from trimtab.runtime.writer import NEXT, TAKEN, ApiWriter, Turn
from trimtab_aggregator import report
from trimtab_aggregator.gauges import SlaGauges
from trimtab_aggregator.latest_grants import LatestGrants
from trimtab_aggregator.podscales import is_outdated, pod_scale_key, pod_scale_of

_FIGURES_EVERY = 2  # periods, at most
_POD_SCALES_EVERY = 3
_PODS_PER_SECOND = 800  # beyond it the rounds grow longer, so that reports leave the CPU to control


class Reporter:
    def __init__(
        self,
        service: Service,
        matcher: PodMatcher,
        grants: NodeScalesCache,
        writer: ApiWriter,
        period: float,
    ) -> None:
        self._service, self._cache, self._matcher, self._period = service, service.cache, matcher, period
        self._writer, self._budget, self._events = writer, writer.budget, writer.events
        self._headroom = Headroom(period)
        self._due_at: dict[Key, float] = {}
        self._grants, self._reverts = LatestGrants(GrantsBySla(grants), period), Reverts(period)
        self._pod_scales = self._cache[POD_SCALE].index(
            lambda scale: [Key(scale.key.namespace, scale.spec.service_level_agreement)]
        )
        self._gate = Gate(4, 0.1)
        self._reported_stubs: dict[Key, Stub] = {}
        self._written_at: dict[tuple[str, Key], float] = {}

        self._slas = service.controller("report", self.reconcile_sla, keys=self._cache[SLA].keys, needs=KINDS, kind=SLA)
        self._labels = service.controller(
            "label", self.reconcile_label, keys=self._cache[SERVICE].keys, needs=(SLA, SERVICE), kind=SERVICE
        )
        self._gauges = SlaGauges(lambda key: self._slas.may_write(key) and self._cache[SLA].get(key) is not None)
        self._cache[SLA].on_change(self._on_sla)
        service.leases.on_change(self._due_at.clear)
        self._cache[SLA].on_stub(self._slas.add)
        self._cache[SERVICE].on_change(self._on_service)
        self._cache[POD].on_put(self._on_pod)

    async def reconcile_sla(self, key: Key) -> float | None:
        now = time.monotonic()
        self._headroom.note(now, now - self._due_at.pop(key, now), turns=1)
        async with self._gate.place():
            delay = await self._report(key)
        if delay is not None:
            self._due_at[key] = time.monotonic() + delay
        return delay

    async def reconcile_label(self, key: Key) -> float | None:
        if (service := self._cache[SERVICE].get(key)) is None:
            return None
        owner = self._matcher.owner(service)
        label = shorten(owner.key.name, LABEL_LIMIT) if owner and not releases(self._matcher.pause(owner)) else None
        uid, present = service.metadata.uid, service.metadata.labels.get(SUBJECT_TO_LABEL)
        if self._reverts.standing(uid, SUBJECT_TO_LABEL, present, label, clock.now()).held:
            return self._period
        if present != label:
            with ignoring(404):
                await self._writer.patch(SERVICE, service, {"metadata": {"labels": {SUBJECT_TO_LABEL: label}}})
                self._reverts.wrote(uid, present, label, clock.now())
        return None

    async def _report(self, key: Key) -> float | None:
        sla, now = self._cache[SLA].get(key), clock.now()
        if sla is None:
            if stub := self._cache[SLA].stubs.get(key):
                await self._report_stub(key, stub)
            self._gauges.forget(key)
            self._grants.forget(key)
            self._written_at.pop(("status", key), None)
            self._written_at.pop(("podscales", key), None)
            return None

        policy, coverage = self._matcher.policy(sla), self._matcher.coverage(sla)
        if isinstance(policy, InputError):
            await self._write_status(
                sla, coverage, report.invalid(str(policy), sla.metadata.generation, sla.status, now)
            )
            await self._events.once(SLA, sla, "Warning", "InvalidSpec", str(policy))
            entries: Mapping[ContainerId, Entry] = {}
        else:
            entries = self._grants.of(key, coverage)
            await self._write_status(
                sla, coverage, report.status_of(sla, policy, coverage, list(entries.values()), now)
            )
            await self._events.once(SLA, sla, "Normal", "Synced", "trimtab serves this agreement")
            if rollback := last_rollback(list(entries.values())):
                story = rollback_story(rollback)
                await self._events.once(SLA, sla, "Warning", "RolledBack", story, rollback.time.isoformat())
            for pod, obstacle in coverage.blocked:
                await self._events.once(POD, pod, "Warning", obstacle.reason, f"not resized: {obstacle.message}")
        if self._cache.installed(POD_SCALE) and not self._cache.stale_reason([POD_SCALE]):
            await self._write_pod_scales(key, coverage, entries)
        periods = max(math.ceil(len(self._grants) / _PODS_PER_SECOND / self._period), 1)
        return until_turn(zlib.crc32(str(key).encode()) / 2**32, periods * self._period)

    async def _report_stub(self, key: Key, stub: Stub) -> None:
        """A stub does not show its status, so we remember what we have said."""
        if self._reported_stubs.get(key) != stub:
            status = report.invalid(stub.problem, stub.generation, SlaStatus(), clock.now())
            await self._writer.apply(SLA, key, {"metadata": {"uid": stub.uid}, "status": status}, "status")
            self._reported_stubs = {k: s for k, s in self._reported_stubs.items() if k in self._cache[SLA].stubs} | {
                key: stub
            }

    async def _write_status(self, sla: ServiceLevelAgreement, coverage: Coverage, status: SlaStatus) -> None:
        by_owner = {pod.metadata.owner_references: pod for pod in coverage.pods}
        workloads = filter(None, map(workload_of, by_owner.values()))
        about = Reference.to(SLA, sla.key)
        self._service.journal.stance(status_verdict(about, status.conditions, workloads, report.ROUTINE))
        self._gauges.note(sla.key, status)
        old = report.own_part(sla.status)
        if not report.says_something_new(old, status):
            return
        if status.observed_generation != sla.status.observed_generation:
            turn = Turn(urgency=1)
        elif status.conditions != old.conditions and self._is_due("status", sla.key, 0.5):
            turn = NEXT
        elif self._has_time_for("status", sla.key, _FIGURES_EVERY) and self._budget.spend_if_spare():
            turn = TAKEN
        else:
            return
        body = {"metadata": sla.preconditions(), "status": status}
        with ignoring(404):
            await self._writer.apply(SLA, sla.key, body, "status", turn=turn)
        self._written_at["status", sla.key] = time.monotonic()

    async def _write_pod_scales(self, key: Key, coverage: Coverage, entries: Mapping[ContainerId, Entry]) -> None:
        """A pod that has come or gone is seen to at once. Figures are compared only now and then."""
        refresh = self._has_time_for("podscales", key, _POD_SCALES_EVERY)
        reported = {scale.key for scale in self._pod_scales[key]}
        wanted = {pod_scale_key(each.key, each.sla, each.other_slas): each for each in coverage.managed_pods}
        for scale in self._pod_scales[key]:
            if scale.key not in wanted and not self._is_claimed(scale) and self._budget.spend_if_spare():
                await self._writer.delete(POD_SCALE, scale, turn=TAKEN)

        for name, managed in wanted.items():
            if not refresh and name in reported:
                continue
            new = pod_scale_of(managed, entries.get(managed.id))
            old = self._cache[POD_SCALE].get(new.key)
            if old is None or (refresh and is_outdated(old, new)):
                if not self._budget.spend_if_spare():
                    return
                try:
                    await self._writer.apply(POD_SCALE, new.key, msgspec.to_builtins(new), turn=TAKEN)
                except ApiError as error:  # such as a quota on object counts; the other pods go on
                    self._service.unavailable(error)
        if refresh:
            self._written_at["podscales", key] = time.monotonic()

    def _is_claimed(self, scale: PodScale) -> bool:
        """Whether an SLA of its pod has the right to its name, and so will write over it."""
        pod = self._cache[POD].get(Key(scale.key.namespace, scale.spec.pod))
        if pod is None or not pod.running:
            return False
        slas = [claim.sla for claim in self._matcher.winners(pod).values()]
        return any(scale.key == pod_scale_key(pod.key, sla, slas) for sla in slas)

    def _has_time_for(self, what: str, key: Key, periods: float) -> bool:
        return self._is_due(what, key, periods) and self._headroom.has_time(time.monotonic())

    def _is_due(self, what: str, key: Key, periods: float) -> bool:
        return time.monotonic() - self._written_at.get((what, key), -float("inf")) >= (periods - 0.1) * self._period

    def _on_sla(self, sla: ServiceLevelAgreement) -> None:
        if sla.metadata.generation != sla.status.observed_generation or self._cache[SLA].get(sla.key) is None:
            self._slas.add(sla.key)
            for service in self._cache[SERVICE].in_namespace[sla.key.namespace]:
                self._labels.add(service.key)
        else:
            self._slas.add(sla.key, after=self._period)

    def _on_service(self, service: KubeService) -> None:
        self._labels.add(service.key)
        for sla in self._cache[SLA].in_namespace[service.key.namespace]:
            self._slas.add(sla.key, after=self._period / 5)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        """A resize shows in the next period's report. A pod that comes, goes or fails does not wait for that."""
        if self._cache.caught_up and not (old and new and _standing(old) == _standing(new)):
            for pod in filter(None, (old, new)):
                for claim in self._matcher.claims_on(pod):
                    self._slas.add(claim.sla.key, after=self._period / 5)


def _standing(pod: Pod) -> tuple[bool, bool]:
    return pod.running, pod.ready_since is None
