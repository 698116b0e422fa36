"""Keeps a portrait for each Dynamic provider of an IHPA, and reads what it says."""

from datetime import datetime

import msgspec

from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT
from trimtab.api.horizontal.portrait import REACTIVE, HorizontalPortrait, HorizontalPortraitSpec, PortraitSpec
from trimtab.api.meta import Key, find_condition
from trimtab.api.names import NAME_LIMIT, shorten
from trimtab.api.relations import by_controller
from trimtab.kube.client import ApiError, ignoring
from trimtab.runtime.service import Service
from trimtab_horizontal.autoscaler.ownership import is_anothers, is_owned, owned_metadata
from trimtab_horizontal.autoscaler.providers import Dynamic
from trimtab_horizontal.futile import UNSUPPORTED
from trimtab_horizontal.portrait.reconciler import Portraits
from trimtab_horizontal.whole import read_whole
from trimtab_horizontal.workload import same_target
from trimtab_horizontal.writer import Writer, merge_patch

# A job's template is not on the bus, so a portrait says which generation of the IHPA it is a copy of.
_COPIED_FROM = "trimtab.io/autoscaler-generation"


def portrait_key(autoscaler: Key, portrait_type: str) -> Key:
    name = f"{autoscaler.name}-{portrait_type.lower()}"
    return Key(autoscaler.namespace, shorten(name, NAME_LIMIT - len("-result")))


class OwnedPortraits:
    def __init__(self, service: Service, writer: Writer, runs: Portraits) -> None:
        self._kube, self._portraits = service.kube, service.cache[PORTRAIT]
        self._writer, self._runs = writer, runs
        self._owned_by = self._portraits.index(by_controller)

    async def keep(self, autoscaler: Autoscaler, now: datetime) -> dict[str, Dynamic]:
        """Returns what each has to say, by its type."""
        wanted = {
            portrait_key(autoscaler.key, provider.dynamic.portrait_type): (index, provider.dynamic)
            for index, provider in enumerate(autoscaler.spec.portrait_providers)
            if provider.type == "Dynamic" and provider.dynamic
        }
        for portrait in self._owned_by[autoscaler.key.namespace, autoscaler.metadata.uid]:
            stays = portrait.key in wanted and _has_same_target(portrait, autoscaler)
            if not (stays or portrait.metadata.deletion_timestamp):
                await self._writer.delete(PORTRAIT, portrait)
        found = {}
        for key, (index, spec) in wanted.items():
            try:
                found[spec.portrait_type] = await self._keep_one(autoscaler, key, index, spec, now)
            except ApiError as error:
                if error.code in (404, 409):
                    raise
                found[spec.portrait_type] = Dynamic(failure=f"its portrait cannot be written: {error.message}")
        return found

    async def _keep_one(
        self, autoscaler: Autoscaler, key: Key, index: int, spec: PortraitSpec, now: datetime
    ) -> Dynamic:
        if stub := self._portraits.stubs.get(key):
            return Dynamic(failure=f"the HorizontalPortrait {key.name}: {stub.problem}")
        portrait = self._portraits.get(key)
        if portrait and is_anothers(portrait, autoscaler):
            return Dynamic(failure=f"the HorizontalPortrait {key.name} has another owner")
        if portrait and is_owned(portrait, autoscaler):
            if portrait.metadata.deletion_timestamp or not _has_same_target(portrait, autoscaler):
                return Dynamic(pending=True)  # its successor comes when it has gone
            copy = HorizontalPortraitSpec(
                scale_target_ref=autoscaler.spec.scale_target_ref, **msgspec.structs.asdict(spec)
            )
            if portrait.spec == copy and _is_copied_from(portrait, autoscaler):
                return self._view(portrait, now)
        return self._view(await self._copy(autoscaler, key, index), now)

    async def _copy(self, autoscaler: Autoscaler, key: Key, index: int) -> HorizontalPortrait:
        whole = (await read_whole(self._kube, IHPA, autoscaler))["spec"]
        spec = whole["portraitProviders"][index]["dynamic"] | {"scaleTargetRef": whole["scaleTargetRef"]}
        mark = {"annotations": {_COPIED_FROM: str(autoscaler.metadata.generation)}}
        stored = b""
        with ignoring(404):
            stored = await self._kube.request("GET", PORTRAIT.path(*key))
        if not stored:
            metadata = {"name": key.name} | mark | owned_metadata(autoscaler, None)
            return await self._writer.create(PORTRAIT, key.namespace, {"metadata": metadata, "spec": spec})

        old = msgspec.json.decode(stored, type=HorizontalPortrait)
        if is_anothers(old, autoscaler):
            raise ApiError(409, "the portrait has another owner")
        changes = merge_patch(msgspec.json.decode(stored)["spec"], spec)
        if not changes and _is_copied_from(old, autoscaler):
            return old
        metadata = mark | owned_metadata(autoscaler, old)
        return await self._writer.patch(PORTRAIT, old, {"metadata": metadata, "spec": changes})

    def _view(self, portrait: HorizontalPortrait, now: datetime) -> Dynamic:
        data, generated = portrait.status.portrait_data, find_condition(portrait.status.conditions, "PortraitGenerated")
        ignored = find_condition(portrait.status.conditions, UNSUPPORTED)
        futile = ignored.message if ignored else ""
        if generated and generated.status == "False":
            return Dynamic(data, generated.message or generated.reason, futile=futile)
        if not portrait.spec.external_generator_name:
            if self._runs.is_current(portrait):
                return Dynamic(data, measured_at=self._runs.measured_at(portrait.key), futile=futile)
            is_for_old_spec = portrait.status.observed_generation != portrait.metadata.generation
            is_void = is_for_old_spec and portrait.spec.portrait_type == REACTIVE  # its target may have moved
            return Dynamic(None if is_void else data, pending=True, futile=futile)
        if not (data or portrait.status.conditions):
            return Dynamic(futile=f"{portrait.spec.external_generator_name} has written nothing to its portrait")
        if portrait.spec.portrait_type == REACTIVE and data and data.expire_time and data.expire_time <= now:
            return Dynamic(data, f"{portrait.spec.external_generator_name} has let its count expire")
        return Dynamic(data)


def _has_same_target(portrait: HorizontalPortrait, autoscaler: Autoscaler) -> bool:
    """What a portrait knows of one workload is nothing to another, so it is replaced."""
    return same_target(portrait.spec.scale_target_ref, autoscaler.spec.scale_target_ref)


def _is_copied_from(portrait: HorizontalPortrait, autoscaler: Autoscaler) -> bool:
    generation = portrait.metadata.annotations.get(_COPIED_FROM)
    return is_owned(portrait, autoscaler) and generation == str(autoscaler.metadata.generation)
