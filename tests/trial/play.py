"""Makes one run, on a cluster of its own."""

import asyncio
import os
from pathlib import Path
from statistics import fmean

import aiohttp
import msgspec
import numpy as np

from tests.e2e.chart import IMAGE, metrics_server, proxy, with_chart
from tests.e2e.cluster import NODE_PORTS, PROMETHEUS_URL_FOR_PODS
from tests.lab import software
from tests.lab.client import Stopwatch, send_load
from tests.lab.observation import read_usage, take_snapshots, watch_machine
from tests.lab.record import PERIOD
from tests.lab.run import Lab
from tests.lab.workloads import NAMESPACE
from tests.trial import arrivals, manifests
from tests.trial.plan import SERVICES, Result, Run, Timing
from tests.trial.prediction import predict
from trimtab.api.kinds import POD
from trimtab.api.size import amount_of
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab_deploy.roles import ROLES
from trimtab_sandbox.manifests import apply

_CPUS = os.cpu_count() or 1
_NODE_CPUS = _CPUS + 8  # so that an HPA at 30 % is never short of room
_OWN_CPU = "100m"  # of each of trimtab's pods, which the batch job would otherwise starve
_UNUSED = ("gameserver", "workbench", "console")
_MOST_LATENESS = 0.05  # of the client, at the 99th percentile; it counts as the service's latency


class SpoiledError(Exception):
    """The run says nothing of its policy."""


async def play(run: Run, each_second: np.ndarray, timing: Timing, commit: str, evidence: Path) -> Result:
    """trimtab and the metrics API are installed under every policy, so that all meet the same node."""
    service, workload = SERVICES[run.service], manifests.workload_of(run, timing, NODE_PORTS[0])
    schedule = [(due, service.request) for due in arrivals.moments(each_second, run.seed)]
    async with (
        with_chart(_values(), (IMAGE, software.IMAGE), cpus=_NODE_CPUS) as cluster,
        Kube(KubeSettings(kubeconfig=str(cluster.kubeconfig)), "trial") as kube,
    ):
        lab = Lab(cluster, kube, [workload])
        record, prometheus_url = lab.records[workload.name], cluster.prometheus_url
        try:
            cluster.apply(*metrics_server(_OWN_CPU))
            await lab.deploy(IMAGE)
            cluster.kubectl("wait", "--for=condition=Available", "--timeout=90s", "apiservice/v1beta1.metrics.k8s.io")
            cluster.apply(manifests.batch_job(_CPUS))
            cluster.kubectl("wait", "--for=condition=Ready", "--timeout=90s", f"pod/{manifests.BATCH.name}")
            await apply(kube, manifests.autoscalers(run, workload))
            address, watch = (cluster.container_address, workload.node_port), Stopwatch()
            async with asyncio.TaskGroup() as tasks:
                requested = tasks.create_task(_keep_the_node_full(kube, service.is_guaranteed, timing, watch))
                tasks.create_task(take_snapshots(kube, [record], watch))
                tasks.create_task(watch_machine(lab.machine, timing.seconds, watch))
                tasks.create_task(send_load(address, schedule, watch, record, lab.machine))
            await read_usage(prometheus_url, record, watch)
            own_use = await _own_use(prometheus_url, timing)
        finally:
            await lab.save(evidence)

    if (lateness := np.percentile(lab.machine.lateness, 99)) > _MOST_LATENESS:
        raise SpoiledError(f"1% of its requests were sent over {1000 * lateness:.0f} ms late; is the machine busy?")
    replies = [reply for reply in record.replies if reply.at >= timing.warm_up]
    used = fmean(usage.total for at, usage in record.usage.items() if at >= timing.warm_up) / 1000
    sidecar = amount_of(proxy()["resources"]["requests"], "cpu") / 1000 if workload.has_sidecar else 0
    return Result(
        run=run,
        commit=commit,
        timing=timing,
        requested=requested.result(),
        used=used,
        p99=float(np.percentile([reply.took for reply in replies], 99)),
        sent=len(replies),
        failed=sum(not reply.ok for reply in replies),
        own_use=own_use,
        predicted=predict(run, each_second, used * timing.day / len(replies), sidecar, timing),
    )


def _values() -> dict[str, str]:
    values = {"agent.enabled": "true", "recommender.prometheusUrl": PROMETHEUS_URL_FOR_PODS}
    values |= dict(zip(("image.repository", "image.tag"), IMAGE.split(":"), strict=True))
    values |= {f"{name}.enabled": "false" for name in _UNUSED}
    return values | {f"{name}.resources.requests.cpu": _OWN_CPU for name in ("nats", "agent", *(r.name for r in ROLES))}


async def _keep_the_node_full(kube: Kube, is_guaranteed: bool, timing: Timing, watch: Stopwatch) -> float:
    """Gives the batch job whatever the service does not request. Returns the mean cores that the service did."""
    # A Guaranteed pod competes with all Burstable pods as one group, in which the idle ones' requests count too.
    idle = await _requested(kube, "trimtab") if is_guaranteed else 0
    counted = []
    for at in range(0, timing.seconds, PERIOD):
        await watch.sleep_until(at)
        requested = await _requested(kube, NAMESPACE)
        await kube.patch(POD, manifests.BATCH, manifests.batch_resize(_CPUS, requested + idle), "resize")
        if at >= timing.warm_up:
            counted.append(requested)
    return fmean(counted) / 1000


async def _requested(kube: Kube, namespace: str) -> int:
    pods = msgspec.json.decode(await kube.request("GET", POD.path(namespace)))["items"]
    containers = (container for pod in pods for container in pod["spec"]["containers"])
    return sum(amount_of(container["resources"].get("requests", {}), "cpu") for container in containers)


async def _own_use(prometheus_url: str, timing: Timing) -> float:
    series = 'container_cpu_usage_seconds_total{namespace="trimtab",container!=""}'
    query = {"query": f"sum(max by (pod, container) (rate({series}[{timing.day}s])))"}
    async with aiohttp.request("GET", f"{prometheus_url}/api/v1/query", params=query) as response:
        (total,) = (await response.json())["data"]["result"]
    return float(total["value"][1])
