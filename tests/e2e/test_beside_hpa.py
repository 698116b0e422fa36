"""trimtab and the real HPA controller, each with a copy of one CPU-bound service, under the very same requests.

Pods are a tenth of the reference backtest's, and requests are few, so that two cores carry both copies and the
cluster. The machine must be otherwise idle: once it runs out of CPU, no quota means anything.
"""

import asyncio
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from tests.e2e.chart import exposed, hashing, metrics_server, proxy, with_chart
from tests.e2e.cluster import NODE_PORTS
from tests.e2e.traffic import arrivals, in_steps, send
from tests.waiting import eventually
from trimtab.api.kinds import POD
from trimtab.capacity.accounting import footprint
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab_sandbox import manifests
from trimtab_sandbox.startup import answers
from trimtab_sandbox.workload import Workload

TARGET, COST_MS, POD_CPU = 0.2, 6, "100m"
HPA_TARGETS = {"hpa-50": 50}
NAMES = ("trimtab-sla", *HPA_TARGETS)
# Seconds, and requests per second: a wave, then a step. Nothing is counted until all have had time to settle.
SETTLED = 60
LOAD = [(0, 12), (60, 12), (150, 36), (175, 36), (215, 15), (245, 15), (246, 32), (300, 32), (301, 12), (330, 12)]
SCALE_IN_SECONDS = 30  # for all; by default the HPA would keep its peak for the rest of so short a run


def contestant(name, node_port):
    """Only trimtab's pods need the measuring sidecar, and it is charged for."""
    containers, port = [hashing(COST_MS, POD_CPU)], 8080
    if name not in HPA_TARGETS:
        containers, port = [*containers, proxy() | {"resources": {"requests": {"cpu": "15m"}}}], 8000
    workload = Workload(
        name="hashing",
        namespace=name,
        replicas=2,
        pod_spec={"containers": containers, "terminationGracePeriodSeconds": 2},
        sla_spec={
            "maxResources": {"cpu": "400m"},
            "minReplicas": 2,
            "maxReplicas": 10,
            "scaleInSeconds": SCALE_IN_SECONDS,
        },
    )
    behavior = {"scaleDown": {"stabilizationWindowSeconds": SCALE_IN_SECONDS}}
    scaler = (
        workload.hpa(HPA_TARGETS[name], minReplicas=2, maxReplicas=10, behavior=behavior)
        if name in HPA_TARGETS
        else workload.sla()
    )
    return (
        manifests.manifest("v1", "Namespace", name),
        workload.deployment(),
        exposed(workload, port, node_port),
        scaler,
    )


async def idle_shares():
    """Of the whole machine, in each 5 s."""
    ticks = []
    for _ in range(0, LOAD[-1][0], 5):
        ticks.append([int(each) for each in Path("/proc/stat").read_text().split()[1:9]])
        await asyncio.sleep(5)
    spent = np.diff(ticks, axis=0)[SETTLED // 5 :]
    return spent[:, 3] / spent.sum(axis=1)


async def watch_pods(cluster):
    """Each contestant's pods, every 5 s."""
    seen = []
    async with Kube(KubeSettings(kubeconfig=str(cluster.kubeconfig)), "test") as kube:
        for _ in range(0, LOAD[-1][0], 5):
            pods, _ = await asyncio.gather(kube.list(POD, selector="app=hashing"), asyncio.sleep(5))
            seen.append({name: [pod for pod in pods if pod.key.namespace == name] for name in NAMES})
    return seen[SETTLED // 5 :]


def score(replies, pods):
    replies = [reply for reply in replies if reply.at >= SETTLED]
    steps, times = in_steps(replies), [reply.took for reply in replies]
    cores = [sum(footprint(pod, "cpu") for pod in moment) / 1000 for moment in pods]
    return {
        "late share": sum(count for count, mean in steps if mean > TARGET) / len(replies),
        "slower than the target": fmean(took > TARGET for took in times),
        "failed": fmean(not reply.ok for reply in replies),
        "p95": np.percentile(times, 95),
        "p99": np.percentile(times, 99),
        "mean cores": fmean(cores),
        "most pods": max(map(len, pods)),
    }, {"ms": [1000 * mean for _, mean in steps], "millicores": [1000 * each for each in cores]}


@pytest.mark.timeout(1000)
async def test_with_about_the_same_cores_trimtab_is_late_less_than_the_hpa(capsys):
    async with with_chart({f"{name}.enabled": "false" for name in ("gameserver", "workbench", "console")}) as cluster:
        cluster.apply(*metrics_server())
        urls = [cluster.url_of(port) for port in NODE_PORTS[: len(NAMES)]]
        for name, port in zip(NAMES, NODE_PORTS, strict=False):
            cluster.apply(*contestant(name, port))
        for name, url in zip(NAMES, urls, strict=True):
            cluster.kubectl("rollout", "status", f"--namespace={name}", "deployment/hashing", "--timeout=120s")
            await eventually(partial(answers, url), lambda _: True)
        times = arrivals(*LOAD)
        seen, idle, *replies = await asyncio.gather(
            watch_pods(cluster), idle_shares(), *(send(url, times) for url in urls)
        )

    scores = {}
    with capsys.disabled():
        print(f"\nThe machine was {idle.mean():.0%} idle, and {idle.min():.0%} in its busiest 5 s.")
        for name, its_replies in zip(NAMES, replies, strict=True):
            scores[name], series = score(its_replies, [moment[name] for moment in seen])
            print(f"\n{name}:", ", ".join(f"{figure} {value:.3g}" for figure, value in scores[name].items()))
            for unit, values in series.items():
                print(f"  {unit}, each 5 s:", *(f"{value:.0f}" for value in values))
    assert all(pod.spec.node_name for pods in seen[-1].values() for pod in pods), "the node was too small"
    ours, theirs = scores.values()
    assert theirs["most pods"] > 2, "the HPA never acted"
    assert ours["mean cores"] < 1.2 * theirs["mean cores"]
    assert ours["late share"] < theirs["late share"]
