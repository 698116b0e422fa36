"""How a real kubelet resizes a running container. The sandbox's virtual nodes are modelled on this."""

import pytest

from tests.e2e.cluster import NODE_NAME, Cluster, eventually
from tests.e2e.pods import Json, Pod, container, guaranteed


@pytest.fixture
def pod(cluster: Cluster, namespace: str) -> Pod:
    return Pod(cluster, namespace, "subject")


@pytest.fixture(scope="module")
def node_millicores(cluster: Cluster) -> int:
    return 1000 * int(cluster.kubectl("get", "node", NODE_NAME, "--output=jsonpath={.status.allocatable.cpu}"))


RESIZES = {
    "grows": (guaranteed("200m"), guaranteed("500m"), 50_000),
    "shrinks": (guaranteed("500m"), guaranteed("100m"), 10_000),
    "keeps every millicore": (guaranteed("200m"), guaranteed("1237m"), 123_700),
    "reports 5m but enforces the least quota": (guaranteed("200m"), guaranteed("5m"), 1_000),
    "sets no quota without a limit": ({"requests": {"cpu": "100m"}}, {"requests": {"cpu": "300m"}}, None),
    "takes a limit above the node's size": (
        {"requests": {"cpu": "100m"}, "limits": {"cpu": "200m"}},
        {"requests": {"cpu": "100m"}, "limits": {"cpu": "200"}},
        20_000_000,
    ),
}


@pytest.mark.parametrize(("before", "after", "quota"), RESIZES.values(), ids=list(RESIZES))
def test_a_resize_reaches_the_cgroup_without_a_restart(pod: Pod, before: Json, after: Json, quota: int | None) -> None:
    original = pod.start(container(before)).container_status()

    pod.resize(after)
    pod.wait_for_size(after)

    status = pod.container_status()
    assert pod.cpu_quota() == quota
    assert status["allocatedResources"] == after["requests"]
    assert status["restartCount"] == 0
    assert status["containerID"] == original["containerID"]
    assert pod.read()["status"]["observedGeneration"] == 2


def test_a_native_sidecar_is_resized_alone(pod: Pod) -> None:
    sidecar = container(guaranteed("100m"), name="sidecar", restartPolicy="Always")
    pod.start(container(guaranteed("200m")), initContainers=[sidecar])

    pod.resize(guaranteed("300m"), name="sidecar", among="initContainers")
    pod.wait_for_size(guaranteed("300m"), name="sidecar")

    assert (pod.cpu_quota("sidecar"), pod.cpu_quota()) == (30_000, 20_000)
    assert pod.container_status("sidecar")["restartCount"] == 0


def test_more_than_the_node_is_infeasible_until_withdrawn(pod: Pod, node_millicores: int) -> None:
    pod.start(container(guaranteed("200m")))

    pod.resize(guaranteed(f"{node_millicores + 1}m"))
    condition = pod.wait_for_reason("Infeasible")

    assert (condition["type"], condition["observedGeneration"]) == ("PodResizePending", 2)
    assert pod.container_status()["allocatedResources"]["cpu"] == "200m"
    assert pod.cpu_quota() == 20_000

    pod.resize(guaranteed("200m"))
    pod.wait_for_size(guaranteed("200m"))


def test_a_deferred_resize_goes_ahead_when_a_neighbour_shrinks(pod: Pod, node_millicores: int) -> None:
    neighbour = Pod(pod.cluster, pod.namespace, "neighbour")
    neighbour.start(container(guaranteed(f"{node_millicores - 400}m")))
    pod.start(container(guaranteed("200m")))

    pod.resize(guaranteed("500m"))
    assert pod.wait_for_reason("Deferred")["type"] == "PodResizePending"
    assert pod.cpu_quota() == 20_000

    neighbour.resize(guaranteed("100m"))
    pod.wait_for_size(guaranteed("500m"))
    assert pod.cpu_quota() == 50_000


def test_a_memory_limit_below_usage_holds_back_the_whole_resize(pod: Pod) -> None:
    # `sleep` never reads, so `dd` blocks with its buffer full.
    pod.start(container(guaranteed("500m", "200Mi"), script="dd if=/dev/zero bs=100M count=1 | sleep 600"))
    eventually(lambda: "pipe_write" in pod.shell("cat /proc/$(pidof dd)/wchan"), "the buffer to fill")

    pod.resize(guaranteed("700m", "50Mi"))

    assert pod.wait_for_reason("Error")["type"] == "PodResizeInProgress"
    status = pod.container_status()
    assert status["allocatedResources"] == {"cpu": "700m", "memory": "50Mi"}
    assert status["resources"]["limits"] == {"cpu": "500m", "memory": "200Mi"}
    assert status["restartCount"] == 0
    assert pod.cpu_quota() == 50_000
