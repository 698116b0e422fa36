"""What the volume plugins all need to know of claims."""

from collections.abc import Iterator, Sequence

from trimtab.api.size import amount_of
from trimtab.api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Plugin, Quota, Refusal
from trimtab.scheduling.shape import Claim, Shape

# Where an Immediate class will put a volume cannot be known, so its claim is marked to get one with its first pod.
DEFERRED = "deferred"
_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


class VolumePlugin(Plugin):
    def quotas(self, pod: Shape, nodes: Nodes) -> Sequence[Quota]:
        """Replicas of one shape have the same claims, and the first replica has settled those."""
        return ()


def class_name(item: PersistentVolumeClaim | PersistentVolume) -> str:
    return item.metadata.annotations.get(_CLASS_ANNOTATION, item.spec.storage_class_name or "")


def size_of(item: PersistentVolumeClaim | PersistentVolume) -> int:
    return amount_of(
        item.spec.capacity if isinstance(item, PersistentVolume) else item.spec.resources.requests, "storage"
    )


def class_of(claim: PersistentVolumeClaim, nodes: Nodes) -> StorageClass | None:
    return nodes.inventory.catalogue.storage_classes.get(class_name(claim))


def can_provision(storage_class: StorageClass | None) -> bool:
    return storage_class is not None and storage_class.provisioner not in ("", "kubernetes.io/no-provisioner")


def waits_for_pod(claim: PersistentVolumeClaim, nodes: Nodes) -> bool:
    storage_class = class_of(claim, nodes)
    delayed = storage_class is not None and storage_class.volume_binding_mode == "WaitForFirstConsumer"
    return (delayed or DEFERRED in claim.metadata.annotations) and not claim.spec.volume_name


def require(use: Claim, nodes: Nodes) -> PersistentVolumeClaim:
    if claim := nodes.state.claims.get(use.key):
        return claim
    if use.ephemeral_owner is None:
        raise Refusal(f'persistentvolumeclaim "{use.key.name}" not found')
    raise Refusal(f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{use.key.name}"')


def known_claims(pod: Shape, nodes: Nodes) -> Iterator[PersistentVolumeClaim]:
    return (claim for use in pod.claims if (claim := nodes.state.claims.get(use.key)))
