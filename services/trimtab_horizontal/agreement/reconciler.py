"""Gives each SLA that bounds its replicas an IHPA, unless the user's own has an Agreement provider."""

from collections.abc import Callable, Sequence

import msgspec

from trimtab.api.conditions import condition
from trimtab.api.horizontal.autoscaler import Autoscaler, AutoscalerSpec
from trimtab.api.horizontal.fields import Reference
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import POD, REPLICA_SET, SLA
from trimtab.api.meta import Key, find_condition
from trimtab.api.names import NAME_LIMIT, shorten
from trimtab.api.relations import by_controller, by_target
from trimtab.api.sla import SCALING, ServiceLevelAgreement
from trimtab.kube.client import ignoring
from trimtab.messages.nodescales import Entry
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.service import Service
from trimtab_horizontal import zero
from trimtab_horizontal.agreement import status
from trimtab_horizontal.agreement.plan import (
    AGREEMENT,
    counted_workload,
    has_additions,
    provider_in,
    scalable,
    users_providers,
    with_our_provider,
    workloads_of,
)
from trimtab_horizontal.failure import CONFLICT, INVALID
from trimtab_horizontal.role import FOR_AGREEMENTS
from trimtab_horizontal.whole import read_whole
from trimtab_horizontal.workload import same_target
from trimtab_horizontal.writer import Writer

_LOOK_EVERY = 3  # periods
_UNSCALABLE = ("FailedGetScale", "InvalidSelector", INVALID)


class Agreements:
    def __init__(self, service: Service, writer: Writer, grants: NodeScalesCache, period: float) -> None:
        self._cache, self._writer, self._grants, self._period = service.cache, writer, GrantsBySla(grants), period
        self._kube = service.kube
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
        entries, is_serving = self._grants.entries(sla.key), own is not None and provider_in(own) is not None
        workloads = self._targets(entries)
        target = counted_workload(sla.key.name, workloads, own.spec.scale_target_ref if own else None)
        if older := older_counter(sla, entries, self._cache[SLA].get):
            await self._stand_down(
                sla, own, "OlderAgreement", f"the older {SLA.name} {older} sets the count of its pods"
            )
        elif target:
            await self._count(sla, own, target, bounds)
        elif scalable(workloads) or (workloads and not is_serving):
            names = ", ".join(sorted(str(each or "no workload") for each in workloads))
            cause = f"a count needs one workload that can be scaled, and its pods belong to {names}"
            await self._stand_down(sla, own, "NoSingleWorkload", cause)
        elif not _is_explained(sla):
            # An invalid SLA has no measured pods either. Whatever was set up stays, and holds the count.
            await status.report(self._writer, sla, condition(SCALING, None, "NoPods", "none of its pods is measured"))

    async def _count(
        self, sla: ServiceLevelAgreement, own: Autoscaler | None, target: Reference, bounds: tuple[int, int]
    ) -> None:
        others = self._autoscalers_of[Key(sla.key.namespace, target.name)]
        others = [each for each in others if each is not own and same_target(each.spec.scale_target_ref, target)]
        if serving := next(filter(provider_in, others), None):
            await self._retire(own)
        elif rival := next((each for each in others if each.spec.scale_mode == "Auto"), None):
            remedy = f"give it a Dynamic provider whose portraitType and algorithm are {AGREEMENT}"
            await self._stand_down(sla, own, CONFLICT, f"the IHPA {rival.key.name} scales {target}; {remedy}")
        elif own is None and self._cache[IHPA].get(key := _autoscaler_key(sla)):
            await self._stand_down(sla, own, CONFLICT, f"its IHPA cannot be made, since the name {key.name} is taken")
        elif bounds[0] <= bounds[1]:
            await self._keep(sla, own, AutoscalerSpec(target, *bounds, (), scale_mode=sla.spec.mode))
            serving = own
        # A portrait reports the rest, but none can run for a workload whose scale cannot be read.
        stuck = find_condition(serving.status.conditions, "Stalled") if serving else None
        if serving and stuck and stuck.reason in _UNSCALABLE:
            await status.report(self._writer, sla, status.stalled(serving, stuck))

    async def _keep(self, sla: ServiceLevelAgreement, own: Autoscaler | None, spec: AutoscalerSpec) -> None:
        """Only these fields and one provider are ours. All else that a user adds stays."""
        fields = ("scale_target_ref", "min_replicas", "max_replicas", "scale_mode")
        if own and provider_in(own) and all(getattr(own.spec, field) == getattr(spec, field) for field in fields):
            return
        body = msgspec.to_builtins(spec) | {"scaleMode": spec.scale_mode, "portraitProviders": with_our_provider([])}
        if own is None:
            owner = msgspec.structs.replace(SLA.reference(sla), controller=True)
            metadata = {"name": _autoscaler_key(sla).name, "ownerReferences": [owner]}
            await self._writer.create(IHPA, sla.key.namespace, {"metadata": metadata, "spec": body})
            return
        providers = (await read_whole(self._kube, IHPA, own))["spec"]["portraitProviders"]
        body["portraitProviders"] = providers if provider_in(own) else with_our_provider(providers)
        await self._writer.patch(IHPA, own, {"spec": body})

    async def _stand_down(
        self, sla: ServiceLevelAgreement, own: Autoscaler | None, reason: str = "", message: str = ""
    ) -> None:
        await self._retire(own)
        await status.report(self._writer, sla, condition(SCALING, False, reason, message) if reason else None)

    async def _retire(self, own: Autoscaler | None) -> None:
        """One that a user has added to waits in Preview, without our provider, until the SLA counts again."""
        if own is None or own.metadata.deletion_timestamp:
            return
        if own.spec.scale_mode == "Preview" and not provider_in(own):
            return
        whole = await read_whole(self._kube, IHPA, own)
        if has_additions(whole):
            spec = {"scaleMode": "Preview", "portraitProviders": users_providers(whole["spec"]["portraitProviders"])}
            await self._writer.patch(IHPA, own, {"spec": spec})
        else:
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


def _autoscaler_key(sla: ServiceLevelAgreement) -> Key:
    return Key(sla.key.namespace, shorten(f"{sla.key.name}-sla", NAME_LIMIT))


def _is_explained(sla: ServiceLevelAgreement) -> bool:
    """Whether its portrait has said why there are no pods."""
    scaling = find_condition(sla.status.conditions, SCALING)
    return scaling is not None and scaling.reason == zero.THEIRS.reason
