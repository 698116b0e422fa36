"""The agent on a real kubelet, with no Prometheus, no metrics-server and no sidecar."""

import json
from functools import partial

import pytest

from tests.e2e.chart import exposed, hashing, with_chart
from tests.e2e.cluster import NODE_PORTS
from tests.e2e.pods import Pod
from tests.e2e.traffic import arrivals, send
from tests.waiting import eventually
from trimtab_sandbox.manifests import manifest
from trimtab_sandbox.startup import answers
from trimtab_sandbox.workload import Workload

UNUSED = ("horizontal", "gameserver", "simulator", "workbench", "console")
WRITABLE = """
import os
for folder, _, files in os.walk("/host/cgroup"):
    print(*(name for name in files if os.access(f"{folder}/{name}", os.W_OK)))
"""


@pytest.fixture(scope="module")
async def installed():
    async with with_chart({"agent.enabled": "true"} | {f"{name}.enabled": "false" for name in UNUSED}) as cluster:
        yield cluster


def in_agent(cluster, *command):
    return cluster.kubectl("exec", "--namespace=trimtab", "daemonset/trimtab-agent", "--", *command)


def test_it_has_no_privilege_but_to_read_the_tree(installed):
    status = dict(
        line.split(":\t") for line in in_agent(installed, "cat", "/proc/1/status").splitlines() if ":\t" in line
    )
    assert (int(status["CapEff"], 16), status["Uid"].split()[0]) == (0, "65532")
    mounts = [line.split() for line in in_agent(installed, "cat", "/proc/1/mounts").splitlines()]
    assert not [mount for mount in mounts if "serviceaccount" in mount[1]]
    assert next(mount[3] for mount in mounts if mount[1] == "/host/cgroup").startswith("ro,")
    assert set(in_agent(installed, "python", "-c", WRITABLE).split()) <= {"cgroup.event_control"}  # v1's is for anyone


@pytest.mark.timeout(600)
async def test_a_pod_grows_on_its_readings_alone(installed):
    spec = {"metric": {"cpuUtilization": 70}, "minResources": {"cpu": "200m"}}
    workload = Workload(name="web", namespace="web", pod_spec={"containers": [hashing(20, "200m")]}, sla_spec=spec)
    service, url = exposed(workload, 8080, NODE_PORTS[0]), installed.url_of(NODE_PORTS[0])
    installed.apply(manifest("v1", "Namespace", "web"), workload.deployment(), service, workload.sla())
    installed.kubectl("rollout", "status", "--namespace=web", "deployment/web", "--timeout=120s")
    name = installed.kubectl("get", "pods", "--namespace=web", "--output=jsonpath={.items[0].metadata.name}")
    pod = Pod(installed, "web", name)
    await eventually(partial(answers, url), lambda _: True)

    await send(url, arrivals((0, 4), (20, 4)))
    await send(url, arrivals((0, 16), (30, 16)))
    await eventually(partial(pod.cpu_quota, "api"), lambda quota: quota > 32_000)
    status = installed.kubectl(
        "exec", "--namespace=trimtab", "deploy/trimtab-watcher", "--", "trimtab", "status", "--output=json"
    )
    assert json.loads(status)["agents"] == {"nodes": 1, "reporting": 1, "silent": []}
    assert "at fault" not in installed.kubectl("logs", "--namespace=trimtab", "daemonset/trimtab-agent")
