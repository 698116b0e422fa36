"""The whole product on a real kubelet: the chart, the proxy, cAdvisor, and real requests to a CPU-bound service."""

import json
from contextlib import suppress
from functools import partial
from statistics import fmean

import pytest

from tests.e2e.chart import exposed, hashing, proxy, running, with_chart
from tests.e2e.cluster import NODE_PORTS, PROMETHEUS_URL_FOR_PODS, CommandError
from tests.e2e.pods import Pod, container
from tests.e2e.traffic import arrivals, in_steps, send
from tests.waiting import eventually
from trimtab_sandbox.manifests import manifest
from trimtab_sandbox.startup import answers
from trimtab_sandbox.workload import Workload, guaranteed

TARGET = 0.2
COST_MS = 20
# Requests per second, and for how many seconds.
PHASES = {"quiet": (10, 90), "busy": (40, 60), "quiet again": (10, 70)}


@pytest.fixture(scope="module")
async def installed():
    async with with_chart({"nats.replicas": 3, "recommender.prometheusUrl": PROMETHEUS_URL_FOR_PODS}) as cluster:
        yield cluster


def deploy(cluster, name, *containers, **sla_spec):
    workload = Workload(name=name, namespace=name, pod_spec={"containers": containers}, sla_spec=sla_spec)
    service = exposed(workload, 8000, NODE_PORTS[0]) if name == "hashing" else workload.service()
    cluster.apply(manifest("v1", "Namespace", name), workload.deployment(), service, workload.sla())
    cluster.kubectl("rollout", "status", f"--namespace={name}", f"deployment/{name}", "--timeout=120s")
    first = "--output=jsonpath={.items[0].metadata.name}"
    return Pod(cluster, name, cluster.kubectl("get", "pods", f"--namespace={name}", first))


def by_usage(name, app):
    sla_spec = {"metric": {"cpuUtilization": 70}}
    return Workload(name=name, namespace=name, pod_spec={"containers": [app]}, sla_spec=sla_spec)


@pytest.mark.timeout(600)
async def test_the_cpu_quota_follows_real_load_and_latency_returns_under_the_target(installed, capsys):
    sidecar = proxy() | {"resources": guaranteed("250m", "128Mi")}  # so that the pod is Guaranteed
    pod, url = deploy(installed, "hashing", hashing(COST_MS, "400m"), sidecar), installed.url_of(NODE_PORTS[0])
    quotas, lines = {}, []
    await eventually(partial(answers, url), lambda _: True)  # kube-proxy trails readiness
    for phase, (rate, seconds) in PHASES.items():
        replies = await send(url, arrivals((0, rate), (seconds, rate)))
        quotas[phase] = pod.cpu_quota("api") / 100
        means = [mean for _, mean in in_steps(replies)]
        shown = " ".join(f"{1000 * mean:.0f}" for mean in means)
        lines.append(f"{phase}: {rate}/s, quota {quotas[phase]:.0f}m; ms in each 5 s: {shown}")
        assert all(reply.ok for reply in replies), lines
        assert fmean(means[-6:]) < TARGET, lines
        assert phase != "busy" or max(means) > TARGET, lines
    resizes = [
        json.loads(line)
        for line in installed.kubectl("logs", "--namespace=trimtab", "deploy/trimtab-resizer").splitlines()
    ]
    with capsys.disabled():
        print(
            "",
            *lines,
            f"sizes: {' '.join(line['after']['cpu'] for line in resizes if line['event'] == 'resized')}",
            sep="\n",
        )

    assert quotas["busy"] > max(40 * COST_MS, 1.3 * quotas["quiet"], 1.3 * quotas["quiet again"])
    restarts = installed.kubectl("get", "pods", "--all-namespaces", "--output=jsonpath={..restartCount}")
    assert set(restarts.split()) == {"0"}
    assert "ready" in installed.kubectl(
        "exec", "--namespace=trimtab", "deploy/trimtab-watcher", "--", "trimtab", "status"
    )


async def test_memory_grows_after_a_real_kill_so_that_the_next_try_succeeds(installed):
    hog = running("hog", 15, 100, resources=guaranteed("100m", "64Mi"))
    pod = deploy(installed, "hog", hog, metric={"cpuUtilization": 70}, minResources={"cpu": "100m"})
    logs = partial(installed.kubectl, "logs", "--namespace=hog", pod.name)
    await eventually(logs, lambda text: "filled" in text, within=90)
    status = pod.container_status("api")
    assert (status["restartCount"], status["lastState"]["terminated"]["reason"]) == (1, "OOMKilled")
    assert status["resources"]["limits"]["memory"] == "164Mi"


async def test_a_container_that_is_killed_as_it_starts_gets_more_memory(installed):
    workload = by_usage("early", running("hog", 2, 100, resources=guaranteed("500m", "64Mi")))
    installed.apply(manifest("v1", "Namespace", "early"), workload.deployment(), workload.service(), workload.sla())

    def logs():
        with suppress(CommandError):  # it has not started yet
            return installed.kubectl("logs", "--namespace=early", "--selector=app=early")

    await eventually(logs, lambda text: "filled" in (text or ""), within=150)


async def test_a_small_pod_in_a_crash_loop_runs_with_its_templates_quota_again(installed):
    workload = by_usage("crashing", container(guaranteed("400m"), name="api", script="sleep 12; exit 1"))
    installed.apply(manifest("v1", "Namespace", "crashing"), workload.deployment(), workload.service())
    installed.kubectl("rollout", "status", "--namespace=crashing", "deployment/crashing", "--timeout=120s")
    name = installed.kubectl("get", "pods", "--namespace=crashing", "--output=jsonpath={.items[0].metadata.name}")
    pod = Pod(installed, "crashing", name)
    pod.resize(guaranteed("100m"), name="api")
    pod.wait_for_size(guaranteed("100m"), name="api")
    await eventually(partial(pod.container_status, "api"), lambda status: "waiting" in status["state"], within=90)

    installed.apply(workload.sla())

    def quota():
        with suppress(CommandError):  # it is not running now
            return pod.cpu_quota("api")

    # On cgroup v1 the container could not have this quota unless its pod had it too.
    await eventually(quota, lambda found: found is not None and found >= 39_900, within=120)
    assert pod.container_status("api")["lastState"]["terminated"]["reason"] != "StartError"
