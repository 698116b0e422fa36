"""Samples from a real Prometheus, from the aggregated metrics APIs, and from sidecars that misbehave."""

import asyncio
import time
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry, Histogram, generate_latest

from tests.integration.site import fetch
from tests.waiting import eventually, throughout
from trimtab.api.kinds import SLA
from trimtab.api.meta import Key
from trimtab.messages.nodescales import GRANTED
from trimtab.metrics import promql
from trimtab.metrics.config import ISTIO, PrometheusConfig
from trimtab.metrics.prometheus import Prometheus, query_session
from trimtab.metrics.source import Scope
from trimtab.runtime.health import serving
from trimtab_console.charts import Charts
from trimtab_console.history import Figures, History
from trimtab_sandbox.supervisor import free_port

in_the_mesh = pytest.mark.parametrize("site", ["mesh"], indirect=True)


async def entries(bus, site):
    scales, _ = await bus.last(GRANTED, (site.name,))
    return {entry.sla: entry for entry in scales.entries} if scales else {}


@in_the_mesh
async def test_prometheus_with_the_istio_preset_and_with_the_administrators_queries(site, bus):
    istio, one_core = {"source": "istio"}, {"minResources": {"cpu": 1}, "maxResources": {"cpu": 1}}
    await site.deploy("preset", rate=40, metric=istio | {"responseTime": "200m"}, **one_core)
    short = {"cpu-per-request": "2ms"}  # so that it is hardly throttled, and grows for its percentile alone
    await site.deploy(
        "tail", cpu="300m", rate=120, load=short, metric=istio | {"responseTime": "50m", "percentile": 95}
    )
    await site.deploy("own", cpu="300m", metric={"responseTime": "200m", "source": "app"})
    await eventually(partial(site.cpu, "own"), lambda cpu: cpu > 600)
    await eventually(partial(site.latency, "own"), lambda seconds: seconds < 0.2)

    preset = (
        await eventually(partial(entries, bus, site), lambda found: found["preset"].sample and found["preset"].usage)
    )["preset"]
    assert (preset.sample.window, preset.sample.error_rate) == (60, 0)
    assert preset.sample.response_time == pytest.approx(0.1)
    assert preset.usage.memory == 32 * 2**20
    await eventually(
        partial(entries, bus, site), lambda found: found["preset"].usage and found["preset"].usage.throttled
    )

    # Its mean of 33 ms meets the target, and its 95th percentile is three times that.
    tail = (await eventually(partial(entries, bus, site), lambda found: found["tail"].applied.cpu.request > 300))[
        "tail"
    ]
    assert tail.sample.percentile_time > 2 * tail.sample.response_time


@in_the_mesh
async def test_names_stay_text_in_a_query(site, prometheus_url):
    await site.deploy()
    name = (await site.pods())[0].key.name
    async with query_session() as session:
        server = Prometheus(PrometheusConfig(prometheus_url), session)

        async def pods_in(scope):
            return {
                series.metric["pod"] for series in await server.query(promql.query_for(scope, None, "3s"), site.name)
            }

        await eventually(partial(pods_in, Scope(site.name, "api", (name,), 0.2)), lambda pods: pods == {name})
        assert not await pods_in(Scope(site.name, 'api",pod!="', (name,), 0.2))
        assert not await pods_in(Scope(site.name, "api", (name[:-1] + ".",), 0.2))
        assert (
            await server.query(promql.query_for(Scope('"} or up{a="', "api", (name,), 0.2), ISTIO, None), site.name)
            == []
        )


async def test_custom_metrics(site, bus):
    await site.deploy(cpu="300m", metric={"responseTime": "200m", "source": "customMetrics"})
    await eventually(site.cpu, lambda cpu: cpu > 600)
    found = await eventually(partial(entries, bus, site), lambda found: found["web"].usage and found["web"].urgency < 1)
    assert (found["web"].sample.window, found["web"].usage.throttled) == (1, None)
    await eventually(partial(entries, bus, site), lambda found: found["web"].sample.throughput == pytest.approx(30))


async def test_a_sidecar_that_hangs_or_talks_nonsense_holds_its_own_pod_and_no_other(site):
    port, metric = free_port(), {"responseTime": "200m"}
    for name in ("hangs", "babbles"):
        await site.deploy(name, rate=0, metric=metric | {"port": port}, maxResources={"cpu": "500m"})
    (hangs,), (babbles,) = await site.pods("hangs"), await site.pods("babbles")

    async def answer(request):
        if request.host.startswith(f"{hangs.status.pod_ip}:"):
            await asyncio.sleep(2)
        return web.json_response({"response_time": -1})

    apps = web.Application(), web.Application()
    for app in apps:
        app.router.add_get("/metrics/", answer)
    async with serving(apps[0], hangs.status.pod_ip, port), serving(apps[1], babbles.status.pod_ip, port):
        await site.deploy(cpu="300m")
        await eventually(site.cpu, lambda cpu: cpu > 600)
        for name, words in (("hangs", "did not answer"), ("babbles", "malformed")):
            await eventually(
                partial(site.condition, "Ready", "NoSamples", name), lambda ready, words=words: words in ready.message
            )
        await throughout(1, partial(site.cpu, "babbles"), lambda cpu: cpu == 1000)

    causes = [line["cause"] for lines in site.logged("collector", str(babbles.key)) for line in lines]
    assert ["malformed" in cause for cause in causes if "no HTTP server" not in cause] == [True]
    pages = [
        (await fetch(f"{url}/metrics"))[1]
        for name, url in site.sandbox.describe().health.items()
        if "collector" in name
    ]
    assert any('trimtab_skipped_total{source="metrics"}' in page for page in pages)


async def test_a_pods_own_histogram_drives_a_percentile_and_a_malformed_page_holds_its_pod_alone(site):
    port, registry = free_port(), CollectorRegistry()
    times = Histogram("work_seconds", "Time.", ["path"], registry=registry)
    metric = {"responseTime": "250m", "percentile": 95, "port": port, "scrape": {"histogram": "work_seconds"}}
    for name in ("web", "babbles"):
        await site.deploy(name, cpu="300m", rate=10, metric=metric, maxResources={"cpu": "500m"})
    (exports,), (babbles,) = await site.pods("web"), await site.pods("babbles")

    async def answer(request):
        if request.host.startswith(f"{babbles.status.pod_ip}:"):
            return web.Response(text="work_seconds_count{")
        for seconds in [0.1] * 16 + [0.9] * 2:  # the mean meets the target
            times.labels("/cart").observe(seconds)
        for _ in range(100):  # and with these, so would the percentile
            times.labels("/healthz").observe(0.001)
        return web.Response(body=generate_latest(registry))

    apps = web.Application(), web.Application()
    for app in apps:
        app.router.add_get("/metrics", answer)
    async with serving(apps[0], exports.status.pod_ip, port), serving(apps[1], babbles.status.pod_ip, port):
        await eventually(site.cpu, lambda cpu: cpu > 300)
        await eventually(site.status, lambda status: status.observed in ("887ms", "888ms"))
        await eventually(
            partial(site.condition, "Ready", "NoSamples", "babbles"), lambda ready: "malformed" in ready.message
        )
    causes = [line["cause"] for lines in site.logged("collector", str(babbles.key)) for line in lines]
    assert sum("malformed" in cause for cause in causes) == 1


async def test_the_consoles_charts_go_back_into_prometheus_or_do_without_it(site, prometheus_url):
    await site.deploy()
    key, history, start = Key(site.name, "web"), History(), time.time() - 60
    history.record(start + 299, {(SLA, key): Figures(replicas=7, cores=7)})
    async with aiohttp.ClientSession() as session:

        def chart(url):
            return Charts(history, Prometheus(PrometheusConfig(url), session)).of(SLA, key, start, start + 300)

        found = await eventually(partial(chart, prometheus_url), lambda found: found.series["observed"])
        assert [found.series["replicas"][at][1] for at in (0, -1)] == [1, 7]
        assert (len(found.series["cores"]) > 1, found.warning) == (True, "")
        alone = await chart(f"http://127.0.0.1:{free_port()}")
        assert (alone.series["replicas"], "cannot reach" in alone.warning) == ([(start + 299, 7)], True)
