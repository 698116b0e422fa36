import codecs
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.generator import generate
from benchmarks.scheduling.manifests import ZONE, manifest, node, pod, workload
from trimtab import scheduling
from trimtab.api.manifest import to_yaml
from trimtab.errors import InputError
from trimtab.scheduling.inputs import documents
from trimtab.scheduling.inputs.build import build
from trimtab.scheduling.inputs.documents import parse_documents
from trimtab.scheduling.inputs.objects import Objects

quickly = settings(max_examples=300)

NODE, POD = node("a"), pod("p", "1500m", labels={"café": "ü"})
YAML = to_yaml([NODE, POD])
LIST = {"apiVersion": "v1", "kind": "List", "items": [NODE, POD]}


def bare(item):
    return {key: value for key, value in item.items() if key not in ("apiVersion", "kind")}


def stored(item):
    return item | {"metadata": item["metadata"] | {"uid": "1"}}


OLD_CONFIGURATION = {
    "healthzBindAddress": "",
    "profiles": [{"plugins": {"filter": {"enabled": [{"name": "EBSLimits"}]}}}],
}
FORMS = {
    "documents": YAML,
    "a list in YAML": to_yaml([LIST]),
    "a list in JSON": json.dumps(LIST, indent=4),
    "lists from the API": json.dumps({"kind": "NodeList", "items": [bare(NODE)]})
    + json.dumps({"kind": "PodList", "items": [bare(POD)]}),
    "JSON lines": f"{json.dumps(NODE)}\n{json.dumps(POD)}\n",
    "JSON between dashes": f"{json.dumps(NODE)}\n---\n{json.dumps(POD)}\n",
    "Helm's empty documents": f"---\n# Source: a.yaml\n---\n{YAML}---\n\n---\n{{}}\n",
    "Helm's nulls": YAML.replace("spec:\n", "spec:\n  tolerations:\n  nodeSelector: ~\n  affinity: null\n"),
    "an unquoted fraction": YAML.replace('"1500m"', "1.5"),
    "a snapshot": json.dumps({"nodes": [bare(NODE)], "pods": [bare(POD)], "pvs": None, "schedulerConfig": None}),
    "an old snapshot in YAML": to_yaml(
        [{"nodes": [bare(NODE)], "pods": [bare(POD)], "schedulerConfig": OLD_CONFIGURATION}]
    ),
    "aliases": "kind: ConfigMap\nx: 1\n---\n"
    + YAML.replace("requests:", "limits: &size {cpu: 9}\n      requests:\n        <<: *size"),
    "a BOM and CRLF": codecs.BOM_UTF8 + YAML.replace("\n", "\r\n").encode(),
    "UTF-16": YAML.encode("utf-16"),
    "UTF-16 JSON without a mark": json.dumps(LIST).encode("utf-16-le"),
    "Windows-1252": YAML.encode("cp1252"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=list(FORMS))
def test_forms(save, content):
    cluster = scheduling.load(save(content))
    (pending,) = cluster.pending
    assert (cluster.state.inventory.names, pending.shape.requests, pending.shape.labels) == (
        ["a"],
        {"cpu": 1500},
        {"café": "ü"},
    )


def test_scalars_are_read_as_kubectl_reads_them():
    (document,) = parse_documents(b"[yes, n, 0644, 0x1F, 3.0, 0.1, ~, '1', 2024-01-31]")
    assert json.loads(bytes(document.raw)) == [True, False, 0o644, 31, 3, "0.1", None, "1", "2024-01-31"]


def test_each_of_several_json_values_has_its_line():
    assert [each.line for each in parse_documents(b'\n{\n"a": 1\n}{"b": 2}\n{}\n\n{"a": 1}')] == [2, 4, 7]


def selecting(operator, values):
    return make.spread(
        ZONE, None, labelSelector={"matchExpressions": [{"key": "k", "operator": operator, "values": values}]}
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
REFUSED = {
    "Pod default/p: spec.containers[0].resources.requests.memory: '1K' is not a quantity": pod("p", memory="1K"),
    "Pod default/p: spec.containers[0].resources.requests.cpu: -1 is negative": pod("p", "-1"),
    "Pod default/p: spec.containers[0].resources.requests.gpu: there is no such resource": pod("p", asks={"gpu": 1}),
    "Pod default/p: spec.containers[0].resources.requests.a.io/gpu: 0.5 is not a whole": pod(
        "p", asks={"a.io/gpu": 0.5}
    ),
    "Pod default/p: spec.containers[0].resources.limits.a.io/gpu: it must equal": pod(
        "p", containers=[{"name": "c", "resources": {"requests": {"a.io/gpu": 1}}}]
    ),
    "Pod default/p: spec.priorityClassName: there is no PriorityClass 'x'": pod("p", priorityClassName="x"),
    "Pod default/p: spec.priority: 5 is not the 2000001000": pod(
        "p", priorityClassName="system-node-critical", priority=5
    ),
    "Pod default/p: spec.overhead: only a RuntimeClass": pod("p", overhead={"cpu": "1"}),
    "Pod default/p: spec.tolerations: expected `array`, got `object`": pod("p", tolerations={"key": "k"}),
    "Pod default/p: metadata.labels[...]: expected `str`, got `bool`": pod("p", labels={"k": True}),
    "Pod default/p: spec.topologySpreadConstraints[0].labelSelector.matchExpressions[0].operator: 'Is'": pod(
        "p", topologySpreadConstraints=[selecting("Is", [])]
    ),
    "Deployment default/d: spec.template.spec.containers[0].resources.requests.cpu: 'one'": workload(
        "Deployment", "d", cpu="one"
    ),
    "Deployment default/d: spec.replicas: the workloads come to more than 500,000 pods": workload(
        "Deployment", "d", 2**40
    ),
    "Deployment default/d: spec.replicas: -1 is negative": workload("Deployment", "d", -1),
    "Pod default/p: status.containerStatuses[0].allocatedResources.cpu: 'x'": pod(
        "p", status={"containerStatuses": [{"name": "app", "allocatedResources": {"cpu": "x"}}]}
    ),
    "Node a: status.capacity.memory: '8 GB' is not a quantity": node("a", memory="8 GB"),
    "Node a: status.images[0].sizeBytes": node("a", images={"app:1": 10**30}),
    "Node a: status.capacity.memory: it is above 64Pi": node("a", memory="1Ei"),
    "Node a: spec.taints[0].effect: 'Never' is not allowed": node("a", taints=[{"key": "k", "effect": "Never"}]),
    "line 1: kind: 'pod' is not a kind": "kind: pod",
    "line 1: not valid YAML or JSON: found character that cannot start any token; remove the Markdown": "```yaml\na: b",
    "line 1: Pod: metadata: object missing required field `name`": "kind: Pod\nmetadata: {labels: {}}",
    "line 1: this has no kind": "metadata: {name: p}",
    "line 1: this is not a Kubernetes object": "Error from server (Forbidden)",
    "line 3: kind appears twice; put a line of --- between objects": "kind: Pod\nspec: {}\nkind: Node\n",
    "line 2: not valid YAML": "kind: Pod\n\tspec: {}",
    "line 2: a key must be text; if this is a Helm template": "kind: Pod\nspec: {{ .Values.spec }}",
    "line 2: not valid YAML or JSON: did not find": '{"kind": "Pod",\n "spec": [}',
    "line 1: it is nested more than 100 levels deep": "a: " + "[" * 101 + "]" * 101,
    # From Python 3.14 the limit is the size of the stack.
    "it is nested too deeply": '{"a":' + "[" * 2_000_000 + "]" * 2_000_000 + "}",
    "line 7: aliases expand to more than 4 MiB": BOMB,
    "line 1: the alias *a has no complete anchor": "a: &a [*a]",
    "this is not a text file": b"\x1f\x8b\x08\x01\x02",
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=list(REFUSED))
def test_bad_input_names_the_file_object_and_field(save, message, content):
    path = save(content)
    with pytest.raises(InputError) as error:
        scheduling.load(path)
    assert str(error.value).startswith(f"{path}: {message}")


def test_a_file_beyond_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(documents.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 1 GiB"):
        scheduling.load(tmp_path / "huge")


def test_doubts_become_warnings(load):
    foreign = manifest("Service", "s") | {"apiVersion": "serving.knative.dev/v1", "spec": {"selector": 5}}
    cluster = load(node("a"), node("a", "8"), foreign, pod("p", owner=("ReplicaSet", "r")), pod("q", nodeName="gone"))
    for words, warning in zip(
        ("ignored: 1 Service", "replaces", "no default spreading", "not in the input"), cluster.warnings, strict=True
    ):
        assert words in warning


def test_an_empty_file_and_unused_arguments_are_warned_of(save):
    config = save(make.configuration({"pluginConfig": [{"name": "Absent"}]}))
    assert scheduling.load(empty := save(""), config=config).warnings == [
        "profile default-scheduler: pluginConfig names Absent, which is not enabled",
        f"{empty} is empty",
    ]


def test_a_stored_pod_keeps_its_priority(load):
    default, system = (
        manifest("PriorityClass", "d", value=1000, globalDefault=True),
        manifest("PriorityClass", "system-node-critical", value=1),
    )
    pods = (
        stored(pod("old", serviceAccountName="absent")),
        pod("new"),
        stored(pod("vital", priorityClassName="system-node-critical")),
    )
    assert [each.shape.spec.priority for each in load(default, system, *pods).pending] == [0, 1000, 2_000_001_000]


def test_a_stored_workload_that_is_refused_stops_nothing_else(load):
    cluster = load(stored(workload("Deployment", "d", priorityClassName="gone")), pod("p"))
    assert [each.key.name for each in cluster.pending] == ["p"]
    assert "there is no PriorityClass 'gone'" in cluster.warnings[0]


def test_a_limit_range_fills_in_and_refuses(load):
    limits = manifest("LimitRange", "l", spec={"limits": [{"type": "Container", "max": {"cpu": "2"}}]})
    assert load(limits, pod("p")).pending[0].shape.requests == {"cpu": 2000}
    with pytest.raises(InputError, match="LimitRange l requires a cpu limit of at most 2"):
        load(limits, pod("p", containers=[{"name": "c", "resources": {"limits": {"cpu": "3"}}}]))


TAINTED = node("t", taints=[{"key": "k", "effect": "NoSchedule"}])
EXPANSIONS = {
    "one replica by default": ([workload("Deployment", "d")], ["d-0"]),
    "a whole number with a point": ([workload("Deployment", "d", 2.0)], ["d-0", "d-1"]),
    "only what is missing": (
        [workload("Deployment", "d", 3), pod("d-abc-x", nodeName="a", owner=("ReplicaSet", "d-abc"))],
        ["d-0", "d-1"],
    ),
    "the gaps of a StatefulSet": (
        [
            workload("StatefulSet", "s", 3, extra={"ordinals": {"start": 1}}),
            pod("s-2", nodeName="a", owner=("StatefulSet", "s")),
        ],
        ["s-1", "s-3"],
    ),
    "a Job's parallelism": ([workload("Job", "j", extra={"parallelism": 5, "completions": 2})], ["j-0", "j-1"]),
    "a suspended Job": ([workload("Job", "j", extra={"suspend": True})], []),
    "a finished Job": ([workload("Job", "j") | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}], []),
    "cordoned nodes but not tainted ones": (
        [workload("DaemonSet", "d"), TAINTED, node("c", unschedulable=True)],
        ["d-a", "d-c"],
    ),
    "a daemon that runs": ([workload("DaemonSet", "d"), pod("d-x", nodeName="a", owner=("DaemonSet", "d"))], []),
    "namesakes": (
        [workload("Deployment", "x"), workload("StatefulSet", "x"), workload("Job", "x")],
        ["x-0", "x-1", "x-2"],
    ),
}


@pytest.mark.parametrize(("objects", "names"), EXPANSIONS.values(), ids=list(EXPANSIONS))
def test_workloads_expand(run, objects, names):
    outcomes = run(node("a"), *objects)
    assert sorted(outcomes) == names
    assert all(each.node for each in outcomes.values())


def test_a_deployment_gets_default_spreading_and_a_job_does_not(run):
    outcomes = run(node("a"), node("b"), workload("Deployment", "d"), workload("Job", "j"))
    assert ["PodTopologySpread" in each.explanation.scores["a"] for each in outcomes.values()] == [True, False]


def test_a_deployment_adds_to_its_current_replica_set(load):
    current = workload("ReplicaSet", "d-abc", 1, labels={"app": "d", "pod-template-hash": "abc"})
    current["metadata"]["ownerReferences"] = pod("", owner=("Deployment", "d"))["metadata"]["ownerReferences"]
    (pending,) = load(workload("Deployment", "d"), current).pending
    assert pending.shape.labels["pod-template-hash"] == "abc"


TEXT = st.text(
    st.characters(exclude_categories=("Cs", "Cc", "Cf", "Zl", "Zp")) | st.sampled_from(" \n:#-'\""), max_size=90
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(TEXT.filter(lambda key: key != "<<"), inner, max_size=4)
    ),
    max_leaves=12,
)


@quickly
@given(VALUES)
def test_yaml_reads_back_what_was_written(value):
    (document,) = parse_documents(to_yaml([{"value": value}]).encode())
    assert json.loads(bytes(document.raw)) == {"value": value}


@quickly
@given(st.binary(max_size=40) | st.text("{}[]:,-&*!|>'\"#\n ab1?<", max_size=40).map(str.encode))
def test_any_bytes_load_or_are_refused(content):
    with suppress(InputError):
        Objects().add_documents(parse_documents(content), "file")


def slots(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from slots(each)


CASE = generate(2, 12)
ODD = st.sampled_from((None, "", "x", -1, 0, 2**70, 1.5, True, [], {}, [None], [{}], "1e99"))


@quickly
@given(st.randoms(use_true_random=True), ODD)
def test_any_damaged_field_is_scheduled_or_refused(dice, odd):
    items = json.loads(json.dumps([CASE.configuration, *CASE.objects, *CASE.pending]))
    holder, key = dice.choice(list(slots(dice.choice(items))))
    holder[key] = odd
    with suppress(InputError):
        objects = Objects()
        objects.add_documents(parse_documents(json.dumps(items).encode()), "file")
        assert scheduling.simulate(build(objects)).nodes
