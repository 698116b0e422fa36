"""The kinds that bear on scheduling."""

from typing import Any

from trimtab.api import policy, storage, workloads
from trimtab.api.kinds import LIMIT_RANGE, NODE, POD, RESOURCE_QUOTA, SERVICE, Kind
from trimtab.api.meta import Object

_STORAGE = "storage.k8s.io/v1"

NAMESPACE = Kind("Namespace", "v1", "namespaces", Object, namespaced=False)
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", policy.PriorityClass, False)
RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", policy.RuntimeClass, False)
BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", policy.PodDisruptionBudget)
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", storage.PersistentVolumeClaim)
VOLUME = Kind("PersistentVolume", "v1", "persistentvolumes", storage.PersistentVolume, False)
STORAGE_CLASS = Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClass, False)
CSI_NODE = Kind("CSINode", _STORAGE, "csinodes", storage.CsiNode, False)
CSI_DRIVER = Kind("CSIDriver", _STORAGE, "csidrivers", storage.CsiDriver, False)
CSI_CAPACITY = Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.CsiStorageCapacity)
ATTACHMENT = Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.VolumeAttachment, False)
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", workloads.Deployment)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", workloads.ReplicaSet)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets", workloads.StatefulSet)
DAEMON_SET = Kind("DaemonSet", "apps/v1", "daemonsets", workloads.DaemonSet)
CONTROLLER = Kind("ReplicationController", "v1", "replicationcontrollers", workloads.ReplicationController)
JOB = Kind("Job", "batch/v1", "jobs", workloads.Job)

WORKLOADS: tuple[Kind[Any], ...] = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, CONTROLLER, JOB)
ALL: tuple[Kind[Any], ...] = (
    *(NODE, NAMESPACE, SERVICE, LIMIT_RANGE, RESOURCE_QUOTA, PRIORITY_CLASS, RUNTIME_CLASS, BUDGET),
    *(CLAIM, VOLUME, STORAGE_CLASS, CSI_NODE, CSI_DRIVER, CSI_CAPACITY, ATTACHMENT),
    *WORKLOADS,
    POD,
)

# The lists of a kube-scheduler-simulator snapshot.
IN_SNAPSHOT: dict[str, Kind[Any]] = {
    "namespaces": NAMESPACE,
    "priorityClasses": PRIORITY_CLASS,
    "storageClasses": STORAGE_CLASS,
    "pvcs": CLAIM,
    "pvs": VOLUME,
    "nodes": NODE,
    "pods": POD,
}
