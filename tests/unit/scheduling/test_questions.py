import random

import pytest

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.generator import generate
from benchmarks.scheduling.manifests import HOSTNAME, ZONE, manifest, node, pod, workload
from benchmarks.scheduling.scale import PROBES
from trimtab import scheduling
from trimtab.errors import InputError
from trimtab.scheduling.questions import fit as fit_module
from trimtab.scheduling.questions import nodes_needed as nodes_needed_module

OWN = {"app": "probe"}
RULES = PROBES | {
    "a host port": {"containers": [make.container(cpu="1") | {"ports": [{"hostPort": 80, "containerPort": 80}]}]},
    "one a zone": {"affinity": make.apart(ZONE, OWN)},
    "even over nodes": {"topologySpreadConstraints": [make.spread(HOSTNAME, OWN, 2)]},
    "a wide skew over zones": {"topologySpreadConstraints": [make.spread(ZONE, OWN, 3), make.spread(HOSTNAME, OWN)]},
    "a wide skew over nodes": {"topologySpreadConstraints": [make.spread(ZONE, OWN), make.spread(HOSTNAME, OWN, 9)]},
    "too few zones": {"topologySpreadConstraints": [make.spread(ZONE, OWN, 3, minDomains=5)]},
    "all in one zone": {"affinity": make.together(ZONE, OWN)},
    "beside others": {"topologySpreadConstraints": [make.spread(ZONE, {"app": "other"})]},
    "an empty selector": {"topologySpreadConstraints": [make.spread(ZONE, {})]},
    "one zone only": {"topologySpreadConstraints": [make.spread(HOSTNAME, OWN)], "nodeSelector": {ZONE: "z1"}},
}


def uneven_cluster(seed):
    dice = random.Random(seed)
    nodes = [
        node(f"n{n}", str(dice.randint(1, 9)), zone=dice.choice(("z1", "z1", "z2", "z3", None))) for n in range(12)
    ]
    apps = (dice.choice(("probe", "other", "other")) for _ in range(dice.randint(0, 12)))
    return nodes + [
        pod(f"old{n}", "1", labels={"app": app}, nodeName=f"n{dice.randrange(12)}") for n, app in enumerate(apps)
    ]


@pytest.mark.parametrize("rules", RULES.values(), ids=list(RULES))
def test_fit_counts_what_placing_one_by_one_would(load, save, rules):
    probe = workload("ReplicaSet", "probe", 130, cpu="1", **rules)
    for seed in range(15):
        objects = uneven_cluster(seed)
        placed = sum(each.node is not None for each in scheduling.simulate(load(*objects, probe)).pods)
        found = scheduling.fit(load(*objects), save(probe))
        assert (found.replicas, sum(found.nodes.values())) == (placed, placed)


@pytest.mark.parametrize("zones", ["abcabc", "abcabca", "aaaab"])
@pytest.mark.parametrize("skew", [1, 2, 4])
def test_fit_over_zones_and_nodes_that_all_have_room(load, save, zones, skew):
    rules = [make.spread(ZONE, OWN, skew), make.spread(HOSTNAME, OWN)]
    probe = workload("ReplicaSet", "probe", 60, cpu="1", topologySpreadConstraints=rules)
    nodes = [node(f"n{n}", str(5 + n % 3), zone=zone) for n, zone in enumerate(zones)]
    placed = sum(each.node is not None for each in scheduling.simulate(load(*nodes, probe)).pods)
    assert scheduling.fit(load(*nodes), save(probe)).replicas == placed


def test_fit_agrees_with_placing_one_by_one_on_generated_pods(load, save, monkeypatch):
    for seed in range(4):
        case = generate(seed, 25)
        cluster, paths = load(case.configuration, *case.objects), [save(each) for each in case.pending]
        quick = [scheduling.fit(cluster, path).replicas for path in paths]
        with monkeypatch.context() as patch:
            patch.setattr(fit_module, "_interchangeable", lambda _: False)
            assert [scheduling.fit(cluster, path).replicas for path in paths] == quick
        assert any(quick)


def test_fit_names_its_limits_and_changes_nothing(load, save):
    cluster = load(node("a", "4", "64Gi"), node("b", "64", "2Gi"), pod("waiting", "1", nodeSelector={HOSTNAME: "a"}))
    path = save(workload("Deployment", "probe", cpu="1", memory="1Gi"))
    found = scheduling.fit(cluster, path)
    assert (found.replicas, found.nodes) == (5, {"a": 3, "b": 2})
    assert [(each.reason, each.nodes, each.detail) for each in found.limits] == [
        ("Insufficient cpu", ("a",), "needs 1; the most free is 0, on a"),
        ("Insufficient memory", ("b",), "needs 1Gi; the most free is 0, on b"),
    ]
    assert scheduling.fit(cluster, path) == found


def test_fit_without_requests_ends_at_the_pod_limit(load, save):
    found = scheduling.fit(load(node("a", offers={"pods": "1000000"})), save(pod("p")))
    assert (found.replicas, found.limits[0].reason) == (1_000_000, "Too many pods")


def test_fit_says_when_nothing_limits_it(load, save):
    lawless = make.configuration({"plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesFit"}]}}})
    found = scheduling.fit(load(lawless, node("a")), save(pod("p", "1")))
    assert found.replicas is None
    assert "no filter" in found.message


def test_fit_reports_a_quota(load, save):
    found = scheduling.fit(load(node("a"), manifest("ResourceQuota", "q")), save(pod("p", "1")))
    assert found.unsupported == ("ResourceQuota default/q is not applied",)


def test_fit_gives_each_stateful_replica_its_claim(load, save):
    storage_class = manifest("StorageClass", "disk", provisioner="d", volumeBindingMode="WaitForFirstConsumer")
    limit = manifest("CSINode", "a", spec={"drivers": [{"name": "d", "allocatable": {"count": 3}}]})
    database = workload("StatefulSet", "db", 1, extra={"volumeClaimTemplates": [make.claim("data", "disk")]})
    found = scheduling.fit(load(node("a"), storage_class, limit, database), save(database))
    assert (found.replicas, found.limits[0].reason) == (2, "node(s) exceed max volume count")


def test_drain_gives_each_pod_a_destination_or_a_reason(load):
    budget = manifest("PodDisruptionBudget", "b", spec={"minAvailable": 1, "selector": {"matchLabels": {"k": "v"}}})
    cluster = load(
        node("a", "8"),
        node("b", "2"),
        budget,
        pod("small", "1", nodeName="a", labels={"k": "v"}, owner=("ReplicaSet", "r")),
        pod("large", "4", nodeName="a"),
        pod("agent", nodeName="a", owner=("DaemonSet", "agent")),
    )
    found = scheduling.drain(cluster, ["a"])
    ((move,), (stranded,)) = found.moves, found.stranded
    assert (move.pod, move.source, move.node) == ("default/small", "a", "b")
    assert (move.eviction, move.notes[0]) == ("never", "waits for PodDisruptionBudget default/b, which allows 0 now")
    assert "1 Insufficient cpu, 1 node(s) were unschedulable" in stranded.message
    assert (stranded.notes, found.staying) == (("no controller would create it again",), ["default/agent"])
    assert scheduling.drain(cluster, ["a"]) == found


@pytest.mark.parametrize(("policy", "while_cordoned"), [("Ignore", 0), ("Honor", 1)])
def test_a_cordoned_node_is_still_a_domain(load, policy, while_cordoned):
    rule = [make.spread(HOSTNAME, OWN, nodeTaintsPolicy=policy)]
    replicas = [pod(name, labels=OWN, nodeName=name, topologySpreadConstraints=rule) for name in "abc"]
    found = scheduling.drain(load(*map(node, "abc"), *replicas), ["a"])
    assert (len(found.moves), len(found.after_removal.moves)) == (while_cordoned, 1 - while_cordoned)


def test_drain_moves_the_pods_that_the_input_leaves_pending(load):
    found = scheduling.drain(load(node("a"), node("b"), workload("Deployment", "web", 2, cpu="1")), ["a"])
    assert [(each.source, each.node, each.notes) for each in found.moves] == [("a", "b", ())]


def test_draining_every_node_strands_everything(load):
    found = scheduling.drain(load(node("a"), pod("p", nodeName="a")), ["a", "a"])
    assert [each.message for each in found.after_removal.stranded] == ["no nodes available to schedule pods"]


AGENTS = {
    "from its DaemonSet": workload("DaemonSet", "agent", cpu="500m"),
    "from its pod alone": pod("agent-a", "500m", nodeName="a", owner=("DaemonSet", "agent")),
}


@pytest.mark.parametrize("agent", AGENTS.values(), ids=list(AGENTS))
def test_a_daemon_is_charged_to_every_new_node(load, agent):
    found = scheduling.nodes_needed(load(node("a"), agent, pod("p", "3.8")), "a")
    assert (found.nodes, [each.pod for each in found.unhelped], found.capped) == (0, ["default/p"], False)
    assert "2 Insufficient cpu" in found.unhelped[0].message


@pytest.mark.parametrize(("replicas", "needed"), [(4, 0), (5, 1), (29, 7), (32, 7), (33, 8)])
def test_nodes_needed(load, replicas, needed):
    objects = node("a"), workload("Deployment", "web", replicas, cpu="1"), pod("giant", "9")
    found = scheduling.nodes_needed(load(*objects), "a")
    assert (found.nodes, len(found.helped), len(found.unhelped)) == (needed, replicas - 4, 1)
    assert [each.reason for each in found.limits] == ["Insufficient cpu"] * bool(needed)


def test_new_nodes_have_names_of_their_own_and_no_cordon(load):
    web = workload("Deployment", "probe", 5, affinity=make.apart(HOSTNAME, OWN))
    assert scheduling.nodes_needed(load(node("a", unschedulable=True), web), "a").nodes == 5


def test_the_search_for_nodes_ends(load, monkeypatch):
    monkeypatch.setattr(nodes_needed_module, "MAX_NODES", 6)
    found = scheduling.nodes_needed(load(node("a"), workload("Deployment", "web", 20, cpu="4")), "a")
    assert (found.nodes, found.capped, len(found.unhelped)) == (6, True, 13)


def test_why_names_the_taint_and_the_shortfall(load):
    tainted = node("t", taints=[{"key": "gpu", "value": "yes", "effect": "NoSchedule"}])
    found = scheduling.why(load(tainted, node("a"), pod("ahead", "3"), pod("p", "2")), "p")
    assert [(each.plugin, each.nodes, each.detail) for each in found.explanation.reasons] == [
        ("NodeResourcesFit", ("a",), "needs 2; the most free is 1, on a"),
        ("TaintToleration", ("t",), "gpu=yes:NoSchedule"),
    ]


def test_why_judges_a_placed_pod_afresh(load):
    found = scheduling.why(load(node("a"), node("b", "16"), pod("p", "4", nodeName="a")), "default/p")
    assert (found.node, found.explanation.feasible) == ("b", ["a", "b"])


def test_unknown_names_get_a_suggestion(load):
    cluster = load(node("worker-1"), pod("web", namespace="shop"))
    with pytest.raises(InputError, match="did you mean worker-1"):
        scheduling.drain(cluster, ["worker1"])
    with pytest.raises(InputError, match="did you mean shop/web"):
        scheduling.why(cluster, "web")


def test_follow_judges_once_and_then_obeys(load):
    cluster = load(node("a", "4"), node("b", "2"), pod("p", "2"), pod("q", "2"), pod("rest", "2"))
    outcomes = scheduling.simulate(cluster, scores=True, follow={"default/q": "b", "default/p": None}).pods
    assert [(each.pod, each.explanation.feasible) for each in outcomes] == [
        ("default/q", ["a", "b"]),
        ("default/p", ["a"]),
        ("default/rest", ["a"]),
    ]
