"""The chart under ids such as OpenShift assigns, and the commands from a viewer's kubeconfig alone."""

import asyncio
import json
import os
import subprocess
from functools import partial

import pytest

from tests.certificates import issue
from tests.commands import attempt_trimtab, run_trimtab
from tests.e2e.chart import hashing, with_chart
from tests.programs import TRIMTAB, run
from tests.waiting import eventually
from trimtab_sandbox import binaries
from trimtab_sandbox.manifests import manifest
from trimtab_sandbox.workload import Workload

USER = 1000680000


@pytest.fixture(scope="module")
async def installed():
    ids = {"runAsUser": USER, "runAsGroup": 0, "fsGroup": USER}
    values = {f"podSecurityContext.{name}": value for name, value in ids.items()} | {"nats.storage.size": "1Gi"}
    async with with_chart(values) as cluster:
        yield cluster


@pytest.fixture
def as_ann(installed, tmp_path):
    config = json.loads(installed.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "ann"
    (tmp_path / "config").write_text(json.dumps(config))
    return os.environ | {"KUBECONFIG": str(tmp_path / "config")}


def test_every_pod_runs_under_any_user(installed):
    kubectl = partial(installed.kubectl, "--namespace=trimtab")
    for pod in kubectl("get", "pods", "--output=name").split():
        assert f"Uid:\t{USER}" in kubectl("exec", pod, "--", "cat", "/proc/1/status")
    assert set(kubectl("get", "pods", "--output=jsonpath={..restartCount}").split()) == {"0"}


@pytest.mark.timeout(600)
async def test_a_viewer_needs_only_a_kubeconfig(installed, as_ann):
    kubectl, trimtab = partial(installed.kubectl, "--namespace=trimtab"), partial(run_trimtab, env=as_ann)
    spec = {"metric": {"cpuUtilization": 70}, "mode": "Preview"}
    workload = Workload(name="web", namespace="default", pod_spec={"containers": [hashing(1, "100m")]}, sla_spec=spec)
    installed.apply(workload.deployment(), workload.service(), workload.sla())
    assert "ask for the Role trimtab-viewer" in (await attempt_trimtab("status", env=as_ann)).errors

    kubectl("create", "role", "reader", "--verb=get,list", "--resource=configmaps,secrets,services,pods")
    kubectl("create", "rolebinding", "reader", "--role=reader", "--user=ann")
    await eventually(partial(attempt_trimtab, "status", env=as_ann), lambda got: "pods/portforward" in got.errors)
    kubectl("delete", "rolebinding", "reader")
    kubectl("create", "rolebinding", "ann", "--role=trimtab-viewer", "--user=ann")
    await eventually(partial(trimtab, "status"), lambda text: "resizer" in text, within=120)
    await eventually(partial(trimtab, "top"), lambda text: "web" in text)
    await eventually(partial(trimtab, "explain", "sla/web"), lambda text: "web" in text)

    follower = await asyncio.create_subprocess_exec(
        *TRIMTAB, "explain", "sla/web", "--follow", "--output=json", env=as_ann, stdout=subprocess.PIPE
    )
    try:
        await asyncio.sleep(10)  # it prints nothing that says it has connected
        await asyncio.to_thread(kubectl, "delete", "pod", "trimtab-nats-0")
        installed.kubectl("patch", "sla/web", "--type=merge", '--patch={"spec":{"mode":"Auto"}}')
        since = installed.run("date", "--utc", "+%FT%T").strip()
        async with asyncio.timeout(240):
            while json.loads(await follower.stdout.readline())["time"] < since:
                pass
    finally:
        follower.kill()
        await follower.wait()


@pytest.mark.timeout(600)
async def test_a_bus_with_tls_is_reached_too(installed):
    authority = issue("ours")
    certificate, key = issue("trimtab-nats", authority)
    files = {"ca.crt": authority.certificate.decode(), "tls.crt": certificate.decode(), "tls.key": key.decode()}
    installed.apply(manifest("v1", "Secret", "tls", "trimtab", stringData=files))
    environment = os.environ | {"KUBECONFIG": str(installed.kubeconfig)}
    upgrade = "upgrade", "trimtab", "deploy/chart", "--namespace=trimtab", "--reuse-values", "--wait"
    await run(await binaries.helm(print), *upgrade, "--set=nats.tls.secret=tls", env=environment)
    await eventually(partial(run_trimtab, "status", env=environment), lambda text: "resizer" in text, within=120)
