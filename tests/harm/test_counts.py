"""A pool of workers that waits for a dependency needs its pods for their workers, not for their CPU."""

from tests.harm.scene import for_seconds, scene, soon

# A pod serves 7.9 requests/s, so 18 need three pods. All of them together use 72m.
POOL = {
    "cpu": "200m",
    "rate": 18,
    "load": {"workers": "2", "wait-per-request": "250ms", "cpu-per-request": "4ms"},
    "metric": {"responseTime": "1"},
    "maxReplicas": 8,
    "scaleInSeconds": 3,
}


@scene
async def test_a_pool_is_not_scaled_in_under_its_requests_in_flight(scene):
    await scene.start(scene.probed(replicas=4, **POOL))
    await soon(scene.status, lambda status: status.desired_replicas)
    await for_seconds(60, scene.replicas, lambda replicas: replicas >= 3)
    assert await scene.restarts() == 0


@scene
async def test_a_pool_whose_workers_are_all_taken_gets_more_pods(scene):
    await scene.start(scene.workload(replicas=2, **POOL))
    await soon(scene.replicas, lambda replicas: replicas >= 3)
    await soon(scene.latency, lambda seconds: 0 < seconds < 1)
