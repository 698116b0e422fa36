"""Every workload's history from a real Prometheus, and the two commands that read it."""

import asyncio
import json
from functools import partial

import pytest

from tests.unit.test_metric_stores import MIB, NOW, container, series, start_prometheus
from trimtab.metrics import usage_history
from trimtab.metrics.usage_history import Owner, workload_of
from trimtab_cli.main import app
from trimtab_cli.recommend.from_history import sizes_in
from trimtab_cli.usage_source import fetch_usage
from trimtab_sandbox.supervisor import Supervisor, free_port

TIMING = {"every": 60, "lasting": 3600}


def state(name, value, **labels):
    return series(name, {"namespace": "shop"} | labels, lambda _: value, **TIMING)


def everything():
    for pod, cores in (("web-a", 0.5), ("web-b", 1)):
        labels = {"namespace": "shop", "pod": pod, "container": "api"}
        yield from series("container_cpu_usage_seconds_total", labels, partial(float.__mul__, float(cores)), **TIMING)
        yield from state("container_memory_working_set_bytes", 100 * MIB, **labels)
        yield from state("kube_pod_container_resource_requests", 4, resource="cpu", **labels)
        yield from state("kube_pod_owner", 1, pod=pod, owner_kind="ReplicaSet", owner_name="web-1")
    yield from state("kube_replicaset_owner", 1, replicaset="web-1", owner_kind="Rollout", owner_name="web")
    yield from container("shop", "web-a", {"container": "POD"}, **TIMING)
    yield from container("data", "db-0", every=60, lasting=1200)


@pytest.fixture(scope="module")
async def url(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("store"), f"127.0.0.1:{free_port()}"
    processes = Supervisor(folder)
    try:
        await start_prometheus(processes, folder, address, list(everything()))
        yield f"http://{address}"
    finally:
        await processes.stop_all()


async def run(capsys, *words):
    await asyncio.to_thread(app, [*map(str, words), "-o", "json"], exit_on_error=False, result_action="return_none")
    return json.loads(capsys.readouterr().out)


async def test_pages_join_and_the_highest_pod_counts(url, monkeypatch):
    monkeypatch.setattr(usage_history, "_PAGE", 5)
    history = await fetch_usage(url, None, None, 7200, until=NOW)
    assert history.containers == [("data", "StatefulSet", "db", "api"), ("shop", "Rollout", "web", "api")]
    assert history.start == NOW - 3600
    assert history.used.cores[1:, 1] == pytest.approx([1] * 11)
    assert history.used.memory[-1].tolist() == [100 * MIB] * 2
    assert "recommended" not in sizes_in(history)["containers"][0]["cpu"]


async def test_recommend_shrinks_nothing_after_an_hour(url, capsys):
    (web,) = (await run(capsys, "recommend", "--prometheus-url", url, "-n", "shop"))["containers"]
    assert (web["workload"], web["cpu"]["requested"], web["cpu"]["recommended"]) == ("web", "4", "4")
    assert web["cpu"]["note"].startswith("too little history")


async def test_backtest_takes_the_owners_sizes_from_prometheus(url, capsys, tmp_path):
    source = "--usage", "prometheus", "--prometheus-url", url, "--history", "2h", "--until", NOW
    ours, owners, *_ = (await run(capsys, "backtest", *source, "--requests", tmp_path / "out"))["runs"]
    assert (ours["workloads"], owners["workloads"], owners["cpuRequestedPerUsed"]) == (2, 1, pytest.approx(4))
    assert (tmp_path / "out").read_text().splitlines()[-1].startswith(f"shop/Rollout/web/api,{NOW - 300},1.05")


NAMES = {
    "web-7c9d8f6b54-k2x9p": ("Deployment", "web"),
    "report-29345678-k2x9p": ("CronJob", "report"),
    "node-exporter-k2x9p": ("DaemonSet", "node-exporter"),
    "db-12": ("StatefulSet", "db"),
    "debug-shell": ("Pod", "debug-shell"),
}


@pytest.mark.parametrize(("pod", "workload"), NAMES.items())
def test_a_name_gives_the_workload_where_no_owner_is_known(pod, workload):
    assert workload_of(pod, {}) == workload


def test_a_job_needs_no_owner():
    job = Owner("Job", "migrate")
    assert workload_of("migrate-k2x9p", {Owner("Pod", "migrate-k2x9p"): job}) == job
