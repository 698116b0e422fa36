"""Reconciles one ReplicaProfile. It plans from the cache, and plans again from the API server before it writes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from trimtab.api.autoscaling import HorizontalPodAutoscaler
from trimtab.api.conditions import condition, ready, stamped
from trimtab.api.horizontal.kinds import REPLICA_PROFILE
from trimtab.api.horizontal.profile import PARKED_BY, ProfileStatus, ReplicaProfile
from trimtab.api.kinds import DEPLOYMENT, HPA, LIMIT_RANGE, NAMESPACE, POD, REPLICA_SET, STATEFUL_SET
from trimtab.api.meta import Condition, Key
from trimtab.api.owners import owners_of
from trimtab.api.pause import noted, stops
from trimtab.api.pod import Pod
from trimtab.api.relations import by_target
from trimtab.capacity.reverts import REVERTED, Reverts
from trimtab.kube.client import ApiError, ignoring
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab_horizontal import futile, verdicts, zero
from trimtab_horizontal.failure import CONFLICT, ConditionError
from trimtab_horizontal.pod_state import WAKING_SINCE
from trimtab_horizontal.profile.plan import Counts, Plan, conditions_of, plan, release
from trimtab_horizontal.profile.pods import carry_out
from trimtab_horizontal.profile.restraints import restrained
from trimtab_horizontal.profile.transitions import Context
from trimtab_horizontal.rivals import Rivals
from trimtab_horizontal.role import ESSENTIAL
from trimtab_horizontal.workload import Workload
from trimtab_horizontal.workloads import NoTargetError, Workloads
from trimtab_horizontal.writer import Writer

_BATCH = 0.5  # seconds over which changes of pods are gathered
_POLL_PERIODS = 3  # for a scale that no event announces
_WAKE_PERIODS = 24


class Profiles:
    def __init__(self, service: Service, writer: Writer, workloads: Workloads, rivals: Rivals, period: float) -> None:
        self._service, self._kube, self._cache = service, service.kube, service.cache
        self._writer, self._workloads, self._period = writer, workloads, period
        self._profiles, self._reverts = self._cache[REPLICA_PROFILE], Reverts(period)
        self._profiles_of, self._rivals = self._profiles.index(by_target), rivals
        self._parked, self._lookup = self._cache[POD].index(self._parked_by), self._cache.lookup(REPLICA_SET)
        self._controller = service.controller(
            "profile", self.reconcile, keys=self._keys, needs=ESSENTIAL, kind=REPLICA_PROFILE
        )
        self._profiles.on_change(self._on_profile)
        self._profiles.on_stub(self._controller.add)
        self._cache[POD].on_change(self._on_pod)
        self._cache[NAMESPACE].on_change(lambda namespace: self._on_namespace(namespace.key.name))
        self._cache[HPA].on_change(self._on_claim)
        rivals.selectors.on_change(self._on_namespace)
        for store in (self._cache[DEPLOYMENT], self._cache[REPLICA_SET], self._cache[STATEFUL_SET]):
            store.on_change(lambda workload: self._on_target(*workload.key))

    async def reconcile(self, key: Key) -> float | None:
        with ignoring(404):
            if (profile := self._profiles.get(key)) is None:
                await self._writer.report_unreadable(REPLICA_PROFILE, key)
                gone = key not in self._profiles.stubs
                return _BATCH if gone and not await self._release(key, self._parked[key], None) else None
            if profile.metadata.deletion_timestamp:
                return await self._finalize(profile)
            return await self._serve(await self._writer.set_finalizer(REPLICA_PROFILE, profile, present=True))
        return None

    async def _serve(self, profile: ReplicaProfile) -> float | None:
        key, target = profile.key, profile.spec.scale_target_ref
        if stops(pause := self._writer.pause_on(profile)) or profile.spec.paused:
            reason, message = "ReplicaProfilePaused", "spec.paused is set"
            if pause and stops(pause):
                reason, message = pause.mode.value, pause.message
                waking = [pod for pod in self._parked[key] if WAKING_SINCE in pod.metadata.annotations]
                await self._release(key, waking, profile)
            paused = [condition(type_, False, reason, message) for type_ in ("Ensured", "Applied")]
            await self._report(profile, [*paused, *ready(reason, message), zero.recorded(profile)])
            return None
        try:
            if rival := self._rivals.of(key, target, profile):
                raise ConditionError(CONFLICT, rival)
            workload = await self._workloads.read(key.namespace, target)
            released = await self._release(key, self._strays(key, workload), profile)
            record = zero.record_for(profile, workload.replicas)
            if record is zero.THEIRS:
                idle = [condition(type_, False, record.reason, record.message) for type_ in ("Ensured", "Applied")]
                await self._report(profile, [*idle, *ready(record.reason, record.message), record], (0, 0, 0))
                return self._period
            if record is zero.OURS and zero.recorded(profile) is not record:  # stored first, so no crash loses it
                decided = plan(profile.spec, workload, self._context(key))
                await self._report(profile, [*conditions_of(decided, workload.replicas), record], decided.running)
                return _BATCH
            namespace = self._cache[NAMESPACE].get(Key("", key.namespace))
            allowed, notes = restrained(profile, workload, namespace, self._reverts, clock.now())
            decided, replicas = await self._ensure(allowed, workload)
        except ConditionError as error:
            # Without a workload that is ours to scale, nothing would ever bring a parked pod back.
            abandons = error.reason == CONFLICT or isinstance(error, NoTargetError)
            released = not abandons or await self._release(key, self._parked[key], profile)
            await self._report(profile, [*error.conditions("Ensured", "Applied"), zero.recorded(profile)])
            return self._period if released else _BATCH
        notes += futile.unsupported(futile.in_profile_behavior(profile.spec.behavior, "spec.behavior"))
        conditions = [*conditions_of(decided, replicas), *notes, zero.record_for(profile, replicas)]
        await self._report(profile, conditions, decided.running)
        if decided.transitions or not released:
            return _BATCH
        if any(note.type == REVERTED for note in notes):
            return self._period
        return None if workload.lets_us_choose else _POLL_PERIODS * self._period

    async def _ensure(self, profile: ReplicaProfile, workload: Workload) -> tuple[Plan, int]:
        """Returns the plan that was carried out, and the scale after it."""
        decided = plan(profile.spec, workload, self._context(profile.key))
        if not decided.writes:
            return decided, workload.replicas
        live = await self._kube.get(REPLICA_PROFILE, profile.key)
        if live is None or live.metadata.generation != profile.metadata.generation:
            raise ApiError(409, "the profile has changed")
        workload = await self._workloads.confirmed(workload)
        decided = plan(profile.spec, workload, self._context(profile.key))
        if not self._controller.may_write(profile.key):
            raise ApiError(409, "the profile is not ours to serve now")
        try:
            await carry_out(decided.transitions, self._writer, profile)
        except ConditionError as error:
            grows = decided.scale is not None and decided.scale > workload.replicas
            decided = replace(decided, obstacle=error, scale=decided.scale if grows else None)
        if decided.scale is None:
            return decided, workload.replicas
        try:
            await self._writer.scale(workload, decided.scale, profile)
        except ApiError as error:
            if error.code in (404, 409):
                raise
            return replace(decided, obstacle=ConditionError("FailedUpdateScale", error.message)), workload.replicas
        self._service.journal.action(verdicts.on_scale(profile, workload, decided.scale))
        self._reverts.wrote(workload.scale.metadata.uid, workload.replicas, decided.scale, clock.now())
        await self._writer.announce(
            REPLICA_PROFILE, profile, "UpdateScale", f"from {workload.replicas} to {decided.scale}"
        )
        return decided, decided.scale

    async def _finalize(self, profile: ReplicaProfile) -> float | None:
        """The workload keeps its size, and all its pods serve."""
        key, target = profile.key, profile.spec.scale_target_ref
        pods = {pod.key: pod for pod in self._parked[key]}
        if not self._rivals.older_profile(key, target, profile):
            with suppress(ConditionError):
                workload = await self._workloads.confirmed(await self._workloads.read(key.namespace, target))
                pods |= {pod.key: pod for pod in workload.pods}
        if not await self._release(key, list(pods.values()), profile):
            return _BATCH
        await self._writer.set_finalizer(REPLICA_PROFILE, profile, present=False)
        return None

    async def _release(self, key: Key, pods: list[Pod], profile: ReplicaProfile | None) -> bool:
        """Returns whether they are all online."""
        transitions = release(pods, self._context(key))
        await carry_out(transitions, self._writer, profile)
        return not any(each.waits for each in transitions)

    async def _report(
        self, profile: ReplicaProfile, conditions: Iterable[Condition | None], running: Counts | None = None
    ) -> None:
        old, generation = profile.status, profile.metadata.generation
        counts = running or (old.online_replicas, old.cutoff_replicas, old.standby_replicas)
        present = noted(list(filter(None, conditions)), self._writer.pause_on(profile))
        status = ProfileStatus(generation, *counts, stamped(present, old.conditions, generation, clock.now()))
        await self._writer.set_status(REPLICA_PROFILE, profile, status)

    def _strays(self, key: Key, workload: Workload) -> list[Pod]:
        """Parked for an earlier target."""
        ours = {pod.key for pod in workload.pods}
        return [pod for pod in self._parked[key] if pod.key not in ours]

    def _context(self, key: Key) -> Context:
        ranges = self._cache[LIMIT_RANGE].in_namespace[key.namespace]
        profile = self._profiles.get(key)
        pause = self._writer.pause_on(profile) if profile else self._service.pauses.on(key.namespace, ())
        return Context(key.name, clock.now(), _WAKE_PERIODS * self._period, ranges, pause)

    def _keys(self) -> set[Key]:
        return {*self._profiles.keys(), *(key for key in self._parked.values() if isinstance(key, Key))}

    def _parked_by(self, pod: Pod) -> list[Key]:
        name, scopes = pod.metadata.annotations.get(PARKED_BY), self._service.settings.scopes
        return [Key(pod.key.namespace, name)] if name and {"", pod.key.namespace} & set(scopes) else []

    def _on_profile(self, profile: ReplicaProfile) -> None:
        self._controller.add(
            profile.key, after=0 if _has_new_spec(profile) or profile.metadata.deletion_timestamp else _BATCH
        )
        self._on_claim(profile)

    def _on_claim(self, claimant: ReplicaProfile | HorizontalPodAutoscaler) -> None:
        if self._cache.caught_up:
            target = claimant.spec.scale_target_ref
            for profile in self._rivals.profiles_near(claimant.key.namespace, (target.kind, target.name)):
                self._controller.add(profile.key, after=_BATCH)

    def _on_namespace(self, namespace: str) -> None:
        for profile in self._profiles.in_namespace[namespace]:
            self._controller.add(profile.key, after=_BATCH)

    def _on_target(self, namespace: str, name: str) -> None:
        if self._cache.caught_up:
            for profile in self._profiles_of[Key(namespace, name)]:
                self._controller.add(profile.key, after=_BATCH)

    def _on_pod(self, pod: Pod) -> None:
        """A kind whose pods do not lead back to it is polled."""
        for owner in owners_of(pod, self._lookup):
            self._on_target(pod.key.namespace, owner.name)


def _has_new_spec(profile: ReplicaProfile) -> bool:
    return profile.metadata.generation != profile.status.observed_generation
