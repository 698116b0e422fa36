import msgspec
import pytest

from tests.builders import MI, pod
from trimtab.api import kinds
from trimtab.api.owners import Owner, owner_of, owners_of, scale_target_of, template_size, typed_lookup
from trimtab.api.size import Amount, Size

APPS, GAME = "apps/v1", "game.kruise.io/v1alpha1"


def reference(api_version, kind, name):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}


def template(cpu):
    return {"spec": {"containers": [{"name": "api", "resources": {"requests": {"cpu": cpu}}}]}}


def manifest(name, above=None, **content):
    owners = [above] if above else []
    return {"metadata": {"name": name, "namespace": "shop", "uid": f"uid-{name}", "ownerReferences": owners}, **content}


def pod_of(*controller, revision=None):
    labels = {"controller-revision-hash": revision} if revision else {}
    return pod(metadata={"ownerReferences": [reference(*controller)], "labels": labels})


def among(*manifests):
    found = {each["metadata"]["name"]: msgspec.convert(each, Owner) for each in manifests}
    return lambda _namespace, wanted: found.get(wanted.name)


def cpu_of(of, lookup):
    size = template_size(of, "api", lookup)
    return size and size.cpu.request


@pytest.mark.parametrize(
    "kind", [each for each in kinds.WORKLOADS if each is not kinds.DEPLOYMENT], ids=lambda k: k.name
)
def test_a_typed_cache_and_plain_reads_give_the_same_template(kind):
    written = manifest("web", spec={"template": template("300m")})
    cache = {(kind, ("shop", "web")): msgspec.convert(written, kind.type)}
    child = pod_of(kind.api_version, kind.name, "web")

    assert cpu_of(child, typed_lookup(kinds.WORKLOADS, lambda kind, key: cache.get((kind, key)))) == 300
    assert cpu_of(child, among(written)) == 300


def test_a_kind_of_another_group_is_not_taken_for_the_built_in_one():
    built_in = msgspec.convert(manifest("web", spec={"template": template("300m")}), kinds.STATEFUL_SET.type)
    child = pod_of("apps.kruise.io/v1beta1", "StatefulSet", "web")

    assert cpu_of(child, typed_lookup(kinds.WORKLOADS, lambda _kind, _key: built_in)) is None


NEW = manifest("web", spec={"template": template("900m")})
TEMPLATES = {
    "an old ReplicaSet's, in a rollout": (
        pod_of(APPS, "ReplicaSet", "web-1"),
        [NEW, manifest("web-1", reference(APPS, "Deployment", "web"), spec={"template": template("300m")})],
        300,
    ),
    "a StatefulSet's old revision": (
        pod_of(APPS, "StatefulSet", "web", revision="web-1"),
        [NEW, manifest("web-1", data={"spec": {"template": template("300m") | {"$patch": "replace"}}})],
        300,
    ),
    "a DaemonSet's old revision": (
        pod_of(APPS, "DaemonSet", "web", revision="1"),
        [NEW, manifest("web-1", data={"spec": {"template": template("300m")}})],
        300,
    ),
    "the present one, without the revision": (pod_of(APPS, "StatefulSet", "web", revision="web-1"), [NEW], 900),
    "a GameServerSet's": (
        pod_of(GAME, "GameServerSet", "web"),
        [manifest("web", spec={"gameServerTemplate": template("300m")})],
        300,
    ),
    "a GameServerSet's old revision": (
        pod_of(GAME, "GameServerSet", "web", revision="web-1"),
        [manifest("web-1", data=template("300m"))],
        300,
    ),
    "a custom kind's": (pod_of("apps.kruise.io/v1alpha1", "CloneSet", "web"), [NEW], 900),
    "none of a bare pod": (pod(), [NEW], None),
    "none of an owner that is gone": (pod_of(APPS, "ReplicaSet", "web"), [], None),
    "none of a namesake": (
        pod_of(APPS, "ReplicaSet", "web"),
        [NEW | {"metadata": {"name": "web", "uid": "another"}}],
        None,
    ),
    "none where template means something else": (
        pod_of("example.com/v1", "Database", "web"),
        [manifest("web", spec={"template": "small"})],
        None,
    ),
    "none that cannot be read": (
        pod_of("example.com/v1", "Database", "web"),
        [manifest("web", spec={"template": {"spec": {"containers": "api"}}})],
        None,
    ),
}


@pytest.mark.parametrize(("child", "manifests", "cpu"), TEMPLATES.values(), ids=list(TEMPLATES))
def test_template(child, manifests, cpu):
    assert cpu_of(child, among(*manifests)) == cpu


def test_a_limit_stands_in_for_a_missing_request():
    resources = {"requests": {"memory": "64Mi"}, "limits": {"cpu": "2", "memory": "128Mi"}}
    spec = {"containers": [{"name": "other"}], "initContainers": [{"name": "api", "resources": resources}]}
    child, lookup = pod_of(APPS, "ReplicaSet", "web"), among(manifest("web", spec={"template": {"spec": spec}}))

    assert template_size(child, "api", lookup) == Size(Amount(2000, 2000), Amount(64 * MI, 128 * MI))
    assert template_size(child, "other", lookup) == Size()
    assert template_size(child, "injected", lookup) is None


def test_the_owner_is_at_the_top_of_the_whole_chain():
    child = pod_of(APPS, "ReplicaSet", "web-1")
    replica_set = manifest("web-1", reference(APPS, "Deployment", "web"))
    deployment = manifest("web", reference("example.com/v1", "Shop", "main"))

    assert owner_of(child, among(replica_set, deployment)).kind == "Shop"
    assert owner_of(child, among(replica_set)).kind == "Deployment"
    assert owner_of(child, among()).kind == "ReplicaSet"
    assert owner_of(pod(), among()) is None


def test_the_scale_target_is_below_an_operators_resource():
    shop = reference("example.com/v1", "Shop", "main")
    lookup = among(manifest("web-1", reference(APPS, "Deployment", "web")), manifest("web", shop), manifest("db", shop))

    assert scale_target_of(pod_of(APPS, "ReplicaSet", "web-1"), lookup).kind == "Deployment"
    assert scale_target_of(pod_of(APPS, "StatefulSet", "db"), lookup).kind == "StatefulSet"
    assert scale_target_of(pod(), lookup) is None


def test_a_cycle_of_owners_ends():
    lookup = among(manifest("a", reference(APPS, "ReplicaSet", "b")), manifest("b", reference(APPS, "ReplicaSet", "a")))

    assert [each.name for each in owners_of(pod_of(APPS, "ReplicaSet", "a"), lookup)] == ["a", "b"]
