"""Latency from a pod's own metrics page.

Pages come from prometheus-client, and from the OpenTelemetry SDK's exporter as recorded in `pages/`. Those of
Micrometer, Envoy, Istio and Linkerd are written from their documentation.
"""

import asyncio
import gzip
import random
from pathlib import Path

import msgspec
import pytest
import yaml
from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as generate_openmetrics

from tests.builders import NOW, container, pod, sla
from tests.docs import example
from trimtab.api.scrape import Scrape
from trimtab.errors import InputError
from trimtab.matching.sla_policy import policy_of, unsupported_fields
from trimtab.messages.agents import Endpoint, Page
from trimtab.metrics.endpoints import EndpointScraper, page_of
from trimtab.metrics.pages.window import PageWindow
from trimtab.metrics.source import MalformedError, SourceError, checked
from trimtab.runtime.health import serving
from trimtab_agent.scraping import Scraping

OWN = {"histogram": "work_seconds"}


class Reader:
    """Reads pages 5 s apart, each in pieces of this size."""

    def __init__(self, scrape=OWN, *, percentile=0, target=0.25, piece=2**20, **page):
        self.window = PageWindow(Page(msgspec.convert(scrape, Scrape), "", target, percentile, **page))
        self.now, self.piece = 0, piece

    def __call__(self, page):
        page, totals = page.encode() if isinstance(page, str) else page, self.window.blank()
        self.now += 5
        for at in range(0, len(page), self.piece):
            totals.feed(page[at : at + self.piece])
        return checked(self.window.sample(totals, NOW, self.now))

    def after(self, page):
        with pytest.raises(SourceError, match=r"two scrapes|no request has come"):
            self(page)
        return self


class App:
    def __init__(self, generate=generate_latest, edges=(0.05, 0.1, 0.25, 0.5, 1)):
        self.registry, self._generate = CollectorRegistry(), generate
        self._times = Histogram("work_seconds", "Time.", ["path", "status"], buckets=edges, registry=self.registry)

    def serve(self, count, seconds, path="/cart", status=200):
        for _ in range(count):
            self._times.labels(path, status).observe(seconds, exemplar={"trace_id": 'a"} 7'})
        return self

    @property
    def page(self):
        return self._generate(self.registry)


def histogram(name, labels, count, total, edges=()):
    """Every request is in the first bucket."""
    buckets = [f'{name}_bucket{{{labels},le="{edge}"}} {count}\n' for edge in edges]
    return "".join(buckets) + f"{name}_sum{{{labels}}} {total}\n{name}_count{{{labels}}} {count}\n"


@pytest.mark.parametrize("generate", [generate_latest, generate_openmetrics], ids=["text", "OpenMetrics"])
def test_a_sample_is_of_what_changed_without_health_checks_and_scrapes(generate):
    app = App(generate).serve(1000, 0.9)
    Gauge("open", "Open.", registry=app.registry).set(4)
    read = Reader(OWN | {"inFlight": "open"}, percentile=90).after(app.page)
    app.serve(80, 0.04).serve(20, 0.2, status=503).serve(9, 0.001, "/healthz").serve(1, 0.001, "/metrics")
    sample = read(app.page)
    assert (sample.window, sample.throughput, sample.error_rate, sample.in_flight) == (5, 20, 4, 3)
    assert (sample.response_time, sample.percentile_time) == pytest.approx((0.072, 0.175))
    assert sample.bucket_ratio == 1
    assert read(app.page).window == 10


@pytest.mark.parametrize("seed", range(25))
def test_any_labels_in_any_pieces_give_the_true_figures(seed):
    dice = random.Random(seed)
    edges = sorted(dice.sample([0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5], 4))
    app = App(dice.choice([generate_latest, generate_openmetrics]), edges)
    scraps = ["\\", '"', "\n", "}", "{", ",le=", "#", " ", "é", "n", "work_seconds_count 5"]
    paths = ["/a" + "".join(dice.choices(scraps, k=4)) for _ in range(6)]
    unwanted = {"exclude": [{"label": "path", "values": [paths[0]]}]}
    read = Reader(OWN | unwanted, percentile=75, piece=dice.choice([1, 7, 300])).after(app.serve(3, 1, paths[1]).page)
    requests = [(dice.expovariate(8), dice.choice(paths), dice.choice([200, 404, 500])) for _ in range(60)]
    for request in requests:
        app.serve(1, *request)
    sample, counted = read(app.page), [each for each in requests if each[1] != paths[0]]
    times = sorted(seconds for seconds, *_ in counted)
    assert sample.throughput * 5 == pytest.approx(len(times))
    assert sample.error_rate * 5 == pytest.approx(sum(status == 500 for *_, status in counted))
    assert sample.response_time == pytest.approx(sum(times) / len(times))
    true = times[-(-3 * len(times) // 4) - 1]
    assert [edge < true for edge in edges] == [edge < sample.percentile_time - 1e-12 for edge in edges]


def test_a_percentile_waits_for_enough_requests_but_not_for_a_plain_miss():
    app = App().serve(1, 0.04)
    read = Reader(percentile=95).after(app.page)
    assert [read(app.serve(25, 0.04).page).window for _ in range(6)] == [5, 10, 15, 20, 20, 20]
    assert read(app.serve(24, 0.04).serve(1, 0.9).page).percentile_time < 0.25
    missed = read(app.serve(15, 0.04).serve(10, 0.9).page)
    assert (missed.window, missed.percentile_time > 0.5) == (5, True)
    idle = [read(app.page) for _ in range(15)][-1]
    assert (idle.window, idle.throughput, idle.percentile_time) == (60, 0, 0)


def test_requests_beyond_the_last_edge_miss_a_target_on_it():
    app = App()
    assert Reader(percentile=99, target=1).after(app.page)(app.serve(9, 30).page).percentile_time == 30


def test_a_probed_route_counts_only_when_users_ask_for_it_too():
    probed = container() | {"livenessProbe": {"httpGet": {"path": "/?deep=1", "port": 80}, "periodSeconds": 2}}
    page, app = page_of(pod("web", probed), Scrape(), 1, 0), App()
    read = Reader(probe_paths=page.probe_paths, probe_rate=page.probe_rate).after(app.page)
    assert [read(app.serve(3, 0.001, "/").serve(5, 0.1).page).throughput for _ in range(15)] == [1] * 15
    assert read(app.serve(50, 0.1, "/").page).throughput == 10


def test_a_restart_costs_one_sample_and_restarts_without_end_are_a_fault():
    read = Reader().after(App().serve(100, 1).page)
    app = App().serve(10, 0.1)
    assert read.after(app.page)(app.serve(5, 0.1).page).throughput == 1
    read.after(App().serve(2, 1).page)
    with pytest.raises(MalformedError, match="several processes"):
        read(App().serve(1, 1).page)


def test_a_new_process_is_a_restart_even_if_it_has_counted_more():
    read = Reader().after(b"process_start_time_seconds 100\n" + App().serve(1, 1).page)
    read.after(b"process_start_time_seconds 200\n" + App().serve(50, 1).page)


def test_series_come_and_go():
    def page(**counts):
        return "".join(histogram("work_seconds", f'path="{path}"', n, n) for path, n in counts.items())

    read = Reader().after(page(a=100, b=900))
    pages = page(a=105), page(a=105, b=910, c=5), page(a=105), page(a=105, b=5)
    assert [read(each).throughput for each in pages] == [1, 3, 0, 1]


def test_series_with_different_edges_make_one_percentile():
    page = histogram("work_seconds", 'a="1"', 50, 1, (0.1, "+Inf")) + histogram(
        "work_seconds", 'a="2"', 50, 1, (0.2, 1)
    )
    assert Reader(percentile=75).after("")(page).percentile_time == pytest.approx(0.1)


@pytest.mark.parametrize("preset", ["otelHttp", "otelRpc"])
def test_the_opentelemetry_sdks_page(preset):
    """Each histogram has 90 requests of 40 ms, 10 failures of 400 ms, and 7 health checks."""
    page = (Path(__file__).parent / "pages/opentelemetry.txt").read_bytes()
    sample = Reader({"preset": preset}, percentile=95).after("")(page)
    assert (sample.throughput, sample.error_rate, sample.in_flight) == (20, 2, 3 if preset == "otelHttp" else None)
    assert (sample.response_time, sample.percentile_time) == pytest.approx((0.076, 0.375))


_SPRING, _ISTIO, _ENVOY = (
    "http_server_requests_seconds",
    "istio_request_duration_milliseconds",
    "envoy_http_downstream_rq",
)
# Each has 40 requests that succeeded and 10 that failed, all of 100 ms.
DOCUMENTED = {
    "micrometer": (
        histogram(_SPRING, 'outcome="SUCCESS",status="200",uri="/users/{id}",', 40.0, 4.0)
        + histogram(_SPRING, 'outcome="SERVER_ERROR",status="500",uri="/users/{id}",', "1.0E1", 1.0)
        + histogram(_SPRING, 'outcome="SUCCESS",status="200",uri="/actuator/health/**",', 9, 0)
        + histogram(_SPRING, 'outcome="SUCCESS",status="200",uri="/actuator/prometheus",', 1, 0)
        + f'{_SPRING}_max{{uri="/users/{{id}}",}} 0.3\n{_SPRING}{{quantile="0.5",}} NaN\n'
        + 'http_server_requests_active_seconds_count{uri="UNKNOWN"} 3\n',
        2,
    ),
    "istio": (
        histogram(_ISTIO, 'reporter="destination",response_code="200",grpc_response_status="5"', 40, 4000)
        + histogram(_ISTIO, 'reporter="destination",response_code="200",grpc_response_status="14"', 5, 500)
        + histogram(_ISTIO, 'reporter="destination",response_code="200",response_flags="UC"', 5, 500)
        + histogram(_ISTIO, 'reporter="source",response_code="503"', 70, 1),
        None,
    ),
    "linkerd": (
        histogram("response_latency_ms", 'direction="inbound",target_port="80",status_code="200"', 50, 5000)
        + histogram("response_latency_ms", 'direction="inbound",target_port="80",route_name="probe"', 2, 1)
        + histogram("response_latency_ms", 'direction="inbound",target_port="4191"', 30, 1)
        + histogram("response_latency_ms", 'direction="outbound"', 70, 1)
        + 'response_total{direction="inbound",classification="success"} 40\n'
        + 'response_total{direction="inbound",classification="failure",grpc_status="14"} 10\n'
        + 'response_total{direction="outbound",classification="failure"} 70\n',
        None,
    ),
    "envoy": (
        histogram(f"{_ENVOY}_time", 'envoy_http_conn_manager_prefix="ingress"', 50, 5000)
        + histogram(f"{_ENVOY}_time", 'envoy_http_conn_manager_prefix="admin"', 30, 1)
        + f'{_ENVOY}_xx{{envoy_response_code_class="2",envoy_http_conn_manager_prefix="ingress"}} 40\n'
        + f'{_ENVOY}_xx{{envoy_response_code_class="5",envoy_http_conn_manager_prefix="ingress"}} 10\n'
        + f'{_ENVOY}_active{{envoy_http_conn_manager_prefix="ingress"}} 6 1700000000000\r\n'
        + f'{_ENVOY}_active{{envoy_http_conn_manager_prefix="admin"}} 1',
        6,
    ),
}


@pytest.mark.parametrize("preset", DOCUMENTED)
def test_a_preset(preset):
    page, in_flight = DOCUMENTED[preset]
    sample = Reader({"preset": preset}).after("")(page)
    assert (sample.throughput, sample.error_rate, sample.in_flight) == (10, 2, in_flight)
    assert sample.response_time == pytest.approx(0.1)


UNUSABLE = {
    "HTML": ("<html>\n<body>", MalformedError, "not in Prometheus's text format"),
    "JSON": ('{"response_time": 1}', MalformedError, "not in Prometheus's text format"),
    "an open quote": ('work_seconds_count{a="b} 1\n', MalformedError, "a line of work_seconds_count"),
    "no value": ("#\nwork_seconds_count\n", MalformedError, "a line of work_seconds_count"),
    "NaN": ("work_seconds_count 1\nwork_seconds_sum NaN\n", MalformedError, "not a number"),
    "a negative count": ("work_seconds_count -1\n", MalformedError, "negative"),
    "no sum": ("work_seconds_count 1\n", MalformedError, "lacks"),
    "a bucket with no edge": ("work_seconds_bucket 1\n", MalformedError, "a line of work_seconds_bucket"),
    "an endless line": ("#" * 70_000, MalformedError, "longer than 64 KiB"),
    "endless series": (
        "".join(f'work_seconds_sum{{a="{n}"}} 1\n' for n in range(5001)),
        MalformedError,
        "5,000 series",
    ),
    "another name": ("work_seconds_total 1\n", SourceError, "has no work_seconds"),
    "no buckets": ("work_seconds_count 1\nwork_seconds_sum 1\n", SourceError, "no buckets"),
}


@pytest.mark.parametrize(("page", "error", "words"), UNUSABLE.values(), ids=list(UNUSABLE))
def test_a_page_that_gives_no_sample_says_why(page, error, words):
    with pytest.raises(error, match=words):
        Reader(percentile=99)(page)


def test_labels_to_include_that_match_nothing_are_not_an_idle_pod():
    with pytest.raises(SourceError, match="labels to include"):
        Reader(OWN | {"include": [{"label": "path", "values": ["/typo"]}]})(App().serve(5, 1).page)


async def test_pages_over_http_and_each_bad_one_alone():
    app, asked, packed = App().serve(1, 0.1), [], {"Content-Encoding": "gzip"}
    bomb = gzip.compress((b"#" * 1023 + b"\n") * 17 * 1024, 1)

    async def answer(request):
        asked.append(name := request.match_info["name"])
        if name == "slow":
            await asyncio.sleep(0.3)
        good = gzip.compress(app.page)
        return web.Response(body={"huge": bomb, "cut": good[:-20], "plain": app.page}.get(name, good), headers=packed)

    server, scraper = web.Application(), EndpointScraper()
    server.router.add_get("/{name}", answer)
    async with serving(server, "127.0.0.1", 0) as port:

        def sample(name):
            page = Page(Scrape(histogram="work_seconds", path=f"/{name}"))
            return scraper.sample(Endpoint("scrape", "127.0.0.1", port, page), 0.05 if name == "slow" else 30)

        causes = {"good": "two scrapes", "huge": "16 MiB", "cut": "cut short", "plain": "not gzip", "slow": "within"}
        for name, words in (*causes.items(), ("huge", "16 MiB")):
            with pytest.raises(SourceError, match=words):
                await sample(name)
        await asyncio.sleep(0.25)
        app.serve(10, 0.2)
        assert (await sample("good")).response_time == pytest.approx(0.2)
    assert asked.count("huge") == 1


async def test_the_agent_scrapes_what_the_collector_assigns():
    app, server, scraping = App(), web.Application(), Scraping()

    async def answer(_):
        return web.Response(body=app.serve(10, 0.2).page)

    server.router.add_get("/metrics", answer)
    async with serving(server, "127.0.0.1", 0) as port:
        sent = Endpoint("scrape", "127.0.0.1", port, page_of(pod(), Scrape(histogram="work_seconds"), 0.25, 50))

        def period():
            return scraping.samples({"id": msgspec.json.decode(msgspec.json.encode(sent), type=Endpoint)}, 30)

        assert await period() == {}
        await asyncio.sleep(0.25)
        assert (await period())["id"].percentile_time == pytest.approx(0.175)


def policy(**metric):
    return policy_of(sla(metric={"responseTime": "200m"} | metric).spec, ["sidecar", "istio"], "sidecar")


@pytest.mark.parametrize(("index", "port"), [(0, 9464), (1, 8080)])
def test_the_documented_slas(index, port):
    spec = sla(**yaml.safe_load(example("docs/metrics.md", "yaml", index))).spec
    found = policy_of(spec, ["sidecar"], "sidecar")
    assert (found.source, found.port, list(unsupported_fields(spec, found))) == ("scrape", port, [])


INVALID = {
    "scrape: it is missing": {"source": "scrape"},
    "source: 'istio' is named beside": {"source": "istio", "scrape": {"preset": "istio"}},
    "scrape: it names no histogram": {"scrape": {}},
    "preset: 'spring' is not known": {"scrape": {"preset": "spring"}},
    "port: it is missing": {"scrape": OWN},
    "unit: the histogram's name": {"scrape": {"histogram": "latency"}},
    "write work_seconds": {"scrape": {"histogram": "work_seconds_bucket"}},
    "'http.server' is not a name": {"scrape": {"histogram": "http.server"}},
    "path: it is not a path": {"scrape": OWN | {"path": "/a\r\nHost: b"}},
    "values: it is empty": {"scrape": OWN | {"exclude": [{"label": "a", "values": []}]}},
    "longer than 1500 bytes": {"scrape": OWN | {"exclude": [{"label": "a", "values": ["b" * 1500]}]}},
}


@pytest.mark.parametrize(("words", "metric"), INVALID.items(), ids=list(INVALID))
def test_an_invalid_scrape_names_its_field(words, metric):
    with pytest.raises(InputError, match=words):
        policy(**metric)
