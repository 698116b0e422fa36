import pytest

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import HOSTNAME, manifest, node, pod, workload
from trimtab import scheduling

OWN, OWNER = {"app": "shop"}, ("ReplicaSet", "shop")


def member(name, ready, phase="Running"):
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return pod(name, labels=OWN, owner=OWNER, nodeName="a", status=status)


def budget(name="b", **spec):
    return manifest("PodDisruptionBudget", name, spec={"selector": {"matchLabels": OWN}, **spec})


EVICTIONS = {
    "within the budget": ([budget(maxUnavailable=1)], [True, True], ["allowed", "waits"]),
    "two budgets": ([budget(maxUnavailable=5), budget("c", maxUnavailable=5)], [True], ["never"]),
    "no slack": ([budget(maxUnavailable=0)], [True], ["never"]),
    "unready, with the budget met": ([budget(minAvailable=1)], [False, True], ["allowed", "waits"]),
    "unready, with the budget broken": ([budget(minAvailable=1)], [False, False], ["waits", "waits"]),
    "AlwaysAllow": ([budget(minAvailable=1, unhealthyPodEvictionPolicy="AlwaysAllow")], [False], ["allowed"]),
}


@pytest.mark.parametrize(("budgets", "readiness", "answers"), EVICTIONS.values(), ids=list(EVICTIONS))
def test_what_the_eviction_api_answers(load, budgets, readiness, answers):
    pods = [member(f"p{n}", ready) for n, ready in enumerate(readiness)]
    found = scheduling.drain(load(node("a"), node("b"), *budgets, *pods), ["a"])
    assert [each.eviction for each in found.moves] == answers


def test_no_budget_holds_a_pod_that_has_not_started(load):
    cluster = load(node("a"), node("b"), budget(maxUnavailable=0), member("p", False, "Pending"))
    assert scheduling.drain(cluster, ["a"]).moves[0].eviction == "allowed"


@pytest.mark.parametrize(("owner", "spare", "home"), [(OWNER, "2", "c"), (OWNER, "1", None), (None, "2", None)])
def test_a_preempted_pod_needs_a_place_too(load, owner, spare, home):
    pods = pod("high", "3", nodeName="a", priority=9, owner=OWNER), pod("low", "2", nodeName="b", owner=owner)
    found = scheduling.drain(load(node("a"), node("b"), node("c", spare), *pods), ["a"])
    moves = [(each.pod, each.source, each.node) for each in (*found.moves, *found.stranded)]
    assert moves == [("default/high", "a", "b"), ("default/low", "b", home)]


def test_drain_notes_what_would_be_lost(load):
    cache = pod("p", nodeName="a", owner=OWNER, volumes=[{"name": "cache", "emptyDir": {}}])
    cache["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    data, mark = scheduling.drain(load(node("a"), node("b"), cache), ["a"]).moves[0].notes
    assert data == "its emptyDir data is lost: cache"
    assert "karpenter.sh/do-not-disrupt=true" in mark


@pytest.mark.parametrize(
    ("hard", "admitted"), [({"requests.cpu": "5"}, 4), ({"pods": 3}, 2), ({"limits.cpu": 99}, 0), ({"cpu": 9}, None)]
)
def test_only_a_quota_that_binds_is_named(load, hard, admitted):
    quota = manifest("ResourceQuota", "q", spec={"hard": hard})
    cluster = load(node("a"), quota, pod("old", "1", nodeName="a"), workload("Deployment", "d", 8, cpu="1"))
    named = [each.partition(":")[0] for each in scheduling.nodes_needed(cluster, "a").quotas]
    assert named == ([] if admitted is None else [f"ResourceQuota default/q admits only {admitted} of 8 new pods"])


@pytest.mark.parametrize("home", ["a", "b"])
def test_a_daemon_is_charged_at_its_real_size(load, home):
    agent = workload("DaemonSet", "agent", cpu="50m"), pod("agent-x", "2", nodeName=home, owner=("DaemonSet", "agent"))
    cluster = load(
        node("a", unschedulable=True),
        node("b", unschedulable=True),
        *agent,
        workload("Job", "j", cpu="1", extra={"parallelism": 6}),
    )
    assert scheduling.nodes_needed(cluster, "a").nodes == 3


TAINTS = {
    "node.cilium.io/agent-not-ready": 1,
    "startup-taint.cluster-autoscaler.kubernetes.io/warm": 1,
    "node.kubernetes.io/disk-pressure": 1,
    "node.kubernetes.io/pool": 0,
}


@pytest.mark.parametrize(("key", "nodes"), TAINTS.items())
def test_a_new_node_has_only_the_lasting_taints(load, key, nodes):
    assert (
        scheduling.nodes_needed(load(node("a", taints=[{"key": key, "effect": "NoSchedule"}]), pod("p")), "a").nodes
        == nodes
    )


def storage_class(mode):
    return manifest("StorageClass", "disk", provisioner="d", volumeBindingMode=mode)


def local_storage(mode="WaitForFirstConsumer"):
    pool = manifest(
        "CSIStorageCapacity",
        "a",
        storageClassName="disk",
        capacity="70Gi",
        nodeTopology={"matchLabels": {HOSTNAME: "a"}},
    )
    return storage_class(mode), manifest("CSIDriver", "d", spec={"storageCapacity": True}), pool


def database(replicas, claims=1):
    templates = [make.claim(f"data{n}", "disk", "20Gi") for n in range(claims)]
    return workload("StatefulSet", "db", replicas, cpu="500m", extra={"volumeClaimTemplates": templates})


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
@pytest.mark.parametrize(("claims", "replicas"), [(1, 3), (2, 1)])
def test_volumes_use_up_capacity(load, save, mode, claims, replicas):
    cluster, path = load(node("a"), *local_storage(mode)), save(database(1, claims))
    assert [scheduling.fit(cluster, path).replicas for _ in range(2)] == [replicas] * 2


def test_a_new_node_has_its_own_storage_and_it_is_empty(load):
    old = make.volume("old", "disk", "30Gi", where=make.on_nodes(HOSTNAME, "a"), phase="Bound")
    assert scheduling.nodes_needed(load(node("a"), *local_storage(), old, database(13)), "a").nodes == 2


def test_an_immediate_class_provisions(load, save):
    found = scheduling.fit(load(node("a"), storage_class("Immediate")), save(database(1)))
    assert (found.replicas, found.unsupported) == (8, ())


def test_a_volume_is_bound_once(run):
    claims = [make.claim(name, "manual") for name in "xy"]
    outcomes = run(
        node("a"), make.volume("v", "manual"), *claims, *(pod(name, volumes=make.mounts(name)) for name in "xy")
    )
    assert outcomes["x"].node == "a"
    assert "unbound immediate" in outcomes["y"].message


def test_a_claim_that_a_cluster_left_pending_stays_so(run):
    stuck = make.claim("x", "disk")
    stuck["metadata"]["uid"] = "1"
    assert run(node("a"), storage_class("Immediate"), stuck, pod("p", volumes=make.mounts("x")))["p"].node is None


@pytest.mark.parametrize(("mode", "replicas"), [("ReadWriteOnce", 2), ("ReadWriteMany", 3)])
def test_a_provisioned_volume_serves_its_zone_or_all(load, save, mode, replicas):
    nodes = node("a", "4", zone="1"), node("b", "3", zone="1"), node("c", "3", zone="2")
    cluster = load(*nodes, storage_class("WaitForFirstConsumer"), make.claim("x", "disk", mode=mode))
    assert scheduling.fit(cluster, save(pod("p", "3", volumes=make.mounts("x")))).replicas == replicas
