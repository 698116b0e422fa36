import random

import msgspec
import pytest
from msgspec.structs import replace

from tests.builders import NOW, container, pod, service, sidecar, sla
from trimtab.api.catalogue import WATCHED
from trimtab.api.kinds import DEPLOYMENT, HPA, NODE, POD, REPLICA_SET, SERVICE, SLA, VPA
from trimtab.api.obstacles import obstacle_to
from trimtab.api.placement import ZONE
from trimtab.api.selector_text import parse_selector
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.metrics.config import MetricsConfig
from trimtab.runtime.cache import Cache


def matcher(*objects, selectors=None):
    cache = Cache(WATCHED)
    found = PodMatcher(cache, MetricsConfig(), lambda *_: None, lambda _: selectors or {})
    for kind, item in objects:
        cache[kind].put(item.key, item)
    return found


def manager(subject, *slas, services=None):
    found = matcher(
        (POD, subject), *((SLA, each) for each in slas), *((SERVICE, each) for each in services or [service()])
    )
    return (member := found.managed(subject).get("api")) and member.sla.key.name


NOT_CANARY = {"container": "api", "selector": {"matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}]}}
CLAIMS = {
    "matched": (pod(), [sla()], None, "web"),
    "the oldest wins": (pod(), [sla("a", age=1), sla("b", age=2)], None, "b"),
    "then the first by name": (pod(), [sla("b"), sla("a")], None, "a"),
    "an invalid winner leaves the pod alone": (pod(), [sla("a", age=1, metric={}), sla("b")], None, None),
    "another namespace": (pod(metadata={"namespace": "other"}), [sla()], [service(), service(namespace="other")], None),
    "a Service with no selector": (pod(), [sla()], [service(selector={})], None),
    "part of a selector": (pod(), [sla()], [service(selector={"app": "web", "tier": "front"})], None),
    "expressions count": (pod(), [sla(service=NOT_CANARY)], [service(labels={"canary": "yes"})], None),
    "not bound": (pod(spec={"nodeName": ""}), [sla()], None, None),
    "not running": (pod(phase="Pending"), [sla()], None, None),
    "being deleted": (pod(metadata={"deletionTimestamp": NOW}), [sla()], None, None),
}


@pytest.mark.parametrize(("subject", "slas", "services", "name"), CLAIMS.values(), ids=list(CLAIMS))
def test_who_manages_a_pod(subject, slas, services, name):
    assert manager(subject, *slas, services=services) == name


def test_a_pod_behind_two_services_counts_once_and_the_loser_knows_the_winner():
    older, newer = sla("older", age=1), sla("newer")
    found = matcher((POD, pod()), (SLA, older), (SLA, newer), (SERVICE, service("a")), (SERVICE, service("b")))
    assert len(found.coverage(older).managed_pods) == 1
    assert (found.coverage(newer).managed_pods, found.coverage(newer).lost_to) == ([], {"older"})


def test_what_is_remembered_is_what_a_new_matcher_would_say():
    def made(kind, name, metadata=None, **fields):
        about = {"name": name, "namespace": "shop" * kind.namespaced, **(metadata or {})}
        return msgspec.convert({"metadata": about, **fields}, kind.type)

    def template(cpu):
        return {"template": {"spec": {"containers": [{"name": "api", "resources": {"requests": {"cpu": cpu}}}]}}}

    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "uid": "1", "controller": True}
    owned, counted = {"ownerReferences": [owner]}, sla(minReplicas=1, maxReplicas=9, survive="Zone")
    shrinking = replace(counted, status=replace(counted.status, staying_replicas=2))
    versions = {
        POD: [pod(metadata=owned), pod("web", container(cpu=700), metadata=owned), pod(phase="Pending")],
        SLA: [sla(), sla(mode="Preview"), counted, shrinking],
        SERVICE: [service(), service(selector={"app": "other"})],
        REPLICA_SET: [made(REPLICA_SET, "web-1", spec=template(cpu)) for cpu in ("1", "2")],
        HPA: [made(HPA, "web", spec={"scaleTargetRef": {"kind": "ReplicaSet", "name": n}}) for n in ("web-1", "x")],
        NODE: [made(NODE, pod().spec.node_name, {"labels": {ZONE: zone}}) for zone in "ab"],
    }
    cache, dice, managed = Cache(WATCHED), random.Random(1), 0
    old_hand = PodMatcher(cache, MetricsConfig(), lambda *_: None)
    for _ in range(1000):
        kind = dice.choice(list(versions))
        cache[kind].put(versions[kind][0].key, dice.choice([None, *versions[kind] * 2]))
        newcomer = matcher(*((kind, each) for kind in versions for each in cache[kind]))
        managed_pods = [each.managed_on(pod().spec.node_name) for each in (old_hand, newcomer)]
        assert managed_pods[0] == managed_pods[1]
        managed += len(managed_pods[0])
    assert managed > 100


RESTART = {"resizePolicy": [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]}
OBSTACLES = {
    "best effort": (pod("web", container(cpu=None, memory=None, memory_limit=None)), "BestEffort"),
    "no such container": (pod("web", container("other")), "no container named 'api'"),
    "an init container": (pod("web", container("main"), init=(container(),)), "init container"),
    "would restart": (pod("web", container(fields=RESTART)), "would restart"),
    "pod-level resources": (pod(spec={"resources": {"limits": {"cpu": 1}}}), "pod-level"),
    "windows": (pod(spec={"os": {"name": "windows"}}), "Windows"),
    "static": (pod(metadata={"annotations": {"kubernetes.io/config.mirror": "x"}}), "static"),
}


@pytest.mark.parametrize(("subject", "words"), OBSTACLES.values(), ids=list(OBSTACLES))
def test_obstacles(subject, words):
    assert words in obstacle_to(subject, "api").message
    assert manager(subject, sla()) is None


@pytest.mark.parametrize("given", ["requests", "limits"])
def test_pod_level_resources_are_counted_on_less_what_other_containers_ask_for(given):
    bare = container(cpu=None, memory=None, memory_limit=None)
    subject = pod("web", bare, container("proxy", 300), spec={"resources": {given: {"cpu": 2}}})
    found = matcher((POD, subject), (SLA, sla(maxReplicas=5)), (SERVICE, service())).managed(subject)["api"]
    assert (found.applied.cpu.request, found.preview) == (1700, True)


def test_a_native_sidecar_is_managed():
    assert manager(pod("web", container("main"), init=(sidecar("api", 200),)), sla()) == "web"


def owned_by(kind, name):
    return {"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "u", "controller": True}]}


def hpa(target="Utilization", resource="cpu", workload="web", **metric):
    source = {"containerResource" if metric else "resource": {"name": resource, "target": {"type": target}, **metric}}
    return HPA, {"scaleTargetRef": {"kind": "Deployment", "name": workload}, "metrics": [source]}


def vpa(mode="", *policies, **more):
    spec = {"updatePolicy": {"updateMode": mode}, "resourcePolicy": {"containerPolicies": policies}}
    return VPA, {"targetRef": {"kind": "Deployment", "name": "web"}, **spec, **more}


BOOST, NO_BOOST = ({"startupBoost": {"cpu": {"type": "Factor", "factor": factor}}} for factor in (3, 1))
RIVALS = {
    "an HPA on utilisation": (hpa(), {"cpu"}),
    "on an absolute value": (hpa("AverageValue"), set()),
    "on memory": (hpa(resource="memory"), {"memory"}),
    "on this container": (hpa(container="api"), {"cpu"}),
    "on another container": (hpa(container="proxy"), set()),
    "on another workload": (hpa(workload="db"), set()),
    "a VPA": (vpa(), {"cpu", "memory"}),
    "a VPA that is off": (vpa("Off"), set()),
    "off, but it boosts": (vpa("Off", **BOOST), {"cpu"}),
    "it boosts this container": (vpa("Off", {"containerName": "api"} | BOOST), {"cpu"}),
    "it boosts all but this one": (vpa("Off", {"containerName": "api"} | NO_BOOST, **BOOST), set()),
    "off for this container": (vpa("Recreate", {"containerName": "api", "mode": "Off"}), set()),
    "for memory only": (vpa("Initial", {"containerName": "*", "controlledResources": ["memory"]}), {"memory"}),
}


@pytest.mark.parametrize(("rival", "resources"), RIVALS.values(), ids=list(RIVALS))
def test_rivals(rival, resources):
    kind, spec = rival
    subject = pod(metadata=owned_by("ReplicaSet", "web-1"))
    replica_set = msgspec.convert(
        {"spec": {}, "metadata": {"name": "web-1", "namespace": "shop", **owned_by("Deployment", "web")}},
        REPLICA_SET.type,
    )
    autoscaler = msgspec.convert({"metadata": {"name": "rival", "namespace": "shop"}, "spec": spec}, kind.type)
    member = matcher(
        (POD, subject), (SLA, sla()), (SERVICE, service()), (REPLICA_SET, replica_set), (kind, autoscaler)
    ).managed(subject)["api"]
    assert (member.rivals.keys(), member.preview) == (resources, "cpu" in resources)


OPERATORS = {
    "the Deployment's owner": (("Shard", "east"), "app=any", True),
    "one above that, by its selector": (("Grid", "main"), "app=web", True),
    "one with other pods": (("Grid", "main"), "app=db", False),
    "a sibling with the same labels": (("Shard", "west"), "app=web", False),
}


@pytest.mark.parametrize(("aimed_at", "selector", "is_rival"), OPERATORS.values(), ids=list(OPERATORS))
def test_a_rival_on_an_operators_resource(aimed_at, selector, is_rival):
    def made(kind, name, above, **spec):
        return kind, msgspec.convert(
            {"metadata": {"name": name, "namespace": "shop", **above}, "spec": spec}, kind.type
        )

    subject, shard = pod(metadata=owned_by("ReplicaSet", "web-1")), owned_by("Shard", "east")
    shard["ownerReferences"][0]["controller"] = False
    found = matcher(
        *((POD, subject), (SLA, sla()), (SERVICE, service())),
        made(REPLICA_SET, "web-1", owned_by("Deployment", "web")),
        made(DEPLOYMENT, "web", shard),
        made(VPA, "rival", {}, targetRef={"kind": aimed_at[0], "name": aimed_at[1]}),
        selectors={aimed_at: parse_selector(selector)},
    ).managed(subject)["api"]
    assert (found.preview, found.workload.kind) == (is_rival, "Deployment")
