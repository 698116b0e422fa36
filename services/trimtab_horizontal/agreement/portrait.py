"""The Agreement portrait: the count that a workload's SLA needs."""

import math
from datetime import datetime

from trimtab.api.ceilings import CEILING
from trimtab.api.conditions import condition
from trimtab.api.horizontal.fields import MOST_REPLICAS, Static
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.horizontal.portrait import HorizontalPortrait, PortraitData
from trimtab.api.kinds import NODE, SLA
from trimtab.api.meta import Condition, Key, find_condition
from trimtab.api.pause import Target, stops
from trimtab.api.pod import Pod
from trimtab.api.sla import SCALING, UTILISATION, ServiceLevelAgreement, SlaSpec
from trimtab.api.workload_size import Takeover
from trimtab.capacity.cohort import domain_of
from trimtab.capacity.count import (
    PATIENCE,
    Count,
    CountState,
    Rule,
    Supply,
    Terms,
    lead_for,
    plan_count,
    plan_unmeasured_count,
    taken_over,
)
from trimtab.capacity.outlook import Outlook
from trimtab.capacity.reverts import REVERTED
from trimtab.messages.decisions import Facts
from trimtab.messages.nodescales import Entry
from trimtab.metrics.queries import ResourceQuery
from trimtab.metrics.source import SourceError
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.service import Service
from trimtab_horizontal import zero
from trimtab_horizontal.agreement import checkpoint, fit, status
from trimtab_horizontal.agreement.count_store import CountStore
from trimtab_horizontal.agreement.outlook_source import OutlookSource
from trimtab_horizontal.agreement.plan import overruled
from trimtab_horizontal.agreement.supply import health_of, survey
from trimtab_horizontal.autoscaler.quota import QUOTA
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.portrait.generator import Grounds, Outcome
from trimtab_horizontal.portrait.start_up import start_up_seconds
from trimtab_horizontal.workload import Workload
from trimtab_horizontal.writer import Writer

_USUAL_START_UP = 60  # seconds, until a pod shows its own
_DELAY_FADES = 0.99  # each period; a sample ages until the next one comes, and the lead should not swing with that
_HANDOVER_LINGERS = 12  # periods for the pods to go, after which another provider must be keeping them
_REASONS = {
    Rule.HEADROOM: "room for the load to grow before a new pod could serve",
    Rule.FORECAST: "room for the forecast",
    Rule.SURGE: "room for a surge like one of the last days",
    Rule.TREND: "room for the present climb to go on",
    Rule.SURVIVE: "enough to survive a loss",
    Rule.SHORTFALL: "a pod misses its target and cannot grow",
    Rule.MIN_REPLICAS: "spec.minReplicas",
    Rule.MAX_REPLICAS: "spec.maxReplicas allows no more",
    Rule.STABILISING: "these are enough, and a scale-in waits until fewer have been for a while",
    Rule.HANDOVER: "the pods that stay are growing, before the others go",
    Rule.CONCURRENCY: "fewer pods are not known to have workers enough for the concurrent requests",
    Rule.CONCURRENCY_UNKNOWN: "no samples show its concurrency, so only spec.minReplicas lets pods go, one by one",
    Rule.RECOVERY: "requests or pods are in trouble after a scale-in, so the earlier count is back",
    Rule.ROLLED_BACK: "a scale-in did harm and was undone",
    Rule.TRIAL: "requests queue while CPU is idle, so more pods are tried",
    Rule.TRIAL_FAILED: "more pods were tried, and did not help",
}
# These are worth a write even if the count stays.
_ALWAYS_TOLD = (Rule.MAX_REPLICAS, Rule.ROLLED_BACK, Rule.RECOVERY, Rule.TRIAL)
_HOLDS = (Rule.CONCURRENCY, Rule.CONCURRENCY_UNKNOWN)


class AgreedCount:
    def __init__(
        self,
        portrait: HorizontalPortrait,
        *,
        service: Service,
        writer: Writer,
        meter: Meter,
        grants: NodeScalesCache,
        period: float,
    ) -> None:
        self._service, self._writer, self._meter, self._grants, self.period = service, writer, meter, grants, period
        self._outlooks, self._state = OutlookSource(meter.reader), CountState()
        self._store, self._portrait_uid = CountStore(service, writer, period), portrait.metadata.uid
        self._sla_name = ""
        self._asked, self._delay = 0, 0.0
        self._rule = Rule.STABILISING  # that set the count
        self._start_up, self._cost, self._shrunk_at = float(_USUAL_START_UP), 0.0, -math.inf
        self._shortage = self._addition = ""
        self._was_heeded = True

    async def run(self, portrait: HorizontalPortrait, now: datetime) -> Outcome:
        workload = await self._meter.workloads.read(portrait.key.namespace, portrait.spec.scale_target_ref)
        await self._load(workload)
        granted = self._grants.entries_of(workload.online)
        sla = self._agreement(workload, granted)
        entries = {entry.uid: entry for entry in granted if not entry.counted_by}
        pause = self._writer.pause_on(portrait, Target(SLA.name, sla.key.name))
        heeded = not stops(pause) and self._is_heeded(portrait)
        if heeded != self._was_heeded:  # the workload has not followed what we asked for, so start from what it has
            self._asked, self._state, self._was_heeded = 0, taken_over(self._state), heeded
        if pause and stops(pause):
            await self._save(workload, self._state)
            await status.report(self._writer, sla, condition(SCALING, False, pause.mode.value, pause.message))
            return Outcome(PortraitData("Static", static=Static(workload.online_replicas)), pause.message)
        if not workload.replicas:
            return await self._run_at_zero(sla, workload)
        asked = self._asked or workload.online_replicas
        found = survey(workload.online, entries, asked, lambda pod: self._domain(pod, sla.spec), self._cost, now)
        terms = self._terms(sla.spec, workload, entries, now)._replace(in_force=heeded and sla.spec.mode == "Auto")
        terms = terms._replace(patience=math.inf, most=max(terms.most, asked)) if pause else terms
        if found is None:
            return await self._run_unmeasured(sla, workload, asked, terms, now)

        self._cost = found.cost
        usage = ResourceQuery(sla.key.namespace, self._meter.pods_ever(workload), "cpu", sla.spec.service.container)
        outlook = self._outlooks.look(found.supply.demand, terms.lead, usage, now)
        count = await self._plan(workload, found.supply, outlook, terms, now.timestamp())
        await self._note(sla, count)
        await self._ask_first(workload, count.replicas)
        self._asked, self._shrunk_at = count.replicas, now.timestamp() if count.replicas < asked else self._shrunk_at

        leaving = count.staying < count.replicas or now.timestamp() - self._shrunk_at < _HANDOVER_LINGERS * self.period
        announces = leaving and terms.in_force
        staying = count.staying if announces and count.staying < found.supply.serving else None
        scaling = self._condition(portrait, sla.spec, found.supply, count)
        await status.report(self._writer, sla, scaling, count.replicas, staying)
        # A count that is not in force counts on pods that have not grown. It must do no harm the moment that it is.
        replicas = count.replicas if heeded else max(count.replicas, workload.online_replicas)
        data = PortraitData("Static", static=Static(replicas))
        return Outcome(data, f"{sla.key.name}: {self._reason}", self._grounds(found.supply, count, terms))

    async def _plan(self, workload: Workload, supply: Supply, outlook: Outlook, terms: Terms, now: float) -> Count:
        """A scale-in is stored before it is made, so that no crash leaves it unwatched."""
        if not self._store.problem:
            count, state = plan_count(self._state, supply, outlook, terms, now, self.period)
            await self._save(workload, state)
            if not self._store.problem:
                self._state = state
                return count
        only_out = terms._replace(patience=math.inf)
        count, self._state = plan_count(self._state, supply, outlook, only_out, now, self.period)
        await self._save(workload, self._state)
        return count

    async def _load(self, workload: Workload) -> None:
        if (stored := await self._store.load(workload)) is None:
            return
        self._state = checkpoint.restored(self._state, stored)
        if stored.takeover and stored.takeover.portrait_uid == self._portrait_uid:
            self._sla_name = stored.takeover.agreement
        else:
            self._state = taken_over(self._state)

    async def _save(self, workload: Workload, state: CountState) -> None:
        """A count that is not heeded only ends its own takeover. The workload may be following another's."""
        stored = self._store.stored.takeover
        if self._was_heeded:
            takeover = Takeover(self._sla_name, self._portrait_uid, state.safeguards.owner_replicas or None)
            await self._store.save(workload, checkpoint.learned_in(state, takeover))
        elif stored and stored.portrait_uid == self._portrait_uid:
            await self._store.save(workload, checkpoint.learned_in(taken_over(state), None))

    async def _run_at_zero(self, sla: ServiceLevelAgreement, workload: Workload) -> Outcome:
        """Its IHPA takes the least count only if the 0 was its own, as at the end of a cron window."""
        self._asked, self._state = 0, taken_over(self._state)
        await self._save(workload, self._state)
        await status.report(self._writer, sla, condition(SCALING, False, zero.THEIRS.reason, zero.THEIRS.message))
        data = PortraitData("Static", static=Static(sla.spec.min_replicas or 1))
        return Outcome(data, f"{sla.key.name}: it takes a pod to measure the demand", measured_at=0)

    async def _run_unmeasured(
        self, sla: ServiceLevelAgreement, workload: Workload, asked: int, terms: Terms, now: datetime
    ) -> Outcome:
        """Raises SourceError, unless a safeguard sets the count."""
        count, self._state = plan_unmeasured_count(
            self._state, asked, health_of(workload.online), terms, now.timestamp()
        )
        await self._save(workload, self._state)
        if count is None or not terms.in_force:
            cause = "no ready pod has a sample that tells its demand, so the count stays"
            await status.report(self._writer, sla, condition(SCALING, None, "NoSamples", cause), self._asked or None)
            raise SourceError(cause)
        await self._note(sla, count)
        self._asked = count.replicas
        scaling = condition(SCALING, None, self._rule, f"{count.replicas} replicas: {self._reason}; no pod is measured")
        await status.report(self._writer, sla, scaling, count.replicas)
        data = PortraitData("Static", static=Static(count.replicas))
        return Outcome(data, f"{sla.key.name}: {self._reason}", Grounds(self._rule, self._reason))

    async def _note(self, sla: ServiceLevelAgreement, count: Count) -> None:
        """The rule that binds flickers with the load, so most are told only with a new count."""
        is_news = count.rule in _ALWAYS_TOLD or self._rule in _ALWAYS_TOLD
        first_hold = count.rule in _HOLDS and self._rule in (Rule.STABILISING, *_HOLDS)
        if count.replicas != self._asked or is_news or first_hold:
            self._rule = count.rule
        if count.rolled_back:
            await status.report_rollback(self._writer, sla, count.rolled_back)

    @property
    def _reason(self) -> str:
        floor = self._state.safeguards.floor
        return status.rollback_story(floor) if floor and self._rule is Rule.ROLLED_BACK else _REASONS[self._rule]

    def _is_heeded(self, portrait: HorizontalPortrait) -> bool:
        """Its IHPA has no working profile while it is in Preview or paused, or gives way to an HPA."""
        if (owner := portrait.metadata.controller) is None:
            return True
        profile = self._service.cache[REPLICA_PROFILE].get(Key(portrait.key.namespace, owner.name))
        return profile is not None and not profile.spec.paused

    def _grounds(self, supply: Supply, count: Count, terms: Terms) -> Grounds:
        figures = f"{supply.demand:.3g} cores of work, and a pod can reach {supply.room:.3g}"
        cores = {"demand": supply.demand, "peak": count.peak, "room": supply.room}
        inputs: Facts = {name: round(1000 * value) for name, value in cores.items() if math.isfinite(value)}
        inputs |= {"serving": supply.serving, "leadSeconds": round(terms.lead), "survive": terms.survive}
        reason = "; ".join(filter(None, (f"{self._reason} ({figures})", self._addition)))
        return Grounds(self._rule, reason, inputs)

    def _agreement(self, workload: Workload, granted: list[Entry]) -> ServiceLevelAgreement:
        if stale_reason := self._service.cache.stale_reason((SLA, NODE)):
            raise SourceError(stale_reason)
        # Pods that are all down may have no entries, and that is when a scale-in must be undone.
        name = self._sla_name = min((entry.counted_by or entry.sla for entry in granted), default=self._sla_name)
        if (sla := self._service.cache[SLA].get(Key(workload.key.namespace, name))) is None:
            raise SourceError("no ServiceLevelAgreement measures the pods of this workload")
        if sla.spec.replica_bounds is None:
            raise SourceError(f"the ServiceLevelAgreement {name} has neither minReplicas nor maxReplicas")
        return sla

    def _domain(self, pod: Pod, spec: SlaSpec) -> str:
        return domain_of(pod, self._service.cache[NODE].get(Key("", pod.spec.node_name)), spec.survive)

    def _terms(self, spec: SlaSpec, workload: Workload, entries: dict[str, Entry], now: datetime) -> Terms:
        if (seen := start_up_seconds(workload.pods)) is not None:
            self._start_up = seen
        # A window delays what it shows by half its length. The lead already allows for a sample's way here.
        samples = (entry.sample for entry in entries.values() if entry.sample and entry.sample.throughput)
        delays = (each.window / 2 + max((now - each.time).total_seconds() - 2 * self.period, 0) for each in samples)
        self._delay = max([*delays, _DELAY_FADES * self._delay])
        least, most = spec.replica_bounds or (1, MOST_REPLICAS)
        return Terms(
            lead_for(self._start_up + spec.warm_up.seconds, self._delay, self.period),
            spec.survive or "Pod",
            None if spec.min_replicas is None else least,
            min(most, MOST_REPLICAS),
            (spec.metric.cpu_utilization or 100 * UTILISATION) / 100,
            PATIENCE if spec.scale_in_seconds is None else spec.scale_in_seconds,
        )

    async def _ask_first(self, workload: Workload, replicas: int) -> None:
        """Replicas that do not fit are asked for all the same, since pending pods are what a node autoscaler sees."""
        if replicas < self._asked or replicas <= sum(pod.ready_since is not None for pod in workload.active):
            self._addition = ""
        if replicas <= sum(bool(pod.spec.node_name) for pod in workload.active):
            self._shortage = ""
        elif replicas > max(self._asked, workload.replicas):
            advice = await fit.advice_on(self._service.bus, workload, more := replicas - workload.replicas)
            self._shortage, self._addition = advice.shortage or self._shortage, advice.on_adding(more)

    def _condition(self, portrait: HorizontalPortrait, spec: SlaSpec, supply: Supply, count: Count) -> Condition:
        owner = portrait.metadata.controller
        autoscaler = self._service.cache[IHPA].get(Key(portrait.key.namespace, owner.name)) if owner else None
        if autoscaler and (stuck := find_condition(autoscaler.status.conditions, "Stalled")):
            return status.stalled(autoscaler, stuck)
        for type_, reason in ((REVERTED, REVERTED), ("ScalingLimited", CEILING), ("ScalingLimited", QUOTA)):
            found = find_condition(autoscaler.status.conditions, type_) if autoscaler else None
            if found and found.reason == reason:
                return condition(SCALING, False, reason, found.message)
        if autoscaler and spec.mode == "Auto" and (objection := overruled(autoscaler)):
            return objection
        if self._shortage:
            return condition(SCALING, False, "NoRoom", self._shortage)
        message = f"{count.replicas} replicas: {self._reason}"
        if self._store.problem:
            return condition(SCALING, False, "NotStored", f"{message}; no pod is taken away: {self._store.problem}")
        if spec.survive in ("Node", "Zone") and len(supply.domains) < 2:
            alone = f"its pods are not spread over two {spec.survive.lower()}s, so only the loss of a pod is survived"
            return condition(SCALING, False, "NotSpread", f"{message}; {alone}")
        return condition(SCALING, self._rule is not Rule.MAX_REPLICAS, self._rule, message)
