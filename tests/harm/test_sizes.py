"""Sizes that once harmed real software on a real kubelet, and the savings that must outlast the cure."""

from tests.harm.scene import for_seconds, scene, soon, without_prometheus
from trimtab_sandbox.workload import guaranteed
from trimtab_workload.cpu import throttled_share

UTILISATION = {"cpuUtilization": 70}
JVM = {"startup-cpu": "1500ms", "cpu-per-probe": "20ms", "cpu-per-request": "4ms"}


@scene
async def test_an_idle_jvm_keeps_room_for_its_probes_and_for_the_load_that_comes(scene):
    await scene.start(scene.probed(cpu="300m", rate=0, load=JVM, metric=UTILISATION))
    await soon(scene.shown_cpu, lambda cpu: cpu < 300)
    await for_seconds(30, scene.restarts, lambda restarts: restarts == 0)
    await scene.set_load(requests_per_second=5)
    await for_seconds(10, scene.restarts, lambda restarts: restarts == 0)
    assert min(scene.cpu_asked()) >= 100


@scene
async def test_a_throttled_pod_grows_though_its_utilisation_is_on_target(scene):
    """It uses 130m of 200m, and its bursts are throttled in four periods of ten."""
    await scene.start(scene.workload(cpu="200m", rate=13, load={"cpu-per-request": "10ms"}, metric=UTILISATION))
    await soon(scene.shown_cpu, lambda cpu: throttled_share(0.13, cpu / 1000, cpu_per_request=0.01) < 0.25)
    assert min(scene.cpu_asked()) > 130


@scene
async def test_a_quiet_spell_teaches_no_absurd_cost(scene):
    """While it is nearly silent, its usage over its throughput is 500 ms a request. The true cost is 2 ms."""
    await scene.start(scene.workload(cpu="1", rate=15, load={"cpu-per-request": "2ms", "idle-cpu": "25m"}))
    for rate, seconds in ((15, 15), (0.05, 20), (15, 15), (0, 15), (15, 15)):
        await scene.set_load(requests_per_second=rate)
        await for_seconds(seconds, scene.shown_cpu, lambda cpu: cpu <= 1000)
    assert max(scene.cpu_asked(), default=0) <= 1000


@scene
async def test_a_burstable_pod_saves_on_its_request_and_keeps_its_limit(scene):
    resources = {"requests": {"cpu": "500m"}, "limits": {"cpu": "1"}}
    await scene.start(scene.probed(resources=resources, rate=5, load=JVM, metric=UTILISATION))
    await soon(scene.shown_cpu, lambda cpu: cpu <= 250)
    assert min(scene.cpu_asked("limits"), default=1000) >= 1000
    assert await scene.restarts() == 0


async def settles_near_half_a_core(scene):
    await scene.start(scene.workload(resources=guaranteed("1500m"), rate=25, load={"cpu-per-request": "20ms"}))
    await soon(scene.shown_cpu, lambda cpu: cpu < 1.8 * 500)
    assert min(scene.cpu_asked()) > 500


@scene
async def test_steady_work_still_saves(scene):
    await settles_near_half_a_core(scene)


@scene
@without_prometheus
async def test_steady_work_still_saves_where_throttling_cannot_be_seen(scene):
    await settles_near_half_a_core(scene)
