"""Keeps a pod in the zones and regions that its volumes' labels name."""

from trimtab.api.placement import REGION, ZONE
from trimtab.api.selector import Requirement
from trimtab.scheduling.claims import VolumePlugin, known_claims
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Refusal, Rejection
from trimtab.scheduling.shape import Shape

# Each label, and the one that a node may have in its place.
_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
    ZONE: ZONE,
    REGION: REGION,
}


class VolumeZone(VolumePlugin):
    def prefilter(self, pod: Shape, nodes: Nodes) -> None:
        if pod.claims:
            for claim in known_claims(pod, nodes):
                if (name := claim.spec.volume_name) and name not in nodes.state.volumes:
                    raise Refusal(f'persistentvolume "{name}" not found')

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        named = [use.key for use in pod.claims if use.ephemeral_owner is None]
        if not named:
            return None
        inventory, state = nodes.inventory, nodes.state
        volumes = (state.volumes.get(state.claims[key].spec.volume_name) for key in named if key in state.claims)
        labels = [pair for volume in volumes if volume for pair in volume.metadata.labels.items() if pair[0] in _LABELS]
        if not labels:
            return None
        zoned = ~inventory.passing(Requirement(key, "DoesNotExist") for key in _LABELS)
        rejections = []
        for key, text in labels:
            values = tuple(value.strip() for value in text.split("__"))
            inside = inventory.passing([Requirement(key, "In", values)])
            inside |= inventory.passing([Requirement(key, "DoesNotExist"), Requirement(_LABELS[key], "In", values)])
            rejections.append(Rejection(nodes.pick(zoned & ~inside), "node(s) had no available volume zone", True))
        return rejections
