import msgspec
import pytest
from aiohttp import web

from tests.builders import MI, NOW, container, pod, service
from tests.docs import example
from trimtab.api.meta import Key, OwnerReference
from trimtab.api.size import Amount, Size
from trimtab.api.sla import SUBJECT_TO_LABEL, ServiceLevelAgreement
from trimtab.errors import InputError
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.matching.sla_policy import policy_of, unsupported_fields
from trimtab.messages.samples import Sample, Usage
from trimtab.runtime.health import serving
from trimtab_cli.suggest.examination import _from_sidecars
from trimtab_cli.suggest.readings import Reading
from trimtab_cli.suggest.selection import lasting_labels, main_container
from trimtab_cli.suggest.sla import Findings, Wishes, suggestion


def reading(seconds=None, rate=10, cores=0.3, errors=None, throttled=None, memory=None):
    samples = {} if seconds is None else {"web": Sample(NOW, 30, seconds, rate, errors)}
    return Reading(samples, {"web": Usage(NOW, 15, cores, memory, throttled)})


def printed(wishes=Wishes(), **fields):  # noqa: B008
    """For one pod of 500m."""
    pods, readings = fields.get("pods", [pod()]), fields.get("readings", [reading()])
    usual = {"pods": pods, "services": [service()], "readings": readings}
    usual |= {"template": pods[0].container("api").resources.size, "source": "istio" * bool(readings[0].samples)}
    return suggestion(Findings(key=Key("shop", "web"), container="api", **usual | fields), wishes)


def suggested(target=None, **fields):
    sla, notes = printed(Wishes(target), **fields)
    spec = msgspec.convert(sla, ServiceLevelAgreement).spec
    policy = policy_of(spec, ["sidecar", "istio"], "sidecar")
    assert (policy.preview, list(unsupported_fields(spec, policy))) == (True, [])
    return policy, " ".join(notes)


TARGETS = {
    "about twice the mean": ([reading(0.08)] * 4, None, 0.2),
    "a slow service": ([reading(2.2)] * 4, None, 5),
    "none that noise would miss": ([reading(0.0004)] * 4, None, 0.02),
    "as given": ([reading(0.08)] * 4, 0.125, 0.125),
    "as given, in an overload too": ([reading(4, cores=0.5)] * 4, 0.125, 0.125),
    "not from one lucky window": ([reading(0.01), reading(0.09), reading(0.08), reading(0.08)], None, 0.2),
    "nor from one overloaded window": ([reading(0.08), reading(3, cores=0.5), *[reading(0.08)] * 2], None, 0.2),
    "one that every calm window meets": ([reading(0.04), reading(0.25), reading(0.04), reading(0.04)], None, 0.3),
}


@pytest.mark.parametrize(("readings", "given", "target"), TARGETS.values(), ids=list(TARGETS))
def test_the_target(readings, given, target):
    policy, _ = suggested(given, readings=readings)
    assert (policy.target, policy.source) == (target, "istio")


NO_LATENCY_TARGET = {
    "is overloaded: it uses 98% of its CPU limit": [reading(4, cores=0.49)] * 4,
    "is overloaded: it is throttled in 48% of periods": [reading(0.09, throttled=0.48)] * 4,
    "is overloaded: 50% of its requests fail": [reading(10, cores=0.02, errors=5)] * 4,
    "is overloaded: its response time climbed from 300ms to 4s": [reading(each, cores=0.02) for each in (0.3, 1, 2, 4)],
    "too few requests": [reading(0.002, rate=0.2)] * 4,
    "no response time was found": [reading()] * 4,
}


@pytest.mark.parametrize(("words", "readings"), NO_LATENCY_TARGET.items(), ids=list(NO_LATENCY_TARGET))
def test_utilisation_stands_in_for_a_response_time_that_says_nothing(words, readings):
    policy, notes = suggested(readings=readings)
    assert (policy.has_latency, policy.utilisation, words in notes) == (False, 0.7, True)


def test_it_sets_no_floor_and_no_count_and_its_most_fits_a_node():
    spec = printed(largest_node=2000)[0]["spec"]
    assert (spec.keys(), spec["maxResources"]["cpu"]) == ({"mode", "metric", "maxResources", "service"}, "1500m")


def test_its_most_is_never_under_a_limit_or_the_memory_in_use():
    burstable = pod("web", container(cpu=100, limit=3000, memory_limit=None))
    policy, _ = suggested(pods=[burstable], largest_node=2000, readings=[reading(memory=900 * MI)])
    assert (policy.cpu.most, policy.memory.most) == (3000, 1800 * MI)


COUNTS = {
    "an HPA's": (Wishes(), (2, 8), 3, (2, 8, None)),
    "the user outranks it": (Wishes(max_replicas=5), (2, 8), 3, (2, 5, None)),
    "a most alone scales nothing in": (Wishes(max_replicas=9), None, 4, (4, 9, None)),
    "unless it is under the count": (Wishes(max_replicas=2), None, 4, (2, 2, None)),
    "a least alone": (Wishes(min_replicas=20), None, 4, (20, 20, None)),
    "a lone pod is not doubled": (Wishes(), (1, 8), 1, (1, 8, "None")),
}


@pytest.mark.parametrize(("wishes", "hpa_bounds", "pods", "expected"), COUNTS.values(), ids=list(COUNTS))
def test_replica_bounds(wishes, hpa_bounds, pods, expected):
    spec = printed(wishes, hpa_bounds=hpa_bounds, pods=[pod()] * pods)[0]["spec"]
    assert (spec["minReplicas"], spec["maxReplicas"], spec.get("survive")) == expected


def test_a_jvm_warms_up_at_its_templates_size_and_not_at_its_present_one():
    policy, _ = suggested(words=["/usr/share/tomcat10/bin/catalina.sh"], template=Size(Amount(2000, 2000)))
    assert (policy.warm_up, policy.warm_up_cpu) == (120, 2000)


def test_the_selector_outlasts_an_upgrade():
    labels = {"app": "web", "app.kubernetes.io/version": "2.4", "helm.sh/chart": "web-7", SUBJECT_TO_LABEL: "old"}
    assert lasting_labels(service(labels=labels)) == {"app": "web"}
    canary = {"app": "web", "version": "v2"}
    assert lasting_labels(service(labels=canary, selector=canary)) == canary


NOTES = {
    "GOMAXPROCS is read once": {"words": ["GOMAXPROCS"]},
    "A JVM": {"words": ["eclipse-temurin:21"]},
    "BestEffort": {"pods": [pod("web", container(cpu=None, memory=None, memory_limit=None))]},
    "matches the Services other, web": {"services": [service(), service("other", {"app": "other"})]},
}


@pytest.mark.parametrize(("words", "fields"), NOTES.items())
def test_notes(words, fields):
    assert words in suggested(**fields)[1]


def under(kind, name):
    return OwnerReference("apps/v1", kind, name, uid=name, controller=True)


def test_it_tells_of_what_would_keep_the_count_from_being_set():
    owners = under("StatefulSet", "cache"), under("Job", "report")
    others = [pod(each.name, metadata={"ownerReferences": [msgspec.to_builtins(each)]}) for each in owners]
    _, notes = printed(Wishes(max_replicas=5), others=others, operator=under("Shard", "east"))
    assert "The Shard east owns it, and may set its count back." in notes
    assert any("also selects the pods of StatefulSet/cache, so" in note for note in notes)


REFUSED = {
    "no Service selects": {"services": []},
    "kubectl label service web": {"services": [service(labels={})]},
    "install metrics-server": {"readings": [Reading()]},
    "--target: no source": {"target": 0.2},
}


@pytest.mark.parametrize(("words", "fields"), REFUSED.items())
def test_refusals(words, fields):
    with pytest.raises(InputError, match=words):
        suggested(**fields)


DEFAULT = {"annotations": {"kubectl.kubernetes.io/default-container": "app"}}
MAIN_CONTAINERS = {
    "not a mesh's": (pod("web", container("istio-proxy", 2000), container("app", 100)), []),
    "nor a guard": (pod("web", container("app", 10), container("kube-rbac-proxy-self", 20)), []),
    "nor an exporter": (pod("web", container("redis-exporter", 200), container("app", 100)), []),
    "nor ours, by any name": (pod("web", container("meter", 250), container("app", 100)), ["meter"]),
    "kubectl's default": (pod("web", container("large", 900), container("app", 100), metadata=DEFAULT), []),
}


@pytest.mark.parametrize(("of", "measuring"), MAIN_CONTAINERS.values(), ids=list(MAIN_CONTAINERS))
def test_the_main_container(of, measuring):
    assert main_container(of, measuring) == "app"


async def test_sidecars_are_read_through_the_pod_proxy_and_a_broken_one_is_passed_over():
    """The real API server proxies to no virtual pod, so this stands for its one route and the sidecars behind it."""
    replies = {"web:8000": example("docs/metrics.md", "json"), "broken:8000": "<html>"}

    async def sidecar(request):
        return web.Response(text=replies[request.match_info["pod"]])

    app = web.Application()
    app.router.add_get("/api/v1/namespaces/shop/pods/{pod}/proxy/metrics/", sidecar)
    async with (
        serving(app, "127.0.0.1", 0) as port,
        Kube(KubeSettings(kubeconfig=f"http://127.0.0.1:{port}"), "test") as kube,
    ):
        samples = await _from_sidecars(kube, [pod("broken"), pod("web")])
    assert {name: sample.window for name, sample in samples.items()} == {"web": 30}
