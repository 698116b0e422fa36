"""Gives each SLA that bounds its replicas an IHPA, unless the user's own has an Agreement provider."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from trimtab.api.conditions import condition
from trimtab.api.horizontal.autoscaler import Autoscaler, AutoscalerSpec, Provider
from trimtab.api.horizontal.fields import Reference
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.horizontal.portrait import Algorithm, PortraitSpec
from trimtab.api.kinds import POD, REPLICA_SET, SLA
from trimtab.api.meta import Key
from trimtab.api.names import NAME_LIMIT, shorten
from trimtab.api.owners import Lookup, lacks_replica_set, scale_target_of
from trimtab.api.pod import Pod
from trimtab.api.relations import by_controller, by_target
from trimtab.api.sla import SCALING, ServiceLevelAgreement
from trimtab.kube.client import ignoring
from trimtab.messages.nodescales import Entry
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.service import Service
from trimtab_horizontal.agreement import status
from trimtab_horizontal.agreement.portrait import AGREEMENT
from trimtab_horizontal.role import FOR_AGREEMENTS
from trimtab_horizontal.workload import same_target
from trimtab_horizontal.writer import Writer

_PROVIDER = Provider(
    "Dynamic", priority=1, dynamic=PortraitSpec(portrait_type=AGREEMENT, algorithm=Algorithm(AGREEMENT))
)
_LOOK_EVERY = 3  # periods


class Agreements:
    def __init__(self, service: Service, writer: Writer, grants: NodeScalesCache, period: float) -> None:
        self._cache, self._writer, self._grants, self._period = service.cache, writer, GrantsBySla(grants), period
        self._owned_by = self._cache[IHPA].index(by_controller)
        self._autoscalers_of = self._cache[IHPA].index(by_target)
        controller = service.controller(
            "agreement", self.reconcile, keys=self._cache[SLA].keys, needs=FOR_AGREEMENTS, kind=SLA
        )
        self._cache[SLA].on_change(lambda sla: controller.add(sla.key, after=period / 5))

    async def reconcile(self, key: Key) -> float | None:
        if (sla := self._cache[SLA].get(key)) is None:
            return None  # its IHPA goes with it, and leaves the count as it is
        with ignoring(404):
            await self._serve(sla)
        return _LOOK_EVERY * self._period if sla.spec.replica_bounds else None

    async def _serve(self, sla: ServiceLevelAgreement) -> None:
        own = next(iter(self._owned_by[sla.key.namespace, sla.metadata.uid]), None)
        if (bounds := sla.spec.replica_bounds) is None:
            await self._stand_down(sla, own)
            return
        entries = self._grants.entries(sla.key)
        if older := older_counter(sla, entries, self._cache[SLA].get):
            await self._stand_down(
                sla, own, "OlderAgreement", f"the older {SLA.name} {older} sets the count of its pods"
            )
        elif not (targets := self._targets(entries)):
            # An invalid SLA has no measured pods either. Whatever was set up stays, and holds the count.
            await status.report(self._writer, sla, condition(SCALING, None, "NoPods", "none of its pods is measured"))
        elif len(targets) > 1 or (target := targets[0]) is None:
            names = ", ".join(sorted(str(each or "no workload") for each in targets))
            await self._stand_down(
                sla, own, "NoSingleWorkload", f"a count needs one workload, and its pods belong to {names}"
            )
        elif users := [
            each
            for each in self._autoscalers_of[Key(sla.key.namespace, target.name)]
            if each is not own and same_target(each.spec.scale_target_ref, target)
        ]:
            if any(map(_has_provider, users)):
                await self._remove(own)
            else:
                remedy = f"give it a Dynamic provider whose portraitType and algorithm are {AGREEMENT}"
                await self._stand_down(
                    sla, own, "ConflictingAutoscaler", f"the IHPA {users[0].key.name} scales {target}; {remedy}"
                )
        elif bounds[0] <= bounds[1]:
            await self._keep(sla, own, AutoscalerSpec(target, *bounds, (_PROVIDER,), scale_mode=sla.spec.mode))

    async def _keep(self, sla: ServiceLevelAgreement, own: Autoscaler | None, spec: AutoscalerSpec) -> None:
        """Only these fields are ours, so a user may add gray strategies and checkers, or pause it."""
        fields = ("scale_target_ref", "min_replicas", "max_replicas", "scale_mode", "portrait_providers")
        if own and all(getattr(own.spec, field) == getattr(spec, field) for field in fields):
            return
        body = msgspec.to_builtins(spec) | {"scaleMode": spec.scale_mode}
        if own:
            await self._writer.patch(IHPA, own, {"spec": body})
        else:
            owner = msgspec.structs.replace(SLA.reference(sla), controller=True)
            metadata = {"name": shorten(f"{sla.key.name}-sla", NAME_LIMIT), "ownerReferences": [owner]}
            await self._writer.create(IHPA, sla.key.namespace, {"metadata": metadata, "spec": body})

    async def _stand_down(
        self, sla: ServiceLevelAgreement, own: Autoscaler | None, reason: str = "", message: str = ""
    ) -> None:
        await self._remove(own)
        await status.report(self._writer, sla, condition(SCALING, False, reason, message) if reason else None)

    async def _remove(self, own: Autoscaler | None) -> None:
        if own and not own.metadata.deletion_timestamp:
            await self._writer.delete(IHPA, own)

    def _targets(self, entries: Sequence[Entry]) -> list[Reference | None]:
        uids = {entry.key: entry.uid for entry in entries}
        pods = (pod for key, uid in uids.items() if (pod := self._cache[POD].get(key)) and pod.metadata.uid == uid)
        return workloads_of(pods, self._cache.lookup(REPLICA_SET))


def older_counter(
    sla: ServiceLevelAgreement, entries: Sequence[Entry], sla_named: Callable[[Key], ServiceLevelAgreement | None]
) -> str:
    """The SLA for another container of these pods that sets their count; empty if there is none."""
    for name in sorted({entry.counted_by for entry in entries if entry.counted_by}):
        other = sla_named(Key(sla.key.namespace, name))
        if other and other.spec.replica_bounds:  # the entries may date from before an edit
            return name
    return ""


def workloads_of(pods: Iterable[Pod], lookup: Lookup) -> list[Reference | None]:
    """None stands for bare pods. A pod that outlasts its ReplicaSet, as after a rollout, is no second workload."""
    targets = (scale_target_of(pod, lookup) for pod in pods if not lacks_replica_set(pod, lookup))
    return list({Reference(each.kind, each.name, each.api_version) if each else None for each in targets})


def _has_provider(autoscaler: Autoscaler) -> bool:
    return any(each.dynamic and each.dynamic.algorithm.type == AGREEMENT for each in autoscaler.spec.portrait_providers)
