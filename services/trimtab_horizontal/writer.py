"""Every write of the service: within its budget and the pauses, and only to the object as it was seen."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from trimtab.api.conditions import stamped
from trimtab.api.horizontal.autoscaler import AutoscalerStatus
from trimtab.api.horizontal.fields import FINALIZER
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.horizontal.portrait import PortraitStatus
from trimtab.api.horizontal.profile import ProfileStatus, ReplicaProfile
from trimtab.api.kinds import POD, SLA, Kind, T
from trimtab.api.meta import Condition, Key, Object
from trimtab.api.pause import ActivePause, Target, parties_to_pod, releases
from trimtab.api.pod import Pod
from trimtab.api.sla import ServiceLevelAgreement, SlaStatus
from trimtab.kube.client import ApiError
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import status_verdict
from trimtab.runtime import clock
from trimtab.runtime.events import Recorder
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log
from trimtab_horizontal.failure import INVALID, deserves_warning, unready
from trimtab_horizontal.parties import parties_to
from trimtab_horizontal.verdicts import ROUTINE, Scaler, relatives
from trimtab_horizontal.workload import Workload
from trimtab_horizontal.workloads import read_scale

_ATTEMPTS_TO_GROW = 10  # a scale's version also moves with each write of its workload's status
_EVENT_SOURCES: dict[Kind[Any], str] = {
    IHPA: "ihpa_controller",
    PORTRAIT: "horizontal_portrait_controller",
    REPLICA_PROFILE: "replica_profile_controller",
    SLA: "trimtab-horizontal",
}


def merge_patch(old: Any, new: Any) -> Any:
    """What turns one JSON value into the other."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = {key: merge_patch(old.get(key), value) for key, value in new.items() if old.get(key) != value}
    return dict.fromkeys(old.keys() - new.keys()) | changed


class Writer:
    def __init__(self, service: Service, writes_per_second: float) -> None:
        self._service, self._kube, self.journal = service, service.kube, service.journal
        self._budget = service.budget(writes_per_second)
        self._events = {
            kind: Recorder(self._kube, source, self._budget, service.problems)
            for kind, source in _EVENT_SOURCES.items()
        }

    def pause_on(self, resource: Scaler, *others: Target) -> ActivePause | None:
        return self._service.pauses.on(resource.key.namespace, [*self._parties(resource), *others])

    async def check_pauses(self, pod: Pod, profile: ReplicaProfile | None) -> None:
        """Before a pod is taken out of service. Raises PausedError."""
        parties = parties_to_pod(pod) + (self._parties(profile) if profile else [])
        await self._service.pauses.check(pod.key.namespace, parties, shrinks=True)

    async def create(self, kind: Kind[T], namespace: str, body: Mapping[str, Any]) -> T:
        await self._budget.spend()
        return await self._kube.create(kind, namespace, body)

    async def apply(self, kind: Kind[T], key: Key, body: Mapping[str, Any], subresource: str = "") -> T:
        await self._budget.spend()
        return await self._kube.apply(kind, key, body, subresource)

    async def patch(
        self, kind: Kind[T], seen: T, body: Mapping[str, Any], subresource: str = "", *, urgent: bool = False
    ) -> T:
        """What adds capacity is urgent. An object seen without a resourceVersion need only be the same one."""
        await self._budget.spend(urgency=urgent)
        identity = {"uid": seen.metadata.uid, "resourceVersion": seen.metadata.resource_version}
        metadata = {name: value for name, value in identity.items() if value} | body.get("metadata", {})
        return await self._kube.patch(kind, seen.key, {**body, "metadata": metadata}, subresource)

    async def delete(self, kind: Kind[T], seen: T) -> None:
        await self._budget.spend()
        await self._kube.delete(kind, seen)

    async def evict(self, seen: Pod, *slas: str) -> None:
        await self._budget.spend()
        await self._service.pauses.check(seen.key.namespace, parties_to_pod(seen, *slas), shrinks=True)
        await self._kube.evict(seen)

    async def delete_pod(self, pod: Pod, profile: ReplicaProfile | None) -> None:
        await self._budget.spend()
        await self.check_pauses(pod, profile)
        await self._kube.delete(POD, pod)

    async def scale(self, workload: Workload, replicas: int, profile: ReplicaProfile) -> None:
        """An increase names its version too: one that lands late, after a greater one, would be a decrease."""
        grows, seen = replicas > workload.replicas, workload.scale
        await self._budget.spend(urgency=grows)
        for retries_left in reversed(range(_ATTEMPTS_TO_GROW if grows else 1)):
            await self._service.pauses.check(profile.key.namespace, self._parties(profile), shrinks=not grows)
            metadata = {"uid": seen.metadata.uid, "resourceVersion": seen.metadata.resource_version}
            body = {"metadata": metadata, "spec": {"replicas": replicas}}
            try:
                await self._kube.patch(workload.kind, workload.key, body, "scale")
                return
            except ApiError as error:
                if error.code != 409 or not retries_left:
                    raise
                seen = await read_scale(self._kube, workload.kind, workload.key)
                if (seen.metadata.uid, seen.spec) != (workload.scale.metadata.uid, workload.scale.spec):
                    raise

    async def set_finalizer(self, kind: Kind[T], seen: T, *, present: bool) -> T:
        """What is released gets none, since nothing may be there to remove it."""
        present = present and not (isinstance(seen, Scaler) and releases(self.pause_on(seen)))
        if (FINALIZER in seen.metadata.finalizers) == present:
            return seen
        finalizers = [name for name in seen.metadata.finalizers if name != FINALIZER] + [FINALIZER] * present
        return await self.patch(kind, seen, {"metadata": {"finalizers": finalizers}})

    async def set_status(
        self, kind: Kind[Any], seen: Scaler, status: AutoscalerStatus | PortraitStatus | ProfileStatus
    ) -> None:
        """Also warns of each failure that the conditions report anew."""
        self.note_status(kind, seen, status.conditions)
        if status == seen.status:
            return
        changes = merge_patch(msgspec.to_builtins(seen.status), msgspec.to_builtins(status))
        written = await self.patch(kind, seen, {"status": changes}, "status")
        known = {(each.reason, each.message) for each in seen.status.conditions}
        for each in written.status.conditions:
            if deserves_warning(each.reason) and (each.reason, each.message) not in known:
                known.add((each.reason, each.message))
                occasion = f"{each.observed_generation}/{each.last_transition_time}"
                await self.warn(kind, seen, each.reason, each.message, occasion=occasion)

    async def report_on(self, sla: ServiceLevelAgreement, status: SlaStatus, part: str = "") -> None:
        """Each `part` owns its fields. A report holds nothing up, and the next pass writes it again."""
        await self._budget.spend()
        with suppress(ApiError):
            body = {"metadata": {"uid": sla.metadata.uid}, "status": status}
            await self._kube.apply(SLA, sla.key, body, "status", part)

    def note_status(self, kind: Kind[Any], seen: Scaler, conditions: Sequence[Condition]) -> None:
        self.journal.stance(status_verdict(Reference.to(kind, seen.key), conditions, relatives(seen), ROUTINE))

    async def announce(self, kind: Kind[T], subject: T, reason: str, message: str) -> None:
        log.info(reason, kind=kind.name, object=str(subject.key), change=message)
        occasion = subject.metadata.resource_version
        await self._events[kind].once(kind, subject, "Normal", reason, message, occasion=occasion)

    async def warn(self, kind: Kind[T], subject: T, reason: str, message: str, *, occasion: str) -> None:
        log.warning(reason, kind=kind.name, object=str(subject.key), cause=message)
        await self._events[kind].once(kind, subject, "Warning", reason, message, occasion=occasion)

    async def report_unreadable(self, kind: Kind[Any], key: Key) -> None:
        """An object that the bus cannot carry is left as it is, and can still be deleted."""
        stub, plain = self._service.cache[kind].stubs.get(key), replace(kind, type=Object)
        if stub is None or (seen := await self._kube.get(plain, key)) is None:
            return
        if seen.metadata.deletion_timestamp:
            await self.set_finalizer(plain, seen, present=False)
        elif self._service.problems.is_new(stub):
            conditions = stamped(unready(INVALID, stub.problem), (), stub.generation, clock.now())
            status = {"observedGeneration": stub.generation, "conditions": conditions}
            await self.patch(plain, seen, {"status": status}, "status")

    def _parties(self, resource: Scaler) -> list[Target]:
        return parties_to(resource, self._service.cache[IHPA].get)
