"""The other autoscalers of a workload's pods, on whichever of their owners."""

from typing import Any, NamedTuple

from trimtab.api.autoscaling import HorizontalPodAutoscaler, VerticalPodAutoscaler
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.kinds import HPA, SLA, VPA, Kind
from trimtab.api.meta import Key
from trimtab.api.owners import Lookup
from trimtab.api.pod import Pod
from trimtab.api.relations import Aiming, target_of
from trimtab.api.rivalry import BUILT_IN, Named, ScaleTarget, targets_above
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.discovery import Discovery
from trimtab.kube.scale import read_selector


class Rival(NamedTuple):
    kind: Kind[Any]
    autoscaler: Aiming

    @property
    def target(self) -> Named:
        reference = target_of(self.autoscaler)
        return reference.kind, reference.name

    def note(self, workload: Named) -> str:
        owner = self.autoscaler.metadata.controller
        through = "" if self.target == workload else f", through {'/'.join(self.target)}"
        remove = f"the {owner.kind} {owner.name}, which makes it," if owner else "that"
        if owner and (owner.kind, owner.name) == self.target:
            return f"{self}{through}. Turn it off in the {owner.kind} {owner.name} after you leave Preview."
        return f"{self}{through}. Delete {remove} after you leave Preview."

    def __str__(self) -> str:
        return f"The {self.kind.name} {self.autoscaler.key.name} governs it too"


async def read_rivals(kube: Kube, pod: Pod, container: str, owners: Lookup) -> list[Rival]:
    namespace, discovery = pod.key.namespace, Discovery(kube)
    candidates = [
        Rival(kind, each)
        for kind in (HPA, VPA, IHPA, REPLICA_PROFILE)
        for each in await readable(kube, kind, namespace)
        if _acts(each, container)
    ]
    selectors = {}
    for candidate in candidates:
        if (target := target_of(candidate.autoscaler)).kind not in BUILT_IN:
            aimed_at = ScaleTarget(Key(namespace, target.name), target.kind, target.api_version)
            if selector := await read_selector(kube, discovery, aimed_at):
                selectors[candidate.target] = selector
    above = targets_above(pod, pod.metadata.labels, owners, selectors)
    return [each for each in candidates if each.target in above]


async def readable(kube: Kube, kind: Kind[Any], namespace: str) -> list[Any]:
    """What is not installed, or not ours to read, only makes the suggestion rougher."""
    with ignoring(403, 404):
        return await kube.list(kind, namespace)
    return []


def _acts(autoscaler: Aiming, container: str) -> bool:
    """One that trimtab has made is told of as what made it."""
    if isinstance(autoscaler, HorizontalPodAutoscaler):
        return True
    if isinstance(autoscaler, VerticalPodAutoscaler):
        return autoscaler.governs(container, "cpu")
    if isinstance(autoscaler, Autoscaler) and autoscaler.spec.scale_mode == "Preview":
        return False
    owner = autoscaler.metadata.controller
    return owner is None or owner.kind not in (SLA.name, IHPA.name)
