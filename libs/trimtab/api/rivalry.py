"""Whether an autoscaler's target owns some pods. No I/O.

Owner references answer that as far up as the owners can be read. An operator's resource cannot, since the right to read
every kind includes Secrets. Above such a resource, the selector in the target's `scale` subresource answers instead. An
HPA and a VPA find their pods by that selector, so one that works always has it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from trimtab.api.meta import Key, Object
from trimtab.api.owners import Lookup, ancestors_of
from trimtab.api.selector import LabelSelector

Named = tuple[str, str]  # the kind and the name of an object in the namespace at hand
Selectors = Mapping[Named, LabelSelector]  # of the autoscalers' targets that are custom resources

BUILT_IN = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController", "Job", "CronJob", "Node")


class ScaleTarget(NamedTuple):
    key: Key
    kind: str
    api_version: str


def targets_above(child: Object, labels: Mapping[str, str], lookup: Lookup, selectors: Selectors) -> list[Named]:
    """All that an autoscaler could name to reach this pod or workload from above. `labels` are the pods'."""
    owners = [(owner.kind, owner.name) for owner in ancestors_of(child, lookup)]
    kinds = {kind for kind, _ in owners}
    if kinds.issubset(BUILT_IN):
        return owners
    # Two resources of one kind may select each other's pods, but neither owns the other.
    unseen = (target for target in selectors if target[0] not in kinds)
    return [*owners, *(target for target in unseen if selectors[target].matches(labels))]
