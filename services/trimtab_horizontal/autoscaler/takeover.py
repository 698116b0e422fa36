"""Squares what an IHPA remembers with its workload as it is now, which others may have scaled meanwhile."""

import dataclasses

from msgspec.structs import replace

from trimtab.api.horizontal.fields import Static
from trimtab_horizontal import zero
from trimtab_horizontal.autoscaler.plan import Observed, as_found
from trimtab_horizontal.autoscaler.providers import Dynamic
from trimtab_horizontal.workload import Workload


def needs_workload(observed: Observed) -> bool:
    """While its profile is at work and its portraits have seen that profile's count, the profile tells enough."""
    profile = observed.profile
    if profile is None or profile.spec.paused or zero.recorded(profile) is zero.THEIRS:
        return True
    return any(each.measured_at not in (None, profile.spec.online_replicas) for each in observed.portraits.values())


def with_workload(observed: Observed, workload: Workload) -> Observed:
    autoscaler, profile = observed.autoscaler, observed.profile
    if zero.record_for(profile, workload.replicas) is zero.THEIRS:
        return dataclasses.replace(observed, is_switched_off=True)
    if profile and profile.spec.paused:
        autoscaler, profile = as_found(autoscaler, profile, workload)
    portraits = {type_: rebased(each, workload.online_replicas) for type_, each in observed.portraits.items()}
    return dataclasses.replace(
        observed, autoscaler=autoscaler, profile=profile, replicas=workload.replicas, portraits=portraits
    )


def rebased(portrait: Dynamic, online: int) -> Dynamic:
    """A value that was worked out at another count keeps only its direction, until its algorithm runs again."""
    data, measured_at = portrait.data, portrait.measured_at
    if data is None or data.static is None or measured_at is None:
        return portrait
    asked = data.static.replicas
    replicas = max(asked, online) if asked > measured_at else min(asked, online) if asked < measured_at else online
    if replicas == asked:
        return portrait
    return portrait._replace(data=replace(data, static=Static(replicas)), pending=True)
