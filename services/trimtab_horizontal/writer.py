"""The service's own writes: of scales, finalizers, status and events, and which pauses hold each."""

from collections.abc import Sequence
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
from trimtab.kube.scale import read_scale
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import status_verdict
from trimtab.runtime import clock
from trimtab.runtime.events import Recorder
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log
from trimtab.runtime.writer import TAKEN, ApiWriter, Turn
from trimtab_horizontal.failure import INVALID, deserves_warning, unready
from trimtab_horizontal.parties import parties_to
from trimtab_horizontal.verdicts import ROUTINE, Scaler, relatives
from trimtab_horizontal.workload import Workload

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


class Writer(ApiWriter):
    def __init__(self, service: Service, writes_per_second: float) -> None:
        super().__init__(service, writes_per_second)
        self._service, self._pauses, self.journal = service, service.pauses, service.journal
        self._events = {
            kind: Recorder(self._kube, source, self.budget, service.problems) for kind, source in _EVENT_SOURCES.items()
        }

    def pause_on(self, resource: Scaler, *others: Target) -> ActivePause | None:
        return self._pauses.on(resource.key.namespace, [*self._parties(resource), *others])

    async def check_pauses(self, pod: Pod, profile: ReplicaProfile | None) -> None:
        """Before a pod is taken out of service. Raises PausedError."""
        parties = parties_to_pod(pod) + (self._parties(profile) if profile else [])
        await self._pauses.check(pod.key.namespace, parties, shrinks=True)

    async def evict(self, seen: Pod, *slas: str) -> None:
        parties = parties_to_pod(seen, *slas)
        await self.wait_for(Turn(guard=lambda: self._pauses.check(seen.key.namespace, parties, shrinks=True)))
        await self._kube.evict(seen)

    async def delete_pod(self, pod: Pod, profile: ReplicaProfile | None) -> None:
        await self.delete(POD, pod, turn=Turn(guard=lambda: self.check_pauses(pod, profile)))

    async def scale(self, workload: Workload, replicas: int, profile: ReplicaProfile) -> None:
        """An increase names its version too: one that lands late, after a greater one, would be a decrease."""
        grows, seen = replicas > workload.replicas, workload.scale
        await self.budget.spend(urgency=grows)
        for retries_left in reversed(range(_ATTEMPTS_TO_GROW if grows else 1)):
            await self._pauses.check(profile.key.namespace, self._parties(profile), shrinks=not grows)
            try:
                await self.patch(workload.kind, seen, {"spec": {"replicas": replicas}}, "scale", turn=TAKEN)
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
        body = {"metadata": sla.preconditions(fenced=False), "status": status}
        with suppress(ApiError):
            await self.apply(SLA, sla.key, body, "status", part)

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
