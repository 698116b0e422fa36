"""The target of scaling: any kind with a scale subresource, and its pods."""

from dataclasses import dataclass
from functools import cached_property

from trimtab.api.horizontal.fields import Reference
from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Object
from trimtab.api.pod import Pod
from trimtab.api.scale import Scale
from trimtab_horizontal.pod_state import State, state_of

APPS = ("Deployment", "ReplicaSet", "StatefulSet")


@dataclass(frozen=True)
class Workload:
    kind: Kind[Object]
    scale: Scale
    pods: tuple[Pod, ...]

    @property
    def key(self) -> Key:
        return self.scale.key

    @property
    def replicas(self) -> int:
        return self.scale.spec.replicas

    @property
    def lets_us_choose(self) -> bool:
        """Whether we know which pods its controller deletes. Any other kind picks its own, and is never parked."""
        return self.kind.group == "apps" and self.kind.name in APPS

    @cached_property
    def active(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.metadata.deletion_timestamp is None and not pod.finished]

    @cached_property
    def online(self) -> list[Pod]:
        """Also those that are starting or ending, but none that has finished."""
        return [pod for pod in self.pods if state_of(pod) is State.ONLINE and not pod.finished]

    @cached_property
    def parked(self) -> int:
        return sum(state_of(pod) is not State.ONLINE for pod in self.active)

    @property
    def online_replicas(self) -> int:
        """The part of the scale that is meant to serve. A parked pod that is about to go is in the scale no more."""
        return max(self.replicas - self.parked, min(len(self.active) - self.parked, self.replicas))


def api_of(reference: Reference) -> str:
    """A reference may leave out its apiVersion."""
    return reference.api_version or ("apps/v1" if reference.kind in APPS else "v1")


def same_target(first: Reference, second: Reference) -> bool:
    return (first.kind, first.name) == (second.kind, second.name)
