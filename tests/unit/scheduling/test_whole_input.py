import json

import pytest

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import manifest, node, pod, workload
from trimtab import scheduling
from trimtab.errors import InputError


def listed(kind, *items):
    bare = [{key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in items]
    return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": bare}, indent=4)


def test_the_folder_of_a_dump_is_read_at_any_depth(tmp_path):
    (tmp_path / "shop/cart").mkdir(parents=True)
    (tmp_path / "shop/loop").symlink_to(tmp_path)
    (tmp_path / "nodes.json").write_text(listed("Node", node("a")))
    (tmp_path / "shop/pods.json").write_text(listed("Pod", pod("cart", nodeName="a")))
    (tmp_path / "shop/replication-controllers.json").write_text(listed("ReplicationController"))
    (tmp_path / "shop/cart/logs.txt").write_text("started")
    (tmp_path / "shop/more.yaml.bak").write_text("kind: Pod")
    cluster = scheduling.load(tmp_path)
    assert len(cluster.state.pods_on("a")) == 1
    partial, skipped = cluster.warnings
    assert "--all-namespaces" in partial
    assert skipped.endswith("more.yaml.bak is not read: it is hidden, or not named .yaml, .yml or .json")


def test_a_printed_dump_is_read_around_its_logs(save):
    log = "==== START logs for container c of pod d/p ====\n{oops==== END logs for container c of pod d/p ====\n"
    text = f"{listed('Node', node('a'))}\n{log}{listed('Pod', pod('p'))}"
    assert len(scheduling.load(save(text)).pending) == 1
    with pytest.raises(InputError, match="middle of a container's log"):
        scheduling.load(save(text.partition("{oops")[0]))


STRAYS = {
    "spec.containers[0].resources.limit is not a field, and is not read; did you mean limits?": pod(
        "p", containers=[{"name": "c", "resources": {"limit": {"cpu": "2"}}}]
    ),
    "spec.podAntiAffinity is not a field, and is not read; does it belong under affinity?": pod(
        "p", podAntiAffinity={}
    ),
    "spec.tolerations is not a field": workload("Deployment", "d", extra={"tolerations": []}),
    "spec.template.spec.nodeSelecter is not a field": workload("Deployment", "d", nodeSelecter={})
    | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"},
    "requests.cpu is repeated": json.dumps(pod("p", "1")).replace('"cpu"', '"cpu": "2", "cpu"'),
    "line 4: spec is repeated": "kind: Pod\nmetadata: {name: p}\nspec: {}\nspec: {containers: [{name: c}]}",
    "pod is not a part of a snapshot": {"nodes": [], "pod": []},
}


@pytest.mark.parametrize(("words", "content"), STRAYS.items(), ids=list(STRAYS))
def test_a_stray_key_is_named(save, words, content):
    (warning,) = scheduling.load(save(content)).warnings
    assert words in warning


def test_fit_names_the_stray_keys_of_its_workload(load, save):
    (gap,) = scheduling.fit(load(node("a")), save(pod("p", "1", nodeselector={}))).unsupported
    assert "did you mean nodeSelector?" in gap


def test_overriding_a_merged_key_repeats_nothing(save):
    text = "kind: Namespace\nmetadata: {name: s, labels: &l {a: b}, annotations: {<<: *l, a: c}}"
    assert scheduling.load(save(text)).warnings == []


def test_a_chart_is_its_workload_without_its_hooks(load, save):
    test, migration = pod("shop-test"), workload("Job", "migrate")
    test["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    migration["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    chart = [manifest("Service", "shop"), workload("Deployment", "shop", cpu="2"), test, migration]
    assert scheduling.fit(load(node("a")), save(chart)).replicas == 2
    assert [each.key.name for each in load(*chart).pending] == ["shop-0", "migrate-0"]


def test_an_unknown_scheduler_is_judged_by_the_default_rules(load, save):
    cluster = load(node("a"), node("b"), pod("p", "2", nodeName="a", schedulerName="packer"))
    (move,) = scheduling.drain(cluster, ["a"]).moves
    assert "'packer', so the default rules" in move.unsupported[0]
    assert scheduling.fit(cluster, save(pod("q", "2", schedulerName="packer"))).replicas == 3


@pytest.mark.parametrize("point", ["multiPoint", "queueSort", "filter", "bind"])
@pytest.mark.parametrize("name", ["Gangs", "NodeResourcesFitPlus", "os:system"])
def test_the_defaults_stand_in_for_an_unknown_plugin(run, point, name):
    plugins = {point: {"enabled": [{"name": name}], "disabled": [{"name": "*"}]}}
    config = make.configuration({"plugins": plugins, "pluginConfig": [{"name": name, "args": {"x": 1}}]})
    outcomes = run(config, node("a"), pod("p", "3"), pod("q", "3"))
    assert [each.node for each in outcomes.values()] == ["a", None]
    assert outcomes["p"].unsupported == (f"plugin {name} is not known, so the default rules stand in for it",)


def custom(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "w"}, "spec": spec}


TEMPLATE = workload("Job", "w", cpu="3")["spec"]["template"]
KINDS = {
    ("GameServerSet", "w"): custom("game.kruise.io/v1alpha1", "GameServerSet", replicas=3, gameServerTemplate=TEMPLATE),
    ("ReplicaSet", "w-abc"): custom("argoproj.io/v1alpha1", "Rollout", replicas=3, template=TEMPLATE),
    ("CloneSet", "w"): custom("apps.kruise.io/v1alpha1", "CloneSet", replicas=3, template=TEMPLATE),
    ("StatefulSet", "w"): custom("apps.kruise.io/v1beta1", "StatefulSet", replicas=3, template=TEMPLATE),
    ("Job", "w-2900"): custom("batch/v1", "CronJob", jobTemplate={"spec": {"parallelism": 3, "template": TEMPLATE}}),
}


@pytest.mark.parametrize(("owner", "item"), KINDS.items(), ids=[each["kind"] for each in KINDS.values()])
def test_every_kind_of_workload_counts(load, save, owner, item):
    running = pod("w-7", "3", nodeName="a", owner=("Job", owner[1]))
    running["metadata"]["ownerReferences"][0]["kind"] = owner[0]
    assert scheduling.nodes_needed(load(node("a"), item), "a").nodes == 2
    assert len(load(node("a"), item, running).pending) == 2
    assert scheduling.fit(load(node("a", "7")), save(item)).replicas == 2


def test_a_rollout_may_borrow_its_template(load):
    rollout = custom("argoproj.io/v1alpha1", "Rollout", replicas=2, workloadRef={"name": "d"})
    assert [each.shape.requests for each in load(rollout, workload("Deployment", "d", 0, cpu="1")).pending] == [
        {"cpu": 1000}
    ] * 2
    assert "there is no Deployment d" in load(rollout).warnings[0]


def web(cpu, **extra):
    return workload("Deployment", "web", cpu=cpu, extra={"replicas": 2} | extra)


ROLLOUTS = {
    "larger": ([web("2500m")], 2),
    "the same": ([web("1000m")], 0),
    "no replicas": ([web("2500m", replicas=0)], 0),
    "paused": ([web("2500m", paused=True)], 0),
    "applied over the old one": ([web("500m"), web("1")], 2),
    "resized since it was applied": ([web("500m"), web("0.5")], 0),
}


@pytest.mark.parametrize(("objects", "replaced"), ROLLOUTS.values(), ids=list(ROLLOUTS))
def test_a_changed_template_replaces_its_pods(load, objects, replaced):
    old = [pod(f"web-x-{n}", "1", nodeName="a", owner=("ReplicaSet", "web-x")) for n in range(2)]
    cluster = load(node("a"), *old, *objects)
    assert (len(cluster.pending), len(cluster.state.pods_on("a"))) == (replaced, 2 - replaced)


def test_a_stateful_pod_is_replaced_under_its_name(load):
    old = pod("db-0", "1", nodeName="a", owner=("StatefulSet", "db"))
    (new,) = load(node("a"), old, workload("StatefulSet", "db", cpu="2")).pending
    assert (new.key.name, new.shape.requests) == ("db-0", {"cpu": 2000})
