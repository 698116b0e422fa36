"""The virtual nodes do the harm that a real one does, and report it as a kubelet would. No SLA is in Auto here."""

import json
from functools import partial

import pytest

from tests.harm.scene import backing_off, scene, soon
from trimtab.api.kinds import POD_METRICS
from trimtab.api.quantity import parse
from trimtab_sandbox.workload import CONTAINER, guaranteed


@scene
async def test_a_starved_container_fails_its_probes_and_crash_loops(scene):
    software = {"startup-cpu": "500ms", "cpu-per-probe": "20ms"}
    await scene.start_unmanaged(scene.probed(rate=1, load=software, startup_seconds=4))
    await scene.until_ready()
    await scene.resize(guaranteed("5m"))

    status = await soon(scene.container, backing_off)
    ended = status.last_state.terminated
    assert (status.ready, status.started, ended.reason, ended.exit_code) == (False, False, "Error", 137)
    assert status.restart_count >= 1
    pod = await scene.pod()
    assert (pod.status.phase, pod.condition("Ready").reason) == ("Running", "ContainersNotReady")

    address = f"{pod.status.pod_ip}:8000"
    get = f'probe failed: Get "http://{address}/healthz"'
    expected = {
        f"Liveness {get}: context deadline exceeded (Client.Timeout exceeded while awaiting headers)",
        f"Startup {get}: dial tcp {address}: connect: connection refused",
    }
    await soon(partial(scene.events, "Unhealthy"), expected.issubset)
    await soon(partial(scene.events, "Killing"), lambda events: "failed liveness probe" in " ".join(events))
    await soon(partial(scene.events, "BackOff"))


@scene
async def test_a_container_that_is_resized_while_down_stays_under_its_pods_old_limit(scene):
    workload = scene.workload(load={"memory-usage": "200Mi"})
    await scene.start_unmanaged(workload)  # it is killed in its first step, so no resize finds it running
    killed = await soon(scene.container, lambda status: backing_off(status) and status.restart_count >= 3)
    assert killed.last_state.terminated.reason == "OOMKilled"
    await scene.resize(guaranteed("1", "256Mi"))

    shown = await soon(scene.container, lambda status: status.resources.limits["memory"] == "256Mi")
    assert shown.allocated_resources["memory"] == "256Mi"
    await soon(scene.pod, lambda pod: pod.condition("PodResizeInProgress") is None)
    await soon(scene.container, lambda status: backing_off(status) and status.restart_count > shown.restart_count)


@scene
async def test_a_burstable_pod_uses_up_to_its_limit_and_is_throttled_there(scene):
    resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}
    await scene.start_unmanaged(scene.workload(rate=50, resources=resources))
    await soon(partial(cores_used, scene), lambda used: used[CONTAINER] == pytest.approx(0.5))
    series = await scene.series()
    assert 0 < series["container_cpu_cfs_throttled_periods_total"] <= series["container_cpu_cfs_periods_total"]


@scene
async def test_a_pod_with_no_limit_uses_what_its_node_has_and_has_no_quota(scene):
    await scene.start_unmanaged(scene.workload(rate=500, resources={"requests": {"cpu": "100m"}}))
    await soon(partial(cores_used, scene), lambda used: used[CONTAINER] == pytest.approx(4))
    assert set(await scene.series()) == {"container_cpu_usage_seconds_total", "container_memory_working_set_bytes"}


@scene
async def test_the_load_runs_in_the_container_that_an_sla_on_utilisation_names(scene):
    containers = [{"name": name, "image": "x", "resources": guaranteed("1")} for name in ("sidecar", CONTAINER)]
    await scene.deploy(rate=25, pod={"containers": containers}, metric={"cpuUtilization": 70}, mode="Preview")
    await soon(partial(cores_used, scene), lambda used: used == {"sidecar": 0, CONTAINER: pytest.approx(0.5)})


async def cores_used(scene):
    usage = json.loads(await scene.kube.request("GET", POD_METRICS.path(scene.name)))["items"][0]
    return {each["name"]: float(parse(each["usage"]["cpu"])) for each in usage["containers"]}
