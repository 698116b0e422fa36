"""One sandbox for all tests: two replicas of each service, each with its own ServiceAccount, and a 1 s period."""

import itertools
import json

import pytest

from tests.integration.collector import Collector
from tests.integration.prometheus import start_prometheus
from tests.integration.site import Site
from trimtab.bus.connection import Bus, BusSettings
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.supervisor import free_port

SERVICES = "watcher,recommender,contention,resizer"
_numbers = itertools.count(1)


@pytest.fixture(scope="package")
async def collector():
    async with Collector() as started:
        yield started


@pytest.fixture(scope="package")
def prometheus_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="package")
async def sandbox(tmp_path_factory, collector, prometheus_url):
    folder = tmp_path_factory.mktemp("sandbox")
    series = 'istio_request_duration_milliseconds_%s{namespace="$namespace",pod=~"$pods"}'
    rate = "sum by (pod) (rate(%s[$window]))"
    own_source = {
        "responseTime": f"{rate % (series % 'sum')} / {rate % (series % 'count')} / 1000",
        "requestRate": rate % (series % "count"),
        "sampleTime": f"max by (pod) (timestamp({series % 'count'}))",
        "window": "2s",
        "maxAge": "5s",
    }
    metrics = {"prometheus": {"url": prometheus_url, "usageWindow": "3s"}, "sources": {"app": own_source}}
    (folder / "metrics.json").write_text(json.dumps(metrics))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIMTAB_METRICS_CONFIG", str(folder / "metrics.json"))
        patch.setenv("TRIMTAB_OTLP_ENDPOINT", collector.url)
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1000")
        async with Sandbox(folder, Options(nodes=0, replicas=2, period=1, services=SERVICES)) as started:
            patch.undo()
            await start_prometheus(started, prometheus_url)
            yield started


@pytest.fixture
async def site(sandbox, request):
    await sandbox.until_ready()
    async with Site(sandbox, f"{getattr(request, 'param', 'test')}-{next(_numbers)}") as made:
        yield made


@pytest.fixture
async def bus(sandbox):
    connection = Bus(BusSettings(nats_url=sandbox.describe().nats), "test")
    await connection.connect()
    yield connection
    await connection.close()
