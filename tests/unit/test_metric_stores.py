"""Our queries against the real Prometheus and VictoriaMetrics, loaded with the series that clusters really have."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

from tests.programs import run
from tests.waiting import eventually
from trimtab.metrics.config import ISTIO, PrometheusConfig
from trimtab.metrics.measurements import measure
from trimtab.metrics.prometheus import Prometheus, query_session
from trimtab.metrics.queries import ExternalQuery, Members, ObjectQuery, ResourceQuery
from trimtab.metrics.reader import MetricsReader
from trimtab.metrics.rules import MetricRules
from trimtab.metrics.source import Scope
from trimtab_cli.doctor.scrapes import survey_scrapes
from trimtab_sandbox import binaries
from trimtab_sandbox.startup import answers, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port

NOW = int(time.time()) // 3600 * 3600 - 1800
EDGES = ("50", "100", "250", "500", "+Inf")  # milliseconds
SELDOM, AMBIENT = 900, 1600  # seconds before NOW
MIB = 2**20
CROWD = tuple(f"checkout-service-canary-7c9d8f6b54-{number:05x}" for number in range(200))
UNALIKE = tuple(f"{number:03}-a-pod-with-no-owner.and-a-name-of-some-length-to-it-{number}" for number in range(300))
FAILURES = {
    "ok": ({"grpc_response_status": "0"}, 0),
    "not-found": ({"grpc_response_status": "5"}, 0),
    "client-left": ({"response_flags": "DC"}, 0),
    "bad-gateway": ({"response_code": "502"}, 10),
    "broken-off": ({"response_flags": "UC"}, 10),
    "failed-in-every-way": ({"response_code": "503", "grpc_response_status": "14", "response_flags": "UC"}, 10),
} | {f"grpc-{code}": ({"grpc_response_status": str(code)}, 10) for code in (2, 4, 8, 12, 13, 14, 15)}
# Seconds between scrapes, and since the last one.
SCRAPES = {f"every-{every}-{ago}": (every, ago) for every in (15, 45, 60, 120) for ago in (1, every // 2, every - 1)}


def series(name, labels, value, *, every=15, ago=5, lasting=420):
    text = ",".join(f'{label}="{content}"' for label, content in labels.items())
    for age in reversed(range(ago, ago + lasting, every)):
        yield f"{name}{{{text}}} {value(10_000 - age)} {NOW - age}"


def requests(namespace, pod, labels=None, **timing):
    """Ten a second, of 110 ms each."""
    labels = {"namespace": namespace, "pod": pod, "reporter": "destination", "response_code": "200"} | (labels or {})
    name = "istio_request_duration_milliseconds"
    yield from series(f"{name}_count", labels, lambda at: 10 * at, **timing)
    yield from series(f"{name}_sum", labels, lambda at: 1100 * at, **timing)
    for edge in EDGES:
        rate = 10 if float(edge) > 110 else 0
        yield from series(f"{name}_bucket", labels | {"le": edge}, lambda at, rate=rate: rate * at, **timing)


def container(namespace, pod, labels=None, **timing):
    """Half a core and 100 MiB."""
    labels = {"namespace": namespace, "pod": pod, "container": "api"} | (labels or {})
    yield from series("container_cpu_usage_seconds_total", labels, lambda at: at / 2, **timing)
    yield from series("container_memory_working_set_bytes", labels, lambda _: 100 * MIB, **timing)


def ready(namespace, pod, **labels):
    labels |= {"namespace": namespace, "pod": pod, "condition": "true"}
    return series("kube_pod_status_ready", labels, lambda _: 1)


def everything():
    for pod, (labels, _) in FAILURES.items():
        yield from requests("failures", pod, labels)
    for pod, (every, ago) in SCRAPES.items():
        yield from requests(pod, "web", every=every, ago=ago, lasting=600)
        yield from container(pod, "web", every=every, ago=ago, lasting=600)
    for pod in (*CROWD, f"{CROWD[0]}-stranger"):
        yield from requests("crowd", pod, lasting=90)
        yield from container("crowd", pod, lasting=90)
    for pod in (*UNALIKE, "stranger"):
        yield from container("unalike", pod, lasting=90)
    for job in ("one", "another"):
        yield from requests("doubles", "scraped-twice", {"job": job, "response_code": "500"})
        yield from container("doubles", "scraped-twice", {"job": job})
        yield from ready("doubles", "scraped-twice", instance=job)
    yield from container("doubles", "restarted", {"id": "old"}, ago=125)
    yield from container("doubles", "restarted", {"id": "new"}, lasting=110)
    yield from container("doubles", "restarted", {"id": "helper", "container": "helper"})
    yield from ready("doubles", "restarted")
    yield from requests("onset", "web")
    first_failures = {"namespace": "onset", "pod": "web", "reporter": "destination", "grpc_response_status": "14"}
    yield from series("istio_request_duration_milliseconds_count", first_failures, lambda _: 120, lasting=1)
    yield from requests("late", "web", ago=70)
    # What the doctor sees at other times.
    yield from container("seldom", "web", every=240, ago=SELDOM, lasting=500)
    yield from requests("ambient", "waypoint", {"reporter": "waypoint"}, ago=AMBIENT, lasting=90)


class Stopped(Prometheus):
    """Its present is the end of the loaded series."""

    now = NOW

    async def query(self, promql, namespace, at=None):
        return await super().query(promql, namespace, at or self.now)


async def start_prometheus(processes, folder, address, lines):
    (folder / "series").write_text("\n".join([*lines, "# EOF\n"]))
    (folder / "config").write_text("{}")
    promtool = await binaries.from_debian("promtool", print, "prometheus")
    await run(promtool, "tsdb", "create-blocks-from", "openmetrics", folder / "series", folder / "data")
    flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
    processes.start("store", [await binaries.from_debian("prometheus", print), *flags])
    await until_up(processes, "store", partial(answers, f"http://{address}/-/ready"))


async def start_victoria_metrics(processes, folder, address, lines):
    flags = [f"-storageDataPath={folder}/data", f"-httpListenAddr={address}", "-search.disableCache"]
    processes.start("store", [await binaries.from_debian("victoria-metrics", print), *flags])
    await until_up(processes, "store", partial(answers, f"http://{address}/health"))
    async with query_session() as session:
        in_milliseconds = "".join(f"{line}000\n" for line in lines)
        await session.post(f"http://{address}/api/v1/import/prometheus", data=in_milliseconds, raise_for_status=True)
        store = Stopped(PrometheusConfig(f"http://{address}"), session)

        async def stored():
            await session.get(f"http://{address}/internal/force_flush", raise_for_status=True)
            return float(
                (await store.query('sum(count_over_time({namespace!=""}[1h]) keep_metric_names)', ""))[0].value[1]
            )

        await eventually(stored, lambda count: count == len(lines))


@pytest.fixture(
    scope="module", params=[start_prometheus, start_victoria_metrics], ids=["Prometheus", "VictoriaMetrics"]
)
async def store(request, tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("store"), f"127.0.0.1:{free_port()}"
    processes = Supervisor(folder)
    try:
        await request.param(processes, folder, address, list(everything()))
        async with query_session() as session:
            yield Stopped(PrometheusConfig(f"http://{address}"), session)
    finally:
        await processes.stop_all()


@pytest.fixture
def reader(store):
    return MetricsReader(None, MetricRules(), store, PrometheusConfig(""))


async def samples_of(store, namespace, *pods, target=0.2, percentile=0):
    samples, _ = await measure(store, Scope(namespace, "api", pods, target, percentile), ISTIO, None)
    return samples.found


async def latest(reader, query):
    return {reading.name: reading.value for reading in await reader.latest(query, datetime.now(UTC))}


async def test_failures_count_once_whatever_their_http_status(store):
    found = await samples_of(store, "failures", *FAILURES)
    expected = {pod: errors for pod, (_, errors) in FAILURES.items()}
    assert {pod: sample.error_rate for pod, sample in found.items()} == pytest.approx(expected)


async def test_an_outage_shows_from_its_first_scrape(store):
    assert (await samples_of(store, "onset", "web"))["web"].error_rate >= 2


@pytest.mark.parametrize(
    ("target", "percentile", "ratio"), [(0.2, 99, 2.5), (0.25, 99, 1), (0.3, 99, 2), (0.2, 0, None)]
)
async def test_istios_buckets_are_judged_for_a_percentile_and_not_for_a_mean(store, target, percentile, ratio):
    sample = (await samples_of(store, "failures", "ok", target=target, percentile=percentile))["ok"]
    assert (sample.response_time, sample.bucket_ratio) == (pytest.approx(0.11), ratio)
    assert sample.percentile_time == (pytest.approx(0.2485) if percentile else None)


@pytest.mark.parametrize("namespace", SCRAPES)
async def test_any_scrape_interval_gives_right_rates_at_any_moment(store, namespace):
    every, ago = SCRAPES[namespace]
    samples, usage = await measure(store, Scope(namespace, "api", ("web",), 0.2, 99), ISTIO, "1m")
    sample, used = samples.found["web"], usage.found["web"]
    assert (sample.throughput, sample.response_time, used.cores) == pytest.approx((10, 0.11, 0.5))
    assert sample.time.timestamp() == used.time.timestamp() == NOW - ago
    assert sample.window == used.window <= max(60, 2.5 * every + 40)
    assert not samples.problems


async def test_a_longer_window_does_not_take_late_scrapes_for_less_load(store):
    found = await samples_of(store, "late", "web")
    assert found["web"].throughput == pytest.approx(10)


@pytest.mark.parametrize("count", [1, 57, 100, 200])
async def test_an_sla_of_many_pods(store, count):
    pods = CROWD[:count]
    samples, usage = await measure(store, Scope("crowd", "api", pods, 0.2, 99), ISTIO, "1m")
    assert {pod: each.throughput for pod, each in samples.found.items()} == pytest.approx(dict.fromkeys(pods, 10))
    assert {pod: each.cores for pod, each in usage.found.items()} == pytest.approx(dict.fromkeys(pods, 0.5))


@pytest.mark.parametrize(("namespace", "pods"), [("crowd", CROWD), ("unalike", UNALIKE)], ids=["alike", "unalike"])
async def test_an_ihpa_of_many_pods(reader, namespace, pods):
    query = ResourceQuery(namespace, Members(pods), "cpu")
    assert await latest(reader, query) == pytest.approx(dict.fromkeys(pods, 0.5))
    ranges = await reader.history(query, NOW - 30, NOW, 15, total=False)
    assert sorted(each.labels["pod"] for each in ranges) == sorted(pods)


@pytest.mark.parametrize("ready_only", [False, True])
@pytest.mark.parametrize(("resource", "each"), [("cpu", 0.5), ("memory", 100 * MIB)])
async def test_an_ihpa_counts_each_container_once(reader, resource, each, ready_only):
    query = ResourceQuery("doubles", Members(("restarted", "scraped-twice")), resource, ready_only=ready_only)
    assert await latest(reader, query) == pytest.approx({"restarted": 2 * each, "scraped-twice": each})
    (total,) = await reader.history(replace(query, pods=Members(pattern=".+")), NOW - 60, NOW, 30, total=True)
    assert total.values.tolist() == pytest.approx([3 * each] * 3)


@pytest.mark.parametrize("ago", [1, 30, 59])
async def test_an_ihpa_with_a_scrape_every_minute(reader, ago):
    query = ResourceQuery(f"every-60-{ago}", Members(("web",)), "cpu")
    assert await latest(reader, query) == pytest.approx({"web": 0.5})


async def test_the_doctor_tells_why_there_would_be_no_samples(store, monkeypatch):
    assert await survey_scrapes(store) == (True, "")
    monkeypatch.setattr(store, "now", NOW - AMBIENT)
    assert "ambient mode" in (await survey_scrapes(store)).complaint

    # VictoriaMetrics takes a scrape from before the window, so it has a rate where Prometheus has none.
    monkeypatch.setattr(store, "now", NOW - SELDOM + 200)
    has_rate = bool(await store.query("rate(container_cpu_usage_seconds_total[150s])", ""))
    assert ("too seldom" in (await survey_scrapes(store)).complaint) != has_rate


async def test_a_pod_that_is_scraped_twice_counts_once(store, reader):
    sample = (await samples_of(store, "doubles", "scraped-twice"))["scraped-twice"]
    assert (sample.throughput, sample.error_rate, sample.response_time) == pytest.approx((10, 10, 0.11))
    assert await latest(reader, ExternalQuery("doubles", "ready_pods_count")) == {"": 2}
    by_pod = ObjectQuery("doubles", "v1", "Pod", Members(("scraped-twice",)), "kube_pod_status_ready")
    assert await latest(reader, by_pod) == {"scraped-twice": 1}
