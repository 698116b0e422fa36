"""Reconciles one IHPA. It decides from the cache, and decides again from the API server before it writes."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

import msgspec

from trimtab.api.autoscaling import HorizontalPodAutoscaler
from trimtab.api.ceilings import ceiling_of
from trimtab.api.conditions import condition, ready
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.kinds import DEPLOYMENT, HPA, NAMESPACE, POD, REPLICA_SET, RESOURCE_QUOTA, STATEFUL_SET
from trimtab.api.meta import Condition, Key, Object, find_condition
from trimtab.api.pause import noted, stops
from trimtab.api.relations import by_target
from trimtab.capacity.reverts import Reverts
from trimtab.errors import InputError
from trimtab.kube.client import ignoring
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import COUNT
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab_horizontal import verdicts
from trimtab_horizontal.autoscaler.ownership import is_anothers, is_owned
from trimtab_horizontal.autoscaler.plan import Observed, Plan, plan, with_conditions
from trimtab_horizontal.autoscaler.portraits import OwnedPortraits, portrait_key
from trimtab_horizontal.autoscaler.profile import keep_profile
from trimtab_horizontal.autoscaler.providers import Dynamic
from trimtab_horizontal.autoscaler.quota import QUOTA, quota_limit
from trimtab_horizontal.autoscaler.stability import Findings, is_broken
from trimtab_horizontal.autoscaler.takeover import needs_workload, with_workload
from trimtab_horizontal.autoscaler.validation import Rule, rules_of, validate
from trimtab_horizontal.failure import INVALID, ConditionError
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.portrait.reconciler import Portraits, family_partition
from trimtab_horizontal.rivals import Rivals
from trimtab_horizontal.role import ESSENTIAL
from trimtab_horizontal.targets import MetricError
from trimtab_horizontal.workload import Workload, same_target
from trimtab_horizontal.writer import Writer

_LONGEST_SLEEP = 600  # seconds; a timer does not notice that the wall clock was set


class Autoscalers:
    def __init__(
        self, service: Service, writer: Writer, meter: Meter, portraits: Portraits, rivals: Rivals, period: float
    ) -> None:
        self._kube, self._cache, self._writer, self._meter = service.kube, service.cache, writer, meter
        self._portraits, self._period = OwnedPortraits(service, writer, portraits), period
        self._grounds = portraits.grounds
        self._reverts = Reverts(period)
        self._autoscalers_of = self._cache[IHPA].index(by_target)
        self._rivals, self._lookup = rivals, self._cache.lookup(REPLICA_SET, DEPLOYMENT, STATEFUL_SET)
        self._controller = service.controller(
            "autoscaler",
            self.reconcile,
            keys=self._cache[IHPA].keys,
            needs=ESSENTIAL,
            partition=family_partition,
            kind=IHPA,
        )
        self._cache[IHPA].on_change(lambda autoscaler: self._controller.add(autoscaler.key))
        self._cache[IHPA].on_stub(self._controller.add)
        self._cache[NAMESPACE].on_change(self._on_namespace)
        self._cache[PORTRAIT].on_change(self._on_portrait)
        self._cache[REPLICA_PROFILE].on_change(self._on_claim)
        self._cache[HPA].on_change(self._on_claim)

    async def reconcile(self, key: Key) -> float | None:
        with ignoring(404):
            if (autoscaler := self._cache[IHPA].get(key)) is None:
                await self._writer.report_unreadable(IHPA, key)
            elif autoscaler.metadata.deletion_timestamp:
                await self._finalize(autoscaler)
            else:
                return await self._serve(await self._writer.set_finalizer(IHPA, autoscaler, present=True))
        return None

    async def _serve(self, autoscaler: Autoscaler) -> float | None:
        try:
            if autoscaler.spec.paused or stops(self._writer.pause_on(autoscaler)):
                await self._pause(autoscaler)
                return None
            validate(autoscaler.spec)
            return await self._scale(autoscaler)
        except InputError as error:
            await self._report(autoscaler, ConditionError(INVALID, str(error)).conditions("ScalingActive"))
            return None
        except ConditionError as error:
            await self._report(
                await self._kube.get(IHPA, autoscaler.key) or autoscaler, error.conditions("ScalingActive")
            )
            return self._period

    async def _scale(self, autoscaler: Autoscaler) -> float | None:
        portraits = await self._portraits.keep(autoscaler, clock.now())
        inputs = Observed(autoscaler, portraits=portraits, findings=await self._check(autoscaler))
        if stub := self._cache[REPLICA_PROFILE].stubs.get(autoscaler.key):
            raise ConditionError("FailedGetReplicaProfile", stub.problem)
        profile = self._cache[REPLICA_PROFILE].get(autoscaler.key)
        decided = await self._decide(inputs, autoscaler, profile)
        if not _is_met(decided, autoscaler, profile):
            # A step made from a stale record would be made twice.
            live = await self._kube.get(IHPA, autoscaler.key)
            profile = await self._kube.get(REPLICA_PROFILE, autoscaler.key)
            if live is None or (live.metadata.uid, live.spec) != (autoscaler.metadata.uid, autoscaler.spec):
                return None  # its event is on the way
            decided = await self._decide(inputs, live, profile)
            await self._carry_out(decided, live, profile)
        self._explain(autoscaler, decided)
        polls = inputs.findings or _waits_for_a_change(decided, portraits.values())
        wait = (decided.due - clock.now()).total_seconds() if decided.due else _LONGEST_SLEEP
        return max(min(wait, self._period if polls else _LONGEST_SLEEP), 0.01)

    def _explain(self, autoscaler: Autoscaler, decided: Plan) -> None:
        self._writer.note_status(IHPA, autoscaler, decided.status.conditions)
        active = find_condition(decided.status.conditions, "ScalingActive")
        if active and active.status == "True" and (value := decided.status.current_portrait_value):
            grounds = self._grounds(portrait_key(autoscaler.key, value.provider.removeprefix("Dynamic-")))
            self._writer.journal.stance(verdicts.on_count(autoscaler, decided, value, grounds))
        else:
            self._writer.journal.lapse(Reference.to(IHPA, autoscaler.key), COUNT)

    async def _decide(self, inputs: Observed, autoscaler: Autoscaler, profile: ReplicaProfile | None) -> Plan:
        target = autoscaler.spec.scale_target_ref
        acts = autoscaler.spec.scale_mode == "Auto"
        if acts and profile and profile.metadata.deletion_timestamp:
            raise ConditionError("WaitingForReplicaProfile", "its last ReplicaProfile is still being deleted")
        if acts and profile and is_anothers(profile, autoscaler):
            raise ConditionError("FailedCreateReplicaProfile", "the ReplicaProfile of this name has another owner")
        if profile and not same_target(profile.spec.scale_target_ref, target):
            status = msgspec.structs.replace(autoscaler.status, gray=None)  # it was the old target's change
            profile, autoscaler = None, msgspec.structs.replace(autoscaler, status=status)
        rival, pause = self._rivals.of(autoscaler.key, target, profile), self._writer.pause_on(autoscaler)
        observed = replace(inputs, autoscaler=autoscaler, profile=profile, rival=rival, pause=pause)
        return self._plan(await self._look(observed) if acts and not rival else observed, clock.now())

    async def _look(self, observed: Observed) -> Observed:
        """Adds what only the workload can tell, if that is needed. Raises ConditionError."""
        namespace, profile = observed.autoscaler.key.namespace, observed.profile
        quotas = self._cache[RESOURCE_QUOTA].in_namespace[namespace]
        if not (quotas or needs_workload(observed)):
            return observed
        try:
            workload = await self._meter.workloads.read(namespace, observed.autoscaler.spec.scale_target_ref)
        except ConditionError as error:
            if profile and profile.spec.paused:
                raise
            return observed if profile else replace(observed, replicas=error)  # a profile reports it
        if quotas:
            pods = self._cache[POD].in_namespace[namespace]
            observed = replace(observed, quota=quota_limit(workload, quotas, pods, self._lookup))
        return with_workload(observed, workload)

    def _plan(self, observed: Observed, now: datetime) -> Plan:
        profile, namespace = observed.profile, self._cache[NAMESPACE].get(Key("", observed.autoscaler.key.namespace))
        found = observed.replicas if isinstance(observed.replicas, int) else 0
        present = profile.spec.online_replicas if profile else found
        observed = replace(observed, ceiling=ceiling_of(namespace, "replicas", max(present, 1)))
        decided = plan(observed, now)
        if profile is None or decided.profile is None:
            return decided
        name = f"the spec of the ReplicaProfile {profile.key.name}"
        standing = self._reverts.standing(profile.metadata.uid, name, profile.spec, decided.profile, now)
        if not standing.conditions:
            return decided
        return replace(plan(replace(observed, standing=standing), now), due=now + timedelta(seconds=self._period))

    async def _carry_out(self, decided: Plan, autoscaler: Autoscaler, profile: ReplicaProfile | None) -> None:
        """The record of a change is written before its steps and removed after them, so it is there after any crash."""
        if record_first := decided.status.gray and not decided.repeats_step:
            await self._writer.set_status(IHPA, autoscaler, decided.status)
        await keep_profile(self._writer, autoscaler, profile, decided.profile)
        if profile and decided.profile not in (None, profile.spec):
            self._reverts.wrote(profile.metadata.uid, profile.spec, decided.profile, clock.now())
        if not record_first:
            await self._writer.set_status(IHPA, autoscaler, decided.status)

    async def _check(self, autoscaler: Autoscaler) -> Findings | None:
        if not (rules := rules_of(autoscaler.spec)):
            return None
        try:
            workload = await self._meter.workloads.read(autoscaler.key.namespace, autoscaler.spec.scale_target_ref)
        except ConditionError as error:
            return Findings(failures=(str(error),))
        now = clock.now()
        results = await asyncio.gather(*(self._test(rule, workload, now) for rule in rules))
        broken = tuple(rule for rule, result in zip(rules, results, strict=True) if result is True)
        return Findings(broken, tuple(result for result in results if isinstance(result, str)))

    async def _test(self, rule: Rule, workload: Workload, now: datetime) -> bool | str:
        """Whether it is broken, or why that is not known."""
        try:
            return is_broken(rule.target, await self._meter.read(rule.target.metric.source, workload, now), workload)
        except MetricError as error:
            return f"{rule.target.metric}: {error}"

    async def _pause(self, autoscaler: Autoscaler) -> None:
        profile = self._cache[REPLICA_PROFILE].get(autoscaler.key)
        if profile and is_owned(profile, autoscaler):
            await keep_profile(self._writer, autoscaler, profile, msgspec.structs.replace(profile.spec, paused=True))
        reason, message = "ScalingPaused", "spec.paused is set"
        if (pause := self._writer.pause_on(autoscaler)) and stops(pause):
            reason, message = pause.mode.value, pause.message
        await self._report(autoscaler, [condition("ScalingActive", False, reason, message), *ready(reason, message)])

    async def _finalize(self, autoscaler: Autoscaler) -> None:
        """The profile goes only when its pods are online, so whoever waits for the IHPA waits for that too."""
        profile = await self._kube.get(REPLICA_PROFILE, autoscaler.key)
        if profile and is_owned(profile, autoscaler) and "orphan" not in autoscaler.metadata.finalizers:
            await keep_profile(self._writer, autoscaler, profile, None)
        else:
            await self._writer.set_finalizer(IHPA, autoscaler, present=False)

    async def _report(self, autoscaler: Autoscaler, conditions: list[Condition]) -> None:
        conditions = noted(conditions, self._writer.pause_on(autoscaler))
        status = with_conditions(autoscaler, autoscaler.status, conditions, clock.now())
        await self._writer.set_status(IHPA, autoscaler, status)

    def _on_namespace(self, namespace: Object) -> None:
        for autoscaler in self._cache[IHPA].in_namespace[namespace.key.name]:
            self._controller.add(autoscaler.key)

    def _on_portrait(self, portrait: Object) -> None:
        if (owner := portrait.metadata.controller) and owner.kind == IHPA.name:
            self._controller.add(Key(portrait.key.namespace, owner.name))

    def _on_claim(self, claimant: ReplicaProfile | HorizontalPodAutoscaler) -> None:
        if self._cache.caught_up:
            rivals = self._autoscalers_of[Key(claimant.key.namespace, claimant.spec.scale_target_ref.name)]
            for autoscaler in filter(None, (self._cache[IHPA].get(claimant.key), *rivals)):
                self._controller.add(autoscaler.key, after=0.2)


def _waits_for_a_change(decided: Plan, portraits: Iterable[Dynamic]) -> bool:
    """One that no event may announce: of the workload, of a quota, or a portrait's run that changes nothing."""
    profile = decided.profile
    if profile is None or profile.paused or any(each.reason == QUOTA for each in decided.status.conditions):
        return True
    return any(each.pending or each.measured_at not in (None, profile.online_replicas) for each in portraits)


def _is_met(decided: Plan, autoscaler: Autoscaler, profile: ReplicaProfile | None) -> bool:
    owned = profile.spec if profile and is_owned(profile, autoscaler) else None
    return (decided.status, decided.profile) == (autoscaler.status, owned)
