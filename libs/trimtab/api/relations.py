"""Index functions: a child by its controller, and a scaler by its workload."""

from trimtab.api.autoscaling import HorizontalPodAutoscaler
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.meta import Key, Object


def by_controller(child: Object) -> list[tuple[str, str]]:
    """For an index, by the namespace and the controller's UID."""
    return [(child.key.namespace, owner.uid)] if (owner := child.metadata.controller) else []


def by_target(scaler: Autoscaler | ReplicaProfile | HorizontalPodAutoscaler) -> list[Key]:
    """For an index, by the workload's key. Workloads of different kinds may share one."""
    return [Key(scaler.key.namespace, scaler.spec.scale_target_ref.name)]
