"""Index functions: a child by its controller, and a scaler by its workload."""

from trimtab.api.autoscaling import HorizontalPodAutoscaler, TargetReference, VerticalPodAutoscaler
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.fields import Reference
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.meta import Key, Object

Aiming = Autoscaler | ReplicaProfile | HorizontalPodAutoscaler | VerticalPodAutoscaler


def target_of(scaler: Aiming) -> Reference | TargetReference:
    return scaler.spec.target_ref if isinstance(scaler, VerticalPodAutoscaler) else scaler.spec.scale_target_ref


def by_controller(child: Object) -> list[tuple[str, str]]:
    """For an index, by the namespace and the controller's UID."""
    return [(child.key.namespace, owner.uid)] if (owner := child.metadata.controller) else []


def by_target(scaler: Aiming) -> list[Key]:
    """For an index, by the workload's key. Workloads of different kinds may share one."""
    return [Key(scaler.key.namespace, target_of(scaler).name)]


def by_target_kind(scaler: Aiming) -> list[tuple[str, str, str]]:
    """For an index, by the workload's namespace, kind and name."""
    target = target_of(scaler)
    return [(scaler.key.namespace, target.kind, target.name)]


def by_owner(child: Object) -> set[tuple[str, str, str]]:
    """For an index, by the namespace, kind and name of each owner."""
    return {(child.key.namespace, owner.kind, owner.name) for owner in child.metadata.owner_references}
