"""CronJobs and custom workloads. Each is read as the built-in controller of pods that it is most like."""

from typing import Any

from msgspec import field
from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.game.keys import OWNER
from trimtab.api.kinds import Kind
from trimtab.api.meta import Model, Object
from trimtab.api.storage import ClaimTemplate, Named
from trimtab.api.workloads import (
    DaemonSet,
    Deployment,
    DeploymentSpec,
    Job,
    JobSpec,
    PodTemplate,
    StatefulSet,
    StatefulSetSpec,
    Strategy,
)


class RolloutSpec(DeploymentSpec, frozen=True):
    workload_ref: Named | None = None  # the Deployment whose template it uses


class Rollout(Deployment, frozen=True):
    spec: RolloutSpec


class _JobTemplate(Model, frozen=True):
    spec: JobSpec


class _CronJobSpec(Model, frozen=True):
    job_template: _JobTemplate
    suspend: bool = False


class _CronJob(Object, frozen=True):
    spec: _CronJobSpec


class _ServerTemplate(PodTemplate, frozen=True):
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()


class _ServerSetSpec(Model, frozen=True):
    replicas: int
    game_server_template: _ServerTemplate = field(default_factory=_ServerTemplate)
    update_strategy: Strategy = Strategy()


class _ServerSet(Object, frozen=True):
    spec: _ServerSetSpec


_KRUISE = "apps.kruise.io/v1alpha1"
CRON_JOB = Kind("CronJob", "batch/v1", "cronjobs", _CronJob)
SERVER_SET = Kind("GameServerSet", "game.kruise.io/v1alpha1", "gameserversets", _ServerSet)
OTHER_WORKLOADS: tuple[Kind[Any], ...] = (
    CRON_JOB,
    SERVER_SET,
    Kind("Rollout", "argoproj.io/v1alpha1", "rollouts", Rollout),
    Kind("CloneSet", _KRUISE, "clonesets", StatefulSet),
    Kind("StatefulSet", "apps.kruise.io/v1beta1", "statefulsets", StatefulSet),
    Kind("DaemonSet", _KRUISE, "daemonsets", DaemonSet),
)
ALL_WORKLOADS = frozenset((*kinds.WORKLOADS, *OTHER_WORKLOADS))


def as_built_in(item: Any) -> Any:
    """Any other object is returned as it is."""
    if isinstance(item, _CronJob):  # one run
        job = item.spec.job_template.spec
        return Job(item.metadata, replace(job, suspend=job.suspend or item.spec.suspend))
    if isinstance(item, _ServerSet):
        written = item.spec.game_server_template
        metadata = replace(written.metadata, labels=written.metadata.labels | {OWNER: item.metadata.name})
        spec = StatefulSetSpec(
            PodTemplate(metadata, written.spec),
            replicas=item.spec.replicas,
            update_strategy=item.spec.update_strategy,
            volume_claim_templates=written.volume_claim_templates,
        )
        return StatefulSet(item.metadata, spec)
    return item
