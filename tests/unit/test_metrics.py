import asyncio
import socket
from contextlib import asynccontextmanager, closing, suppress

import pytest
from aiohttp import web

from tests.builders import NOW
from tests.waiting import eventually
from trimtab.errors import InputError
from trimtab.metrics import promql
from trimtab.metrics.config import ISTIO, BasicAuth, PrometheusConfig, Queries, load_config
from trimtab.metrics.prometheus import Prometheus, query_session
from trimtab.metrics.sidecar import Scraper
from trimtab.metrics.sidecar_format import SidecarReply
from trimtab.metrics.source import Scope, SourceError
from trimtab.metrics.window import RollingWindow
from trimtab.runtime.health import serving


def test_the_window_keeps_fractions_and_honours_its_granularity():
    window = RollingWindow(30, 1)
    window.record(0.5, 0.1234, count=299)
    window.record(10, 0.1234, failed=True)
    expected = {"response_time": 123.4, "request_count": 300, "throughput": 10, "error_count": 1, "in_flight": 2}
    assert window.report(29.9, 2) == pytest.approx(expected)
    assert window.report(30, 0)["request_count"] == 1
    assert set(window.report(40, 0).values()) == {0}


def test_a_kosmos_reply_is_in_milliseconds_and_implies_its_window():
    sample = SidecarReply(123.4, 300, 10).sample(NOW)
    assert (sample.response_time, sample.window, sample.error_rate, sample.in_flight) == (
        pytest.approx(0.1234),
        30,
        None,
        None,
    )


async def answering(handler, ask):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with serving(app, "127.0.0.1", 0) as port, query_session() as session:
        return await ask(session, port)


GOOD = '"request_count": 5, "throughput": 1'
BAD_REPLIES = {
    "a key is missing": ({"text": f"{{{GOOD}}}"}, "missing required field `response_time`"),
    "negative": ({"text": f'{{"response_time": -1, {GOOD}}}'}, "malformed"),
    "not a number": ({"text": f'{{"response_time": NaN, {GOOD}}}'}, "malformed"),
    "infinite": ({"text": f'{{"response_time": 1e999, {GOOD}}}'}, "malformed"),
    "null": ({"text": f'{{"response_time": null, {GOOD}}}'}, "malformed"),
    "contradictory": ({"text": '{"response_time": 1, "request_count": 5, "throughput": 0}'}, "not a window"),
    "a page": ({"text": "<html>"}, "malformed"),
    "nested without end": ({"text": '{"x":' + "[" * 60000}, "malformed"),
    "a flood": ({"text": " " * 100_000}, "larger than 64 KiB"),
    "an error": ({"status": 500}, "answered 500"),
    "a redirect": ({"status": 302, "headers": {"Location": "/elsewhere"}}, "answered 302"),
}


@pytest.mark.parametrize(("reply", "words"), BAD_REPLIES.values(), ids=list(BAD_REPLIES))
async def test_bad_sidecar_replies(reply, words):
    async def handler(_):
        return web.Response(**reply)

    with pytest.raises(SourceError, match=words):
        await answering(handler, lambda _, port: Scraper().scrape("127.0.0.1", port, 10))


async def test_a_sidecar_that_hangs_is_cut_off():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SourceError, match="did not answer within"):
        async with asyncio.timeout(10):
            await Scraper().scrape("127.0.0.1", silent.getsockname()[1], 0.05)


BODY = b'{"response_time": 20, "request_count": 5, "throughput": 1}'
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
# What a server does for each request on one connection before it hangs up, and the connections that 4 scrapes take.
SERVERS = {
    "keeps the connection": ([SIZED] * 4, 1),
    "sends chunks": ([CHUNKED] * 4, 1),
    "ends its reply by hanging up": ([b"HTTP/1.0 200 OK\r\n\r\n" + BODY], 4),
    "hangs up as the next request comes": ([SIZED, SIZED, b""], 2),
}


@asynccontextmanager
async def sidecar(replies):
    connections = []

    async def serve(reader, writer):
        connections.append(reader)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            for reply in replies:
                await reader.readuntil(b"\r\n\r\n")
                for start in range(0, len(reply), 7):
                    writer.write(reply[start : start + 7])
                    await asyncio.sleep(0)

    # Leaving a server's own context would wait for the connections that the scraper keeps.
    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as server:
        yield server.sockets[0].getsockname()[1], connections


@pytest.mark.parametrize(("replies", "needed"), SERVERS.values(), ids=list(SERVERS))
async def test_a_connection_is_kept_for_as_long_as_the_sidecar_lets_it(replies, needed):
    scraper = Scraper()
    async with sidecar(replies) as (port, connections):
        assert [(await scraper.scrape("127.0.0.1", port, 10)).response_time for _ in range(4)] == [0.02] * 4
    assert len(connections) == needed


async def test_an_unused_connection_is_closed():
    scraper = Scraper()
    async with sidecar([SIZED] * 2) as (port, connections):
        await scraper.scrape("127.0.0.1", port, 10)
        scraper.close_unused(0)
        await eventually(connections[0].at_eof)


@pytest.mark.parametrize(("reply", "words"), [(b"SSH-2.0\r\n", "no HTTP server"), (SIZED[:-9], "malformed")])
async def test_a_reply_that_is_not_whole_http_is_no_sample(reply, words):
    async with sidecar([reply]) as (port, _):
        with pytest.raises(SourceError, match=words):
            await Scraper().scrape("127.0.0.1", port, 10)


@pytest.mark.parametrize(("style", "header"), [("bearer", "Bearer secret"), ("basic", "Basic bWU6c2VjcmV0")])
async def test_prometheus_gets_credentials_and_the_tenant_header(tmp_path, style, header):
    secret, seen = tmp_path / "secret", {}
    secret.write_text("secret\n")
    auth = {"bearer_token_file": str(secret)} if style == "bearer" else {"basic_auth": BasicAuth("me", str(secret))}

    async def gateway(request):
        seen.update(request.headers)
        return web.json_response({"data": {"result": []}})

    def ask(session, port):
        config = PrometheusConfig(f"http://127.0.0.1:{port}", headers={"X-Scope-OrgID": "team-$namespace"}, **auth)
        return Prometheus(config, session).query("up", "shop")

    await answering(gateway, ask)
    assert (seen["Authorization"], seen["X-Scope-OrgID"]) == (header, "team-shop")


SCOPE = Scope("shop", "api", ("a", "b"), 0.2)


def series(pod, labels=None, **signals):
    signals = {"sampleTime": NOW.timestamp(), "requestRate": 10, "responseTime": 0.05} | signals
    return [
        promql.Series({"pod": pod, "trimtab_signal": name, **(labels or {})}, (0, str(value)))
        for name, value in signals.items()
        if value is not None
    ]


RESULTS = {
    "no requests is 0 over 0": (series("b", requestRate=0, responseTime="NaN"), {"a", "b"}, ""),
    "not a number": (series("b", responseTime="NaN"), {"a"}, "malformed"),
    "negative": (series("b", requestRate=-1), {"a"}, "malformed"),
    "no time": (series("b", sampleTime=None), {"a"}, "the query sampleTime gave no series"),
    "not aggregated": (series("b") * 2, {"a"}, "aggregate it by (pod)"),
    "another namespace": (series("b", {"namespace": "other"}), {"a"}, ""),
    "another pod": (series("c"), {"a"}, ""),
}


@pytest.mark.parametrize(("result", "found", "problem"), RESULTS.values(), ids=list(RESULTS))
def test_one_pods_series_cost_the_others_nothing(result, found, problem):
    answer = promql.samples_in(series("a") + result, SCOPE, ISTIO)
    assert answer.found.keys() == found
    assert problem in answer.problems.get("b", "")
    assert (answer.found["a"].time, answer.found["a"].error_rate) == (NOW, 0)


@pytest.mark.parametrize(("edges", "ratio"), [("0.1 0.25 +Inf", 2.5), ("0.1 0.2 0.5", 1), ("0.05 0.1 +Inf", 1000)])
def test_how_coarse_the_buckets_are(edges, ratio):
    buckets = [promql.Series({"le": edge, "trimtab_signal": "buckets"}, (0, "1")) for edge in edges.split()]
    assert (
        promql.samples_in(series("a") + buckets, SCOPE, Queries("q", "q", "q", buckets="q")).found["a"].bucket_ratio
        == ratio
    )


SOURCE = (
    'prometheus: {url: "http://127.0.0.1:1"}\nsources:\n  app: {requestRate: $namespace, sampleTime: $namespace, %s}'
)
BAD_CONFIGS = {
    "not confined": (SOURCE % "responseTime: up", "sources.app.responseTime: the query is not confined"),
    "a placeholder": (SOURCE % "responseTime: $namespace $pod", "$pod is not a placeholder"),
    "a window": (SOURCE % "responseTime: $namespace, window: 60x", "sources.app.window: '60x' is not a duration"),
    "a query is missing": (SOURCE % "window: 1m", "missing required field `responseTime`"),
    "a misspelt key": ("prometeus: {}", "unknown field `prometeus`"),
    "no such default": ("defaultSource: istio", "defaultSource: 'istio' is not a source"),
    "an address": ("prometheus: {url: 'prometheus:9090'}", "prometheus.url: not an address"),
    "a header": ('prometheus: {url: "http://127.0.0.1:1", headers: {A: "b\\nc"}}', "prometheus.headers.A"),
    "not YAML": ("a: b\n\tc: d", "line 2: not valid YAML"),
    "nested without end": ("[" * 5000, "metrics.yaml"),
}


@pytest.mark.parametrize(("text", "words"), BAD_CONFIGS.values(), ids=list(BAD_CONFIGS))
def test_bad_config(tmp_path, text, words):
    (tmp_path / "metrics.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        load_config(tmp_path / "metrics.yaml", None)
    assert words in str(caught.value)
    assert str(caught.value).startswith(str(tmp_path / "metrics.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_saved_on_windows(tmp_path, encoding):
    (tmp_path / "metrics.yaml").write_text("defaultSource: istio\n", encoding, newline="\r\n")
    assert load_config(tmp_path / "metrics.yaml", "http://127.0.0.1:1").default_source == "istio"
