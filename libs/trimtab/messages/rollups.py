"""What a recommender has learned of a workload, on its way to be stored."""

from trimtab.api.meta import Model, OwnerReference
from trimtab.api.workload_size import ContainerSize
from trimtab.messages.subject import Stream, Subject


class Rollup(Model, frozen=True):
    """It adds to what is stored and takes nothing away, so rollups may come twice, late, or from several replicas."""

    workload: OwnerReference
    container: ContainerSize
    is_urgent: bool = False  # a hold has begun


ROLLUPS = Subject(
    "rollups",
    ("partition", "namespace", "name", "container"),
    Rollup,
    Stream("trimtab-rollups", ("rollups",), max_age=600, internal_format=1),
    "What has been learned of one container, for the aggregator that holds the partition of this WorkloadSize.",
)
