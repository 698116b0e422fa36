"""Volumes, claims and what CSI drivers publish, as far as they decide where a pod can run."""

from msgspec import field

from trimtab.api.meta import Model, Object
from trimtab.api.placement import NodeSelector
from trimtab.api.quantity import Quantity
from trimtab.api.selector import LabelSelector
from trimtab.api.size import Requirements, ResourceList


class ClaimSpec(Model, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Requirements = field(default_factory=Requirements)
    selector: LabelSelector | None = None
    storage_class_name: str | None = None  # None asks for the default class, and "" for no class
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class Phase(Model, frozen=True):
    phase: str = ""
    reason: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = Phase()


class Named(Model, frozen=True):
    name: str = ""


class ClaimTemplate(Model, frozen=True):
    metadata: Named = Named()
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class ClaimSource(Model, frozen=True):
    claim_name: str


class EphemeralSource(Model, frozen=True):
    volume_claim_template: ClaimTemplate


class Disk(Model, frozen=True):
    """An in-tree disk. Each kind fills in the fields that identify it."""

    read_only: bool = False
    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""


class DiskSources(Model, frozen=True, kw_only=True):
    aws_elastic_block_store: Disk | None = None
    gce_persistent_disk: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None
    azure_disk: Model | None = None
    cinder: Model | None = None
    portworx_volume: Model | None = None

    @property
    def migrated(self) -> bool:
        """Whether a CSI driver serves this in-tree source."""
        clouds = self.aws_elastic_block_store, self.gce_persistent_disk, self.azure_disk, self.cinder
        return any((*clouds, self.portworx_volume))


class Volume(DiskSources, frozen=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: Model | None = None


class CsiSource(Model, frozen=True):
    driver: str
    volume_handle: str


class ClaimReference(Model, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(Model, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(DiskSources, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: ResourceList = {}
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(Object, frozen=True):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: Phase = Phase()


class TopologyRequirement(Model, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Model, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class VolumeCount(Model, frozen=True):
    count: int | None = None


class NodeDriver(Model, frozen=True):
    name: str
    allocatable: VolumeCount = VolumeCount()
    topology_keys: tuple[str, ...] | None = None


class CsiNodeSpec(Model, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CsiNode(Object, frozen=True):
    spec: CsiNodeSpec = CsiNodeSpec()


class CsiDriverSpec(Model, frozen=True):
    storage_capacity: bool = False


class CsiDriver(Object, frozen=True):
    spec: CsiDriverSpec = CsiDriverSpec()


class CsiStorageCapacity(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Model, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Model, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Object, frozen=True):
    spec: AttachmentSpec = AttachmentSpec()
