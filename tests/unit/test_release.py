"""What a release does, and in which order."""

from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from tests.builders import NOW, container, limit_range, node, pod, quota, service, sla
from trimtab.api import duration, size_requests
from trimtab.api.autoscaling import HorizontalPodAutoscaler
from trimtab.api.kinds import HPA, LIMIT_RANGE, NODE, POD, REPLICA_SET, RESOURCE_QUOTA, SERVICE, SLA, STATEFUL_SET
from trimtab.api.meta import Object, ObjectMeta
from trimtab.api.owners import Owner
from trimtab.api.pause import Scope, Target
from trimtab.api.pod import ContainerState, ContainerStatus, Waiting
from trimtab.api.size import Amount, Requirements
from trimtab.api.sla import SUBJECT_TO_LABEL, SlaStatus
from trimtab.capacity.queueing import cpu_time
from trimtab.messages.samples import Usage
from trimtab.scheduling.inputs.objects import Found, Objects
from trimtab_cli.release.headcount import headcount
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest
from trimtab_cli.release.planning import plan_release
from trimtab_cli.release.room import reserve_replicas
from trimtab_cli.release.survey import SCALABLE, Survey


def observing(seconds, **spec):
    return sla(status=SlaStatus(target="200ms", observed=duration.spell(seconds)), **spec)


@pytest.mark.parametrize("template", [0.25, 0.5, 1, 2])
@pytest.mark.parametrize(("size", "work"), [(0.8, 0.65), (2.3, 2), (3.9, 3.7)])
@pytest.mark.parametrize("staleness", [0, 0.02])
def test_the_headcount_meets_the_target_in_the_model(template, size, work, staleness):
    count = headcount(observing(float(cpu_time(size, work, 0.02)) - staleness), [size] * 3, 3 * work, template)
    assert cpu_time(template, 3 * work / count, 0.02) <= 0.2


HEADCOUNTS = {
    "large pods with little work": (observing(0.02), 0.1, 0.5, 1),
    "a utilisation target": (sla(metric={"cpuUtilization": 50}), 3, 0.5, 12),
    "a missed target leaves them half idle": (observing(3), 3.5, 0.5, 14),
    "so does a deleted SLA": (None, 3.5, 0.5, 14),
    "a template that no count can save": (observing(0.1), 3, 0.1, None),
}


@pytest.mark.parametrize(("agreement", "used", "template", "count"), HEADCOUNTS.values(), ids=list(HEADCOUNTS))
def test_headcounts(agreement, used, template, count):
    assert headcount(agreement, [2, 2], used, template) == count


API_VERSIONS = {
    "ReplicationController": "v1",
    "Job": "batch/v1",
    "GameServerSet": "game.kruise.io/v1alpha1",
    "CloneSet": "apps.kruise.io/v1alpha1",
}
CRASHING = ContainerStatus("api", restart_count=4, state=ContainerState(waiting=Waiting("CrashLoopBackOff")))


def workload(kind, replicas, *containers, **pod_spec):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers, **pod_spec}}
    selector = {"app": "web"} if kind == "ReplicationController" else {"matchLabels": {"app": "web"}}
    key = "gameServerTemplate" if kind == "GameServerSet" else "template"
    spec = {"replicas": replicas, "selector": selector, key: template}
    return {"metadata": {"name": "web", "namespace": "shop", "uid": "1"}, "spec": spec}


def planned(*sizes, kind="ReplicaSet", used=0.7, template=None, shape=None, **more):
    """The first pod is the one that trimtab has resized. The template has 500m, and 0.7 cores need three of those."""
    owners = [{"apiVersion": API_VERSIONS.get(kind, "apps/v1"), "kind": kind, "name": "web", "uid": "1"}] * bool(kind)
    about = {"ownerReferences": [each | {"controller": True} for each in owners], **more.get("metadata", {})}
    pods = [pod(f"web-{n}", container(cpu=cpu, **shape or {}), metadata=about) for n, cpu in enumerate(sizes)]
    for index in more.get("starting", ()):
        pods[index] = replace(pods[index], status=replace(pods[index].status, conditions=()))
    if "first" in more:
        pods[0] = replace(more["first"], metadata=pods[0].metadata)
    if more.get("crashing"):
        pods[0] = replace(pods[0], status=replace(pods[0].status, conditions=(), container_statuses=(CRASHING,)))

    written = workload(kind, more.get("replicas", len(sizes)), template or container())
    owner = None if more.get("owner_is_gone") else msgspec.convert(written, Owner)
    objects = {POD: pods, SLA: [more.get("sla", sla())], SERVICE: [service()], **more.get("objects", {})}
    objects |= {each: [msgspec.convert(written, each.type)] for each in SCALABLE if each.name == kind}
    serving = [each.key.name for each in pods if each.ready_since]
    found = Survey(
        objects,
        lookup=lambda _namespace, _reference: owner,
        resized=more.get("resized", {"web-0": {"api"}}),
        usage={} if used is None else {(name, "api"): Usage(NOW, 15, used / len(serving)) for name in serving},
        free_room={"node": {"cpu": more["free"], "memory": 0}} if "free" in more else {},
        namespace=Object(ObjectMeta("shop", annotations=more.get("ceilings", {}))),
    )
    request = ReleaseRequest(more.get("scope", Scope()), False, more.get("exceed", False), more.get("began"))
    return plan_release(found, request, more.get("last") or ReleasePlan(no_room=more.get("no_room", {})), NOW)


def in_short(step):
    """A resize as its CPU request, and a scale as its count."""
    what = f"{step.sizes['api'].cpu.request}m" if step.sizes else f"x{step.replicas}" if step.replicas else step.action
    return f"{what} later" if step.waits_for else what


def actions(plan):
    return [in_short(step) for step in plan.steps]


RIVAL = msgspec.convert(
    {"metadata": {"name": "old"}, "spec": {"scaleTargetRef": {"kind": "ReplicaSet", "name": "web"}}},
    HorizontalPodAutoscaler,
)
NEWCOMERS = {"starting": (1, 2)}
HALF_BUSY = sla(metric={"cpuUtilization": 70}, status=SlaStatus(observed="50%"))
OVERRIDDEN = {"annotations": {size_requests.OVERRIDE: size_requests.override({"api": Requirements({"cpu": "100m"})})}}
PLANS = {
    "replicas come first": (planned(1500), ["x3", "500m later"], "get up to 1500m"),
    "asking for them is not enough": (planned(1500, 500, replicas=3), ["500m later"], "get up to"),
    "starting ones are enlarged": (planned(1500, 500, 500, **NEWCOMERS), ["1500m", "1500m", "500m later"], "up to"),
    "within the node's room": (planned(1500, 500, 500, **NEWCOMERS, free=300), ["800m", "500m later"], "have room"),
    "and the ceiling": (
        planned(1500, 500, 500, **NEWCOMERS, ceilings={"trimtab.io/max-cpu": "1"}),
        ["1000m", "1000m", "500m later"],
        "up to 1000m",
    ),
    "then it shrinks": (planned(1500, 500, 500), ["500m"], ""),
    "a small pod grows at once": (planned(100), ["500m"], ""),
    "nothing is left": (planned(500, 500), [], ""),
    "a light load gets no replica": (planned(900, used=0.1), ["500m"], ""),
    "whatever its target": (planned(900, used=0.1, sla=observing(0.19, maxReplicas=1)), ["500m"], ""),
    "nor does no load": (planned(900, used=0), ["500m"], ""),
    "nor one that is not known": (planned(900, used=None), [], "--prometheus-url"),
    "unless the status tells it": (planned(1500, used=None, sla=HALF_BUSY), ["x3", "500m later"], "up to"),
    "usage from before the release is not trusted": (planned(1500, used=0.1, began=NOW), ["500m later"], ""),
    "a whole window after it is": (planned(1500, used=0.1, began=NOW - timedelta(seconds=15)), ["500m"], ""),
    "maxReplicas holds": (planned(1500, sla=sla(maxReplicas=2)), [], "maxReplicas is 2"),
    "unless told otherwise": (planned(1500, sla=sla(maxReplicas=2), exceed=True), ["x3", "500m later"], "up to"),
    "a ceiling always does": (
        planned(1500, ceilings={"trimtab.io/max-replicas": "2"}, exceed=True),
        [],
        "max-replicas",
    ),
    "an HPA's count is not touched": (planned(1500, objects={HPA: [RIVAL]}), [], "the HPA old sets its count"),
    "nor is a StatefulSet's": (planned(1500, kind=STATEFUL_SET.name), [], "no maxReplicas"),
    "nor a Redis's": (planned(1500, template=container(fields={"image": "redis:7"})), [], "no maxReplicas"),
    "nor a custom kind's": (planned(1500, kind="CloneSet"), [], "the CloneSet web sets its count"),
    "a busy daemon's siblings cannot help": (planned(1500, 500, 500, kind="DaemonSet", used=2.1), [], "do not share"),
    "an idle daemon shrinks": (planned(1500, kind="DaemonSet", used=0.1), ["500m"], ""),
    "a pod that crashes under its limit is replaced": (planned(6, crashing=True), ["Evicted"], ""),
    "one whose limit is whole is resized": (planned(6, crashing=True, shape={"limit": 500}), ["500m"], ""),
    "a large one shrinks, and waits for nothing": (planned(1500, crashing=True), ["500m"], ""),
    "a pod that has outlived its SLA": (planned(100, objects={SLA: []}), ["500m"], ""),
    "what another has resized stays": (planned(1500, resized={}), [], ""),
    "another SLA's pods stay": (planned(1500, scope=Scope("shop", Target(SLA.name, "other"))), [], ""),
    "a game server's own size stays": (planned(100, kind="GameServerSet", metadata=OVERRIDDEN), [], ""),
    "memory is never taken": (planned(500, shape={"memory": "1Gi", "memory_limit": "1Gi"}), [], "keeps the memory"),
    "no request to go back to": (planned(900, template={"name": "api"}), [], "asks for no CPU"),
    "a LimitRange's default is the template's": (
        planned(
            10,
            template={"name": "api"},
            objects={LIMIT_RANGE: [limit_range({"type": "Container", "defaultRequest": {"cpu": "250m"}})]},
        ),
        ["250m"],
        "",
    ),
}


@pytest.mark.parametrize(("plan", "steps", "words"), PLANS.values(), ids=list(PLANS))
def test_plans(plan, steps, words):
    notes = " ".join(plan.notes)
    assert (actions(plan), words in notes, bool(notes), plan.failures) == (steps, True, bool(words), [])


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "DaemonSet", *API_VERSIONS])
def test_every_kind_gets_its_template_back(kind):
    assert actions(planned(5, kind=kind)) == ["500m"]


def under_quota(hard, used):
    return planned(1500, objects={RESOURCE_QUOTA: [quota(hard, used)]})


FAILURES = {
    "a bare pod": (planned(5, kind=""), [], "api of pod/web-0 in shop stays at 5m of CPU, since it has no controller"),
    "an owner that cannot be read": (planned(5, kind="CloneSet", owner_is_gone=True), [], "its CloneSet web"),
    "an injected container": (planned(5, template=container("other")), [], "the template lacks that container"),
    "a node with some room": (planned(100, free=150), ["250m"], "at 250m of CPU, since the node node has no room"),
    "a node with none": (planned(100, free=-50), [], "at 100m of CPU"),
    "replicas that no node takes": (planned(1500, no_room={"1": "the nodes are full"}), [], "the nodes are full"),
    "a quota of CPU": (under_quota({"cpu": "2"}, {"cpu": "1500m"}), [], "no room for 2 more"),
    "a quota of pods": (under_quota({"pods": "2"}, {"pods": "1"}), [], "no room for 2 more"),
}


@pytest.mark.parametrize(("plan", "steps", "words"), FAILURES.values(), ids=list(FAILURES))
def test_what_cannot_be_handed_back_is_named(plan, steps, words):
    assert (actions(plan), [words in each for each in plan.failures]) == (steps, [True])


def test_a_template_above_the_ceiling_is_restored_with_a_remark():
    (step,) = planned(100, ceilings={"trimtab.io/max-cpu": "300m"}).steps
    assert step.summary.endswith("to 500m, as in its template, although the namespace's trimtab.io/max-cpu is 300m")


def test_a_crashing_game_server_is_resized_only_when_it_runs():
    plan = planned(6, kind="GameServerSet", crashing=True)
    assert (plan.steps, plan.awaited) == ([], ["api of pod/web-0 in shop to run, so that it can be resized"])


def test_a_burstable_pod_gets_its_limit_back_too():
    (step,) = planned(20, shape={"limit": 80}, template=container(limit=2000)).steps
    assert step.sizes["api"].cpu == Amount(500, 2000)


@pytest.mark.parametrize("pod_spec", [{}, {"nodeName": "node"}], ids=["scheduled", "pinned"])
def test_new_replicas_must_fit_beside_the_large_pods(pod_spec):
    machine = node(2600)
    machine = replace(machine, status=replace(machine.status, allocatable=machine.status.allocatable | {"pods": "9"}))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    written = workload("ReplicaSet", 1, container(fields={"image": "web"}), **pod_spec)
    web, cluster = Found(REPLICA_SET, msgspec.convert(written, REPLICA_SET.type), ""), Objects()
    large = pod("web-0", container(cpu=1500, fields={"image": "web"}), metadata={"ownerReferences": [owner]})
    for found in (Found(NODE, machine, ""), Found(POD, large, ""), web):
        cluster.put(found)

    assert reserve_replicas(cluster, web, 4) == "the nodes have room for 2 more, not 3"
    assert reserve_replicas(cluster, web, 3) == ""
    assert cluster.of(REPLICA_SET)[web.item.key].spec.replicas == 3


def planned_for_two(scope, **older):
    """Both containers have 1500m, and 500m in the template. The proxy's load needs more pods than the api's."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    subject = pod("web-0", container(cpu=1500), container("proxy", 1500), metadata={"ownerReferences": [owner]})
    written = workload("ReplicaSet", 1, container(), container("proxy"))
    labelled = service(labels={"app": "web", SUBJECT_TO_LABEL: "web"})
    younger = sla("proxy", service={"container": "proxy", "selector": {"matchLabels": {"app": "web"}}})
    objects = {POD: [subject], SLA: [younger, sla(age=1, **older)], SERVICE: [labelled]}
    found = Survey(
        objects | {REPLICA_SET: [msgspec.convert(written, REPLICA_SET.type)]},
        lookup=lambda _namespace, _reference: msgspec.convert(written, Owner),
        resized={"web-0": {"api", "proxy"}},
        usage={("web-0", "api"): Usage(NOW, 15, 0.7), ("web-0", "proxy"): Usage(NOW, 15, 1.2)},
    )
    return plan_release(found, ReleaseRequest(scope), ReleasePlan(), NOW)


def only(name):
    return Scope("shop", Target(SLA.name, name))


TWO_SLAS = {
    "the container that needs more pods decides": (planned_for_two(Scope()), [5, "api", "proxy", "LabelRemoved"]),
    "the older takes its container and the label": (planned_for_two(only("web")), [3, "api", "LabelRemoved"]),
    "the younger takes only its container": (planned_for_two(only("proxy")), [5, "proxy"]),
    "and leaves the count to one that stays": (planned_for_two(only("proxy"), maxReplicas=9), []),
}


@pytest.mark.parametrize(("plan", "expected"), TWO_SLAS.values(), ids=list(TWO_SLAS))
def test_two_slas_on_one_pod(plan, expected):
    assert [step.replicas or next(iter(step.sizes), step.action) for step in plan.steps] == expected


def test_memory_that_the_kubelet_has_refused_is_taken_back_with_the_cpu():
    refused = pod("web", container(cpu=200, memory="200Mi", memory_limit="200Mi"), in_force=200, resize="Infeasible")
    (step,) = planned(200, first=refused).steps
    assert step.sizes["api"].requests() == {"cpu": "500m", "memory": "128Mi"}


def test_cpu_and_memory_can_be_restored_apart():
    (step,) = planned(200, shape={"memory": "64Mi", "memory_limit": "64Mi"}).steps
    assert [part.sizes["api"].requests() for part in step.parts] == [
        {"cpu": "500m", "memory": "64Mi"},
        {"cpu": "200m", "memory": "128Mi"},
    ]


def test_on_1_33_a_full_node_does_not_lower_a_memory_limit():
    small = pod("web", container(cpu=200, limit=1000, memory="64Mi", memory_limit="100Mi"), observed_generation=0)
    (step,) = planned(200, first=small, template=container(limit=1000), free=4000).steps
    assert step.sizes["api"].memory.limit == 100 * 2**20


@pytest.mark.parametrize(("barred", "reached"), [("memory", ("500m", "64Mi")), ("cpu", ("200m", "128Mi"))])
def test_what_the_kubelet_refuses_does_not_keep_the_other_resource_from_being_restored(barred, reached):
    subject, plan = pod("web", container(cpu=200, memory="64Mi", memory_limit="64Mi")), None
    in_force = subject.applied_size("api")
    for _ in range(5):
        plan = planned(200, first=subject, last=plan)
        for size in (step.sizes["api"] for step in plan.steps):
            memory = size.requests()["memory"]
            spec = container(cpu=size.cpu.request, memory=memory, memory_limit=memory)
            if size[barred] == in_force[barred]:
                subject = pod("web", spec)
            else:
                status = replace(subject.status, conditions=pod(resize="Infeasible").status.conditions)
                subject = replace(pod("web", spec), status=status)
    assert (plan.steps, tuple(subject.applied_size("api").requests().values())) == ([], reached)
    (failure,) = plan.failures
    assert f"its template's {barred}, since the kubelet answers Infeasible" in failure
