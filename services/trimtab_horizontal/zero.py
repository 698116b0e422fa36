"""Whose doing a count of 0 is. People, and tools that shut things down at night, switch a workload off that way.

A profile records a 0 of its own before it scales to it, in a condition. Any other 0 is left alone.
"""

from trimtab.api.conditions import condition
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.meta import Condition, find_condition

SCALED_TO_ZERO = "ScaledToZero"

OURS = condition(SCALED_TO_ZERO, True, "AskedFor", "the count of 0 is this profile's, so it may raise it again")
THEIRS = condition(
    SCALED_TO_ZERO, True, "ScalingDisabled", "the workload is at 0 replicas, and stays there until someone raises it"
)


def recorded(profile: ReplicaProfile) -> Condition | None:
    found = find_condition(profile.status.conditions, SCALED_TO_ZERO)
    return found and (OURS if found.reason == OURS.reason else THEIRS)


def record_for(profile: ReplicaProfile | None, replicas: int) -> Condition | None:
    """What the profile should say while its workload has this many replicas."""
    asks_for_none = profile is not None and not any(profile.spec.counts)
    if replicas:
        return OURS if asks_for_none else None
    return (profile and recorded(profile)) or (OURS if asks_for_none else THEIRS)
