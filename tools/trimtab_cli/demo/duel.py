"""The demo's main stage: one service under an SLA, and its twin under Kubernetes' own HPA, with the same load.

Times are shares of the demo's length. The twin's SLA is a Preview, so it only measures.
"""

import asyncio
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import find_condition
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.api.sla import SCALING, SlaStatus
from trimtab.kube.client import Kube, ignoring
from trimtab.runtime import clock
from trimtab_cli.demo.script import NAMESPACE, write_load
from trimtab_cli.demo.snapshot import Snapshot
from trimtab_sandbox import manifests
from trimtab_sandbox.workload import Workload, guaranteed
from trimtab_workload.trace import Trace

OURS, THEIRS = "checkout", "checkout-hpa"
HPA_TARGET = 50
PEAK_RATE = 440  # 8.8 cores of work

_POOL, _GATE = "demo.trimtab.io/pool", "demo.trimtab.io/started"
_FIRST_PODS, _FIRST_NODES, _MOST_PODS = 3, 4, 5
_START_UP, _NODE_DELAY = timedelta(seconds=10), timedelta(seconds=10)
_SCALE_IN_SECONDS = 15  # for both; their defaults are longer than the demo
_CLIMB, _FALL = 0.27, 0.68
_LOAD = [(0, 150), (_CLIMB, 150), (0.64, PEAK_RATE), (_FALL, PEAK_RATE), (0.78, 150), (1, 150)]


async def begin(kube: Kube, folder: Path, seconds: float, trace: Trace | None) -> None:
    """The load comes once all pods serve, or the first of them would get all of it."""
    ours, theirs = _cast(write_load(folder, seconds, OURS, _squeezed(trace) if trace else _LOAD))
    await kube.request("DELETE", NODE.path(), query={"labelSelector": _POOL})  # of an earlier demo
    nodes = [*(_node(f"pool-{number + 1}", OURS) for number in range(_FIRST_NODES)), _node("hpa-pool", THEIRS, "32")]
    await manifests.apply(kube, [*nodes, ours.deployment(), theirs.deployment(), ours.sla(), theirs.sla()])
    pods: list[Pod] = []
    while sum(bool(pod.ready_since) for pod in pods) < 2 * _FIRST_PODS:
        await asyncio.sleep(0.2)
        await start_pods(kube, pods := await kube.list(POD, NAMESPACE, f"app in ({OURS},{THEIRS})"), timedelta())
    behavior = {"scaleDown": {"stabilizationWindowSeconds": _SCALE_IN_SECONDS}}
    hpa = theirs.hpa(HPA_TARGET, minReplicas=_FIRST_PODS, maxReplicas=16, behavior=behavior)
    await manifests.apply(kube, [ours.service(), theirs.service(), hpa])


def _cast(load: dict[str, str]) -> tuple[Workload, Workload]:
    """Both start at the HPA's target. It has all the room that it wants; the SLA's pods want a node each."""
    gated = {"readinessGates": [{"conditionType": _GATE}]}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": OURS}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    count = {"minReplicas": _FIRST_PODS, "maxReplicas": _MOST_PODS, "scaleInSeconds": _SCALE_IN_SECONDS}
    ours = Workload(
        name=OURS,
        namespace=NAMESPACE,
        replicas=_FIRST_PODS,
        resources=guaranteed("2"),
        pod_spec={"nodeSelector": {_POOL: OURS}, "affinity": affinity, **gated},
        load=load,
        sla_spec={"maxResources": {"cpu": 4}, **count},
    )
    theirs = replace(
        ours, name=THEIRS, pod_spec={"nodeSelector": {_POOL: THEIRS}, **gated}, sla_spec={"mode": "Preview"}
    )
    return ours, theirs


async def start_pods(kube: Kube, pods: list[Pod], after: timedelta = _START_UP) -> None:
    """Virtual pods start at once, so a readiness gate stands for their start-up."""
    opened = {"status": {"conditions": [{"type": _GATE, "status": "True"}]}}
    for pod in pods:
        waits = pod.running and pod.spec.readiness_gates and not pod.condition(_GATE)
        if waits and pod.status.start_time and clock.now() - pod.status.start_time >= after:
            with ignoring(404):
                await kube.patch(POD, pod.key, opened, "status")


async def add_node_if_needed(kube: Kube, now: Snapshot) -> None:
    """As a node autoscaler would, for a pod that stays pending."""
    pods, nodes = now.pods_of(OURS), sum(node.metadata.labels.get(_POOL) == OURS for node in now.nodes)
    born = [pod.metadata.creation_timestamp for pod in pods if not pod.spec.node_name]
    if len(pods) > nodes and any(time and clock.now() - time > _NODE_DELAY for time in born):
        await manifests.apply(kube, [_node(f"pool-{nodes + 1}", OURS)])


def caption(now: Snapshot, share: float, trace: str | None) -> str:
    """What the SLA says outranks what the script expects."""
    status = now.slas[OURS].status if OURS in now.slas else SlaStatus()
    scaling = find_condition(status.conditions, SCALING)
    if scaling and scaling.reason == "NoRoom":
        return f"trimtab asked the simulator first: {scaling.message.partition(': ')[0]}."
    if status.staying_replicas:
        return "Fewer pods will do. Those that stay grow first, and then the others go."
    if trace:
        return f"Both replay {trace}."
    if share >= _FALL:
        return "The load falls. Each gives CPU back once the fall has lasted."
    if len(now.pods_of(OURS)) > _FIRST_PODS:
        return "trimtab adds replicas ahead of the climb. Each holds only what it needs now."
    if share >= _CLIMB:
        return "The load rises. trimtab resizes the pods in place, with no restart."
    return "Both start with three pods of two cores. trimtab sizes them for the latency target."


def _node(name: str, pool: str, cpu: str = "4") -> Json:
    node = manifests.node(name, cpu)
    node["metadata"]["labels"][_POOL] = pool
    return node


def _squeezed(trace: Trace, points: int = 1000) -> list[tuple[float, float]]:
    scale = PEAK_RATE / (float(trace.values.max()) or 1)
    return [(index / points, scale * trace.at(index / points * trace.duration)) for index in range(points + 1)]
