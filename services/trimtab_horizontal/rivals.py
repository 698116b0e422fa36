"""The count of some pods has one owner: an HPA on any of their owners, or else the oldest ReplicaProfile on one."""

from datetime import UTC, datetime
from typing import Any

from trimtab.api.horizontal.fields import Reference
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.kinds import DEPLOYMENT, HPA, REPLICA_SET, STATEFUL_SET, Kind
from trimtab.api.meta import Key
from trimtab.api.relations import by_owner, by_target_kind
from trimtab.api.rivalry import Named, targets_above
from trimtab.runtime.cache import Cache
from trimtab.runtime.scale_selectors import ScaleSelectors
from trimtab_horizontal.workloads import Workloads

CLAIMANTS = (HPA, IHPA, REPLICA_PROFILE)  # whose targets' selectors are needed

_WORKLOADS: tuple[Kind[Any], ...] = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET)


class Rivals:
    def __init__(self, cache: Cache, workloads: Workloads, selectors: ScaleSelectors) -> None:
        self._cache, self._workloads, self.selectors = cache, workloads, selectors
        self._hpas, self._profiles = cache[HPA].index(by_target_kind), cache[REPLICA_PROFILE].index(by_target_kind)
        self._children = {kind.name: cache[kind].index(by_owner) for kind in _WORKLOADS}
        self._lookup = cache.lookup(*_WORKLOADS)

    def of(self, key: Key, target: Reference, ours: ReplicaProfile | None) -> str:
        """Why the profile `key`, which may be yet to be made, may not scale the target; empty if it may."""
        for kind, name in self.related(key.namespace, (target.kind, target.name)):
            if hpas := self._hpas[key.namespace, kind, name]:
                return _conflict(f"the {HPA.name} {min(hpa.key.name for hpa in hpas)}", (kind, name), target)
        return self.older_profile(key, target, ours)

    def older_profile(self, key: Key, target: Reference, ours: ReplicaProfile | None) -> str:
        others = [each for each in self.profiles_near(key.namespace, (target.kind, target.name)) if each.key != key]
        oldest = min(others, key=_seniority, default=None)
        if oldest is None or (ours and _seniority(ours) < _seniority(oldest)):
            return ""
        theirs = oldest.spec.scale_target_ref
        return _conflict(f"the older {REPLICA_PROFILE.name} {oldest.key.name}", (theirs.kind, theirs.name), target)

    def profiles_near(self, namespace: str, target: Named) -> list[ReplicaProfile]:
        return [profile for each in self.related(namespace, target) for profile in self._profiles[namespace, *each]]

    def related(self, namespace: str, target: Named) -> list[Named]:
        """The target, and every other owner of its pods, above it or below it."""
        selectors, found = self.selectors.in_namespace(namespace), [target]
        for owner in found:  # it grows as the walk goes down
            for kind, children in self._children.items():
                below = [(kind, child.key.name) for child in children[namespace, *owner]]
                found += [each for each in below if each not in found]
        for built_in in _WORKLOADS:
            if built_in.name == target[0] and (workload := self._cache[built_in].get(Key(namespace, target[1]))):
                found += targets_above(workload, workload.spec.template.metadata.labels, self._lookup, selectors)
        pods = self._workloads.selected(namespace, selectors[target]) if target in selectors else []
        for pod in {pod.metadata.owner_references: pod for pod in pods}.values():
            if target in (above := targets_above(pod, pod.metadata.labels, self._lookup, selectors)):
                found += above
        return list(dict.fromkeys(found))


def _conflict(rival: str, theirs: Named, ours: Reference) -> str:
    relation = "" if theirs == (ours.kind, ours.name) else f", which has the pods of {ours}"
    return f"spec.scaleTargetRef: {rival} scales {'/'.join(theirs)}{relation}; delete one"


def _seniority(profile: ReplicaProfile) -> tuple[datetime, str]:
    return profile.metadata.creation_timestamp or datetime.max.replace(tzinfo=UTC), profile.key.name
