"""What one run puts on the cluster. No I/O, but for reading the sidecar's example in the docs."""

from tests.lab.scenes import Arm, Phase, Scene
from tests.lab.software import IMAGE
from tests.lab.workloads import NAMESPACE, Workload
from tests.trial.plan import FIXED, HPAS, PODS, SCALE_IN, SERVICES, UTILISATION, Run, Timing
from tests.trial.prediction import MEAN_TARGET, MOST_CORES
from trimtab.api.meta import Key
from trimtab.api.schema import Json
from trimtab_sandbox import workload as plain
from trimtab_sandbox.manifests import manifest

BATCH = Key("default", "batch")
_MOST_PODS = 12
_LEAST_BATCH = 50  # millicores
_ARMS = {"trimtab": Arm.CPU, "trimtab-sidecar": Arm.README}


def workload_of(run: Run, timing: Timing, node_port: int) -> Workload:
    service = SERVICES[run.service]
    requests = {"cpu": f"{run.setting if run.family == FIXED else service.template}m", "memory": service.memory}
    resources = {"requests": requests, "limits": requests if service.is_guaranteed else {"memory": service.memory}}
    phase = Phase(timing.seconds, service.rate, service.request)
    scene = Scene(name=service.name, software=service.software, resources=resources, replicas=PODS, phases=(phase,))
    return Workload(scene, _ARMS.get(run.policy, Arm.TWIN), node_port)


def autoscalers(run: Run, workload: Workload) -> list[Json]:
    """Every policy has the same bounds on its count, and the same wait before a scale-in."""
    if run.family == FIXED:
        return []
    bounds = {"minReplicas": PODS, "maxReplicas": _MOST_PODS}
    metric = {"responseTime": f"{1000 * MEAN_TARGET:.0f}m"} if workload.has_sidecar else {"cpuUtilization": UTILISATION}
    sla = {"metric": metric, "maxResources": {"cpu": MOST_CORES}, "scaleInSeconds": SCALE_IN, **bounds}
    target = plain.Workload(name=workload.name, namespace=NAMESPACE, sla_spec=sla)
    if run.policy in HPAS:
        return [target.hpa(run.setting, behavior={"scaleDown": {"stabilizationWindowSeconds": SCALE_IN}}, **bounds)]
    return [target.sla()]


def batch_job(cpus: int) -> Json:
    """It keeps every CPU busy, and has no limit."""
    spin = f"for cpu in $(seq {cpus}); do while :; do :; done & done; wait"
    container = {"image": IMAGE, "command": ["sh", "-c", spin], **_batch_container(_LEAST_BATCH)}
    return manifest("v1", "Pod", BATCH.name, BATCH.namespace, spec={"containers": [container]})


def batch_resize(cpus: int, others: int) -> Json:
    """Under contention the kernel divides CPU by request. With the rest requested, `others` get just their own."""
    return {"spec": {"containers": [_batch_container(max(1000 * cpus - others, _LEAST_BATCH))]}}


def _batch_container(millicores: int) -> Json:
    return {"name": BATCH.name, "resources": {"requests": {"cpu": f"{millicores}m"}}}
