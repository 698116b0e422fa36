"""Known answers of kube-scheduler 1.34, which hold here without starting it."""

import pytest

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import HOSTNAME, PREFERRED, ZONE, container, manifest, node, pod
from trimtab.scheduling.window import wanted

MI = 2**20


def scores(outcome, plugin):
    return {name: each[plugin] for name, each in outcome.explanation.scores.items()}


def started(second):
    return {"startTime": f"2024-01-01T00:00:{second:02}Z"}


def test_every_plugin_adds_to_the_total(run):
    outcome = run(
        node("a", "4", "8Gi", zone="z1"),
        node(
            "b", "8", "16Gi", zone="z2", images={"app:1": 500 * MI}, taints=[{"key": "k", "effect": "PreferNoSchedule"}]
        ),
        pod("old", "1", labels={"a": "b"}, nodeName="a"),
        pod("new", "500m", "1Gi", topologySpreadConstraints=[make.spread(ZONE, {"a": "b"}, hard=False)]),
    )["new"]
    assert {name: list(each.values()) for name, each in outcome.explanation.scores.items()} == {
        "a": [300, 73, 0, 87, 0],
        "b": [0, 93, 200, 100, 23],
    }
    assert (outcome.node, outcome.explanation.totals) == ("a", {"a": 460, "b": 416})


def test_balance_keeps_the_float_error(run):
    outcome = run(node("a", "10", "100Mi"), node("b"), pod("p", "1", "78Mi"))["p"]
    assert scores(outcome, "NodeResourcesBalancedAllocation")["a"] == 65


def test_affinity_keeps_the_float_error(run):
    terms = [{"weight": w, "podAffinityTerm": make.term(HOSTNAME, {"w": str(w)})} for w in (29, 100)]
    friends = [pod(f"f{w}", labels={"w": str(w)}, nodeName=name) for w, name in ((29, "a"), (100, "b"))]
    outcome = run(*map(node, "abc"), *friends, pod("p", affinity={"podAffinity": {PREFERRED: terms}}))["p"]
    assert scores(outcome, "InterPodAffinity") == {"a": 2 * 28, "b": 200, "c": 0}


def test_one_feasible_node_is_not_scored(run):
    outcome = run(node("a"), node("b", "1"), pod("p", "2"))["p"]
    assert (outcome.node, outcome.explanation.feasible, outcome.explanation.totals) == ("a", ["a"], {})


SIDECAR = container("side", cpu="200m") | {"restartPolicy": "Always"}
RESIZED = {"name": "app", "resources": {"requests": {"cpu": "2"}}, "allocatedResources": {"cpu": "1"}}
INFEASIBLE = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
REQUESTS = {
    "fractions of a byte add up first": ({"containers": [container(n, memory="400m") for n in "ab"]}, {"memory": 1}),
    "a thousandth is the least": ({"cpu": "0.0001"}, {"cpu": 1}),
    "a bare number": ({"cpu": 0.1, "memory": 129e6}, {"cpu": 100, "memory": 129_000_000}),
    "a limit stands in": ({"containers": [{"name": "a", "resources": {"limits": {"cpu": "2"}}}]}, {"cpu": 2000}),
    "an init container counts earlier sidecars": (
        {"cpu": "1", "initContainers": [SIDECAR, container("i", cpu="3")]},
        {"cpu": 3200},
    ),
    "and not later ones": ({"cpu": "1", "initContainers": [container("i", cpu="3"), SIDECAR]}, {"cpu": 3000}),
    "the pod's own request wins": ({"cpu": "1", "resources": {"requests": {"cpu": "2"}}}, {"cpu": 2000}),
    "the pod's limit fills only gaps": (
        {"cpu": "1", "resources": {"limits": {"cpu": "2", "memory": "1Mi"}}},
        {"cpu": 1000, "memory": MI},
    ),
    "a resize holds the largest": ({"cpu": "3", "status": {"containerStatuses": [RESIZED]}}, {"cpu": 3000}),
    "unless it cannot be met": (
        {"cpu": "3", "status": {"containerStatuses": [RESIZED], "conditions": [INFEASIBLE]}},
        {"cpu": 2000},
    ),
}


@pytest.mark.parametrize(("fields", "requests"), REQUESTS.values(), ids=list(REQUESTS))
def test_requests(load, fields, requests):
    (placed,) = load(node("a"), pod("p", nodeName="a", **fields)).state.pods()
    assert placed.shape.requests == requests


def test_the_full_failure_message(run):
    outcome = run(node("a", "4"), node("b", "1"), node("c", "1"), pod("old", "3", nodeName="a"), pod("p", "2"))["p"]
    assert outcome.message == (
        "0/3 nodes are available: 3 Insufficient cpu. no new claims to deallocate, preemption: 0/3 nodes are "
        "available: 1 No preemption victims found for incoming pod, 2 Preemption is not helpful for scheduling."
    )


def test_reasons_sort_as_text(run):
    nodes = [node(f"c{n}", unschedulable=True) for n in range(11)] + [node(f"s{n}", "1") for n in range(2)]
    assert "available: 11 node(s) were unschedulable, 2 Insufficient cpu." in run(*nodes, pod("p", "2"))["p"].message


def test_a_request_beyond_64_bits_fits_nowhere(run):
    assert "1 Insufficient memory" in run(node("a", memory="64Pi"), pod("p", memory="900Ei"))["p"].message


HELD = {
    "gates": ({"schedulingGates": [{"name": "g"}]}, "Scheduling is blocked due to non-empty scheduling gates", False),
    "claims": (
        {"resourceClaims": [{"name": "gpu"}]},
        "unsupported: resource claims (spec.resourceClaims) are not modelled",
        True,
    ),
}


@pytest.mark.parametrize(("fields", "message", "unsupported"), HELD.values(), ids=list(HELD))
def test_pods_that_are_not_judged(run, fields, message, unsupported):
    outcome = run(node("a"), pod("p", **fields))["p"]
    assert (outcome.node, outcome.message, bool(outcome.unsupported)) == (None, message, unsupported)


def test_in_tree_attach_limits_are_reported(run):
    disk = [{"name": "d", "awsElasticBlockStore": {"volumeID": "v"}}]
    outcomes = run(node("a"), manifest("CSINode", "a"), pod("p", volumes=disk), pod("q", volumes=disk))
    assert outcomes["p"].node == "a"
    assert "in-tree volumes" in outcomes["p"].unsupported[0]
    assert "1 node(s) had no available disk" in outcomes["q"].message


def test_the_queue_is_by_priority_and_then_by_arrival(run):
    outcomes = run(node("a", "2"), pod("z", "1"), pod("y", "1"), pod("urgent", "1", priority=5))
    assert [(name, each.node) for name, each in outcomes.items()] == [("urgent", "a"), ("z", "a"), ("y", None)]


def test_a_failed_pod_is_tried_again_after_a_placement(run):
    follower = pod("follower", affinity=make.together(HOSTNAME, {"app": "leader"}))
    outcomes = run(*map(node, "abc"), follower, pod("leader", labels={"app": "leader"}))
    assert outcomes["follower"].node == outcomes["leader"].node is not None


def test_the_seed_decides_ties(run):
    def choice(seed):
        return run(*map(node, "abcd"), pod("p"), seed=seed)["p"].node

    assert choice(7) == choice(7)
    assert {choice(seed) for seed in range(30)} == set("abcd")


def test_finished_pods_hold_nothing_and_terminating_ones_do(run):
    leaving = pod("leaving", "4", nodeName="b")
    leaving["metadata"]["deletionTimestamp"] = "2024-01-01T00:00:00Z"
    done = pod("done", "4", nodeName="a", status={"phase": "Succeeded"})
    assert run(node("a"), node("b"), done, leaving, pod("p", "1"))["p"].explanation.feasible == ["a"]


@pytest.mark.parametrize(("nodes", "examined"), [(99, 99), (150, 100), (300, 144), (600, 276), (6000, 300)])
def test_the_adaptive_sample(nodes, examined):
    assert wanted(0, nodes) == examined


def test_preemption_spares_the_older_pod_and_places_the_preemptor(run):
    olds = [pod(f"old{n}", "2", nodeName="a", status=started(n)) for n in (1, 2)]
    outcome = run(node("a"), *olds, pod("p", "2", priority=9))["p"]
    assert (outcome.node, outcome.nominated, outcome.victims) == ("a", "a", ("default/old2",))


def test_a_budget_without_a_status_steers_preemption(run):
    budget = manifest(
        "PodDisruptionBudget", "b", spec={"minAvailable": "100%", "selector": {"matchLabels": {"k": "v"}}}
    )
    cheap, dear = pod("cheap", "4", nodeName="a", labels={"k": "v"}), pod("dear", "4", nodeName="b", priority=5)
    objects = node("a"), node("b"), cheap, dear, pod("p", "1", priority=9)
    assert run(*objects)["p"].victims == ("default/cheap",)
    assert run(*objects, budget)["p"].victims == ("default/dear",)


def test_preemption_looks_past_candidates_that_break_a_budget(run):
    budget = manifest("PodDisruptionBudget", "b", spec={"maxUnavailable": 0, "selector": {"matchLabels": {"k": "v"}}})
    olds = [pod(f"old{n}", "4", nodeName=f"n{n}", labels={"k": "v" if n else "free"}) for n in range(350)]
    outcome = run(*(node(f"n{n}") for n in range(350)), *olds, budget, pod("p", "1", priority=9))["p"]
    assert outcome.victims == ("default/old0",)


def test_a_nominated_pod_keeps_its_room(run):
    nominee = pod("nominee", "3", status={"nominatedNodeName": "a"})
    outcomes = run(node("a"), node("b", "1"), pod("first", "3"), nominee)
    assert (outcomes["first"].node, outcomes["nominee"].node) == (None, "a")
    assert "2 Insufficient cpu" in outcomes["first"].message


def test_a_hopeless_nomination_is_withdrawn(run):
    nominee = pod("nominee", "5", status={"nominatedNodeName": "a"})
    outcomes = run(node("a"), pod("first", "3"), nominee)
    assert (outcomes["first"].node, outcomes["nominee"].node) == ("a", None)


def test_a_nominee_waits_for_its_victim(run):
    cause = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim = pod("victim", "4", nodeName="a", status={"conditions": [cause]})
    victim["metadata"]["deletionTimestamp"] = "2024-01-01T00:00:00Z"
    outcome = run(node("a"), victim, pod("p", "1", priority=9, status={"nominatedNodeName": "a"}))["p"]
    assert outcome.message.endswith("not eligible due to a terminating pod on the nominated node.")


def test_a_dry_run_frees_an_exclusive_claim_with_the_first_user_that_it_removes(run):
    storage = make.volume("v", "", phase="Bound"), make.claim("c", "", volume="v", mode="ReadWriteOncePod")
    users = [pod(name, nodeName=name, volumes=make.mounts("c"), priority=rank) for rank, name in enumerate("ab")]
    outcome = run(node("a"), node("b"), *storage, *users, pod("p", volumes=make.mounts("c"), priority=9))["p"]
    assert outcome.victims == ("default/a",)


def test_a_stateful_set_takes_local_volumes_smallest_first(run):
    storage_class = manifest(
        "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    volumes = [
        make.volume(name, "local", size, where=make.on_nodes(HOSTNAME, name))
        for name, size in (("a", "1Gi"), ("b", "2Gi"))
    ]
    extra = {"volumeClaimTemplates": [make.claim("data", "local", "2Gi")]}
    outcomes = run(node("a"), node("b"), storage_class, *volumes, make.workload("StatefulSet", "db", 2, extra=extra))
    assert outcomes["db-0"].node == "b"
    assert "2 node(s) didn't find available persistent volumes to bind" in outcomes["db-1"].message
