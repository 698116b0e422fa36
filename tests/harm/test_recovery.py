"""Pods that are down come back, and the SLA does not say that all is well meanwhile."""

from functools import partial

from tests.harm.scene import backing_off, for_seconds, scene, soon
from trimtab.api.pod_health import last_end
from trimtab_sandbox.workload import guaranteed

UTILISATION = {"cpuUtilization": 70}


@scene
async def test_a_crash_looping_guaranteed_pod_gets_its_template_back(scene):
    """In the 20 s of its startup probe it cannot start on less than 300m."""
    workload = scene.probed(cpu="1", rate=1, load={"startup-cpu": "6s", "cpu-per-probe": "50ms"}, metric=UTILISATION)
    await scene.start_unmanaged(workload)
    await scene.until_ready()
    await scene.resize(guaranteed("20m"))
    await soon(scene.container, lambda status: backing_off(status) or status.restart_count > 1)

    await scene.apply(workload.sla())
    await scene.until_ready()
    assert max(scene.cpu_asked()) >= 1000


@scene
async def test_a_pod_that_is_oom_killed_as_it_starts_gets_more_memory(scene):
    """Each start takes 12 s to reach the limit of 128Mi."""
    workload = scene.probed(rate=1, load={"startup-cpu": "15s", "startup-memory": "160Mi"}, startup_seconds=60)
    await scene.start_unmanaged(workload)
    await soon(scene.container, lambda status: last_end(status) and last_end(status).reason == "OOMKilled")

    await scene.apply(workload.sla())
    await scene.until_ready()
    assert (await scene.container()).resources.size.memory.limit >= 160 * 2**20


@scene
async def test_with_no_floor_the_safety_net_brings_the_pod_back(scene):
    """It is idle, so nothing stops the shrink. Under 60m its probes time out."""
    software = {"startup-cpu": "500ms", "cpu-per-probe": "60ms"}
    await scene.start(scene.probed(cpu="100m", rate=0, load=software, metric=UTILISATION, minResources={"cpu": "5m"}))
    await soon(partial(scene.sla_condition, "RolledBack"), lambda found: found and found.status == "True")
    await soon(partial(scene.sla_events, "RolledBack"))
    await soon(scene.shown_cpu, lambda cpu: cpu >= 60)
    await scene.until_ready()
    assert min(scene.cpu_asked()) < 60


@scene
async def test_the_target_is_not_met_while_pods_crash_loop(scene):
    """No size that the SLA allows can end this loop."""
    await scene.start(scene.probed(rate=10, memoryPolicy="Fixed"))
    target_met = partial(scene.sla_condition, "TargetMet")
    await soon(target_met, lambda found: found and found.status == "True")
    await scene.set_load(memory_usage="200Mi")
    await soon(scene.container, backing_off)

    await soon(scene.status, lambda status: any("restart" in each.message for each in status.conditions))
    await for_seconds(20, target_met, lambda found: found.status != "True")
