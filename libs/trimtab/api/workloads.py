"""The built-in controllers of pods. Their templates are trimmed as pods are."""

from msgspec import field

from trimtab.api.meta import Condition, Model, Object
from trimtab.api.pod import PodSpec
from trimtab.api.selector import LabelSelector
from trimtab.api.storage import ClaimTemplate


class TemplateMeta(Model, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class PodTemplate(Model, frozen=True):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: PodSpec = field(default_factory=PodSpec)


class Ordinals(Model, frozen=True):
    start: int = 0


class RollingUpdate(Model, frozen=True):
    max_surge: int | str = "25%"


class Strategy(Model, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None

    @property
    def surges(self) -> bool:
        """Whether a rollout makes a new pod before it removes an old one."""
        return self.type != "Recreate" and (self.rolling_update or RollingUpdate()).max_surge not in (0, "0%")


class ReplicatedSpec(Model, frozen=True):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector | None = None
    replicas: int = 1
    paused: bool = False
    update_strategy: Strategy = Strategy()


class DeploymentSpec(ReplicatedSpec, frozen=True):
    strategy: Strategy = Strategy()


class Deployment(Object, frozen=True):
    spec: DeploymentSpec


class ReplicaSet(Object, frozen=True):
    spec: ReplicatedSpec


class DaemonSet(Object, frozen=True):
    spec: ReplicatedSpec


class StatefulSetSpec(ReplicatedSpec, frozen=True):
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()


class StatefulSet(Object, frozen=True):
    spec: StatefulSetSpec


class ReplicationControllerSpec(Model, frozen=True):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: dict[str, str] = {}
    replicas: int = 1


class ReplicationController(Object, frozen=True):
    spec: ReplicationControllerSpec


class JobSpec(Model, frozen=True):
    template: PodTemplate
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class JobStatus(Model, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class Job(Object, frozen=True):
    spec: JobSpec
    status: JobStatus = JobStatus()


Workload = Deployment | ReplicaSet | DaemonSet | StatefulSet | ReplicationController | Job
