"""The two objects that a set keeps for all its servers: a PodProbeMarker and a PodDisruptionBudget."""

from typing import Any

import msgspec

from trimtab.api.game import keys
from trimtab.api.game.kinds import POD_PROBE_MARKER, WHOLE_SET
from trimtab.api.game.quality import PodProbeMarker
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.kinds import BUDGET, Kind
from trimtab.api.meta import Key, Object
from trimtab.api.policy import BudgetSpec, PodDisruptionBudget
from trimtab.api.schema import Json
from trimtab.api.selector import LabelSelector, Requirement
from trimtab_gameserver.actions import Action, Apply, Confirm, Delete, Event, Patch, owned_by
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.stored import fingerprint

_BUDGET_HASH = keys.OURS + "budget-hash"
_UNREACHABLE = 1_000_000


def probe_marker(
    owner: GameServerSet, update: Revision, found: PodProbeMarker | None, *, delegate: bool
) -> list[Action]:
    probes = [
        {
            "name": quality.name,
            "containerName": quality.container_name or next(iter(update.containers)),
            "podConditionType": keys.GAME + quality.name,
            "probe": msgspec.to_builtins(quality.with_defaults()),
        }
        for quality in owner.spec.service_qualities
    ]
    spec = {"selector": {"matchLabels": {keys.OWNER: owner.metadata.name}}, "probes": probes}
    actions = _keep(owner, POD_PROBE_MARKER, owner.key, found, spec if probes and delegate else None, keys.PROBES_HASH)
    if any(isinstance(action, Apply) for action in actions):
        reason, verb = ("UpdatePpm", "updated") if found else ("CreatePpm", "created")
        occasion = owner.metadata.resource_version
        actions.append(Event(WHOLE_SET, owner, "Normal", reason, f"{verb} the PodProbeMarker", occasion))
    return actions


def budget_key(owner: Key) -> Key:
    return Key(owner.namespace, f"{owner.name}-protected")


def disruption_budget(owner: GameServerSet, found: PodDisruptionBudget | None) -> list[Action]:
    """It selects every pod that is not labelled as unprotected, and asks for more than a set can have.

    `maxUnavailable: 0` would count from `replicas`, and allow an eviction for each match beyond that.
    """
    selector = LabelSelector({keys.OWNER: owner.metadata.name}, (Requirement(keys.PROTECTED, "NotIn", ("false",)),))
    wanted = BudgetSpec(selector, min_available=_UNREACHABLE)
    spec = msgspec.to_builtins(wanted) if owner.spec.protected_ops_states else None
    if spec and found:
        controller = found.metadata.controller
        orphaned = controller is None and _BUDGET_HASH in found.metadata.annotations
        edited = controller is not None and controller.uid == owner.metadata.uid and found.spec != wanted
        if orphaned or edited:  # an apply would leave the editor's fields in place
            about = {"annotations": {_BUDGET_HASH: fingerprint(spec)}, "ownerReferences": owned_by(WHOLE_SET, owner)}
            cleared = {"maxUnavailable": None, "unhealthyPodEvictionPolicy": None}
            return [Patch(BUDGET, found, {"metadata": about, "spec": spec | cleared}, fenced=False)]
    return _keep(owner, BUDGET, budget_key(owner.key), found, spec, _BUDGET_HASH)


def _keep(
    owner: GameServerSet, kind: Kind[Any], key: Key, found: Object | None, spec: Json | None, hash_key: str
) -> list[Action]:
    controller = found.metadata.controller if found else None
    if found and not (controller and (controller.kind, controller.name) == (WHOLE_SET.name, owner.metadata.name)):
        message = f"the {kind.name} {key.name} belongs to someone else, and is left alone"
        return [Event(WHOLE_SET, owner, "Warning", "NameTaken", message)] if spec else []
    if found and controller and (spec is None or controller.uid != owner.metadata.uid):
        return [Delete(kind, found)]
    if spec is None or (found and found.metadata.annotations.get(hash_key) == fingerprint(spec)):
        return []
    about = {"annotations": {hash_key: fingerprint(spec)}, "ownerReferences": owned_by(WHOLE_SET, owner)}
    return [Confirm(kind, key, found), Apply(kind, key, {"metadata": about, "spec": spec})]
