"""What keeps a ReplicaProfile from the counts in its spec: a ceiling, its direction, and a scale that is reverted."""

from datetime import datetime

from msgspec.structs import replace

from trimtab.api.ceilings import ceiling_of
from trimtab.api.conditions import condition
from trimtab.api.horizontal.profile import ProfileSpec, ReplicaProfile
from trimtab.api.meta import Condition, Object
from trimtab.capacity.reverts import Reverts
from trimtab_horizontal.profile.plan import wanted_counts
from trimtab_horizontal.workload import Workload


def restrained(
    profile: ReplicaProfile, workload: Workload, namespace: Object | None, reverts: Reverts, now: datetime
) -> tuple[ReplicaProfile, list[Condition]]:
    """The profile to act on, and the conditions that say why it differs."""
    ceiling, (online, cutoff, standby) = ceiling_of(namespace, "replicas", workload.replicas), profile.spec.counts
    online = min(online, ceiling.most)
    cutoff = min(cutoff, ceiling.most - online)
    standby = min(standby, ceiling.most - online - cutoff)
    spec = replace(profile.spec, online_replicas=online, cutoff_replicas=cutoff, standby_replicas=standby)
    notes = [ceiling.condition] if spec != profile.spec else _forbidden(spec, workload)

    name, wanted = f"spec.replicas of {spec.scale_target_ref}", sum(wanted_counts(spec, workload))
    standing = reverts.standing(workload.scale.metadata.uid, name, workload.replicas, wanted, now)
    if standing.held:
        spec = replace(spec, online_replicas=workload.replicas, cutoff_replicas=0, standby_replicas=0)
    return replace(profile, spec=spec), [*notes, *standing.conditions]


def _forbidden(spec: ProfileSpec, workload: Workload) -> list[Condition]:
    if (allowed := wanted_counts(spec, workload)) == spec.counts:
        return []
    held = "{} online, {} cutoff, {} standby".format(*allowed)
    message = f"allowedScalingDirection {spec.allowed_scaling_direction} keeps it at {held}"
    return [condition("ScalingLimited", True, "DirectionForbidden", message)]
