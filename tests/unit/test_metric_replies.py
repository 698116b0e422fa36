"""Replies that look whole and are not, and servers that offer another version or refuse a parameter."""

import json
import re

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.test_metrics import answering
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.metrics.config import PrometheusConfig
from trimtab.metrics.kubernetes import resource_usage
from trimtab.metrics.name_patterns import one_of
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.ranges import query_range
from trimtab.metrics.source import SourceError
from trimtab_workload.series import read_range_reply

WHOLE = {"status": "success", "data": {"result": [{"metric": {}, "value": [1, "2"], "values": [[1, "2"]]}]}}
REMARK = "PromQL info: metric might not be a counter"
PARTIAL = {
    "a store of Thanos is down": ({"warnings": ["receive series from store-1: EOF"]}, "partial answer: receive series"),
    "a node of VictoriaMetrics is down": ({"isPartial": True}, "partial answer: a store did not answer"),
    "behind a remark": ({"warnings": [REMARK, "remote_read: timeout"]}, "partial answer: remote_read"),
    "series were dropped": ({"warnings": ["PromQL warning: encountered a mix of histograms and floats"]}, "partial"),
    "an error with data": ({"status": "error", "error": "too many samples"}, "too many samples"),
}
HARMLESS = [{"warnings": [REMARK]}, {"infos": [REMARK]}, {"warnings": None}, {"warnings": [], "isPartial": False}]


def client(session, port):
    return Prometheus(PrometheusConfig(f"http://127.0.0.1:{port}"), session)


def instant(session, port):
    return client(session, port).query("up", "shop")


def over_time(session, port):
    return query_range(client(session, port), "up", "shop", 0, 60, 15)


def replying(extra):
    async def handler(request):
        form = await request.post()
        assert (form["partial_response"], form["deny_partial_response"]) == ("false", "1")
        return web.json_response(WHOLE | extra)

    return handler


@pytest.mark.parametrize("ask", [instant, over_time])
@pytest.mark.parametrize(("extra", "words"), PARTIAL.values(), ids=list(PARTIAL))
async def test_a_partial_answer_is_no_answer(ask, extra, words):
    with pytest.raises(SourceError, match=words):
        await answering(replying(extra), ask)


@pytest.mark.parametrize("extra", HARMLESS)
async def test_a_remark_does_not_spoil_an_answer(extra):
    assert len(await answering(replying(extra), instant)) == 1


async def test_a_server_that_refuses_unknown_parameters_is_sent_them_once():
    refusals = []

    async def strict(request):
        if unknown := sorted(set(await request.post()) - {"query"}):
            refusals.append(unknown)
            return web.json_response({"error": {"code": 400, "message": f"Unknown name {unknown}"}}, status=400)
        return web.json_response(WHOLE)

    async def ask_twice(session, port):
        server = client(session, port)
        return await server.query("up", "shop") + await server.query("up", "shop")

    assert (len(await answering(strict, ask_twice)), len(refusals)) == (2, 1)


def test_a_saved_reply_that_is_partial_says_so():
    warnings, result = [], [{"metric": {}, "values": [[1, "2"], [2, "2"]]}]
    read_range_reply(json.dumps({"isPartial": True, "data": {"result": result}}), warnings)
    assert "partial" in warnings[0]


@pytest.mark.parametrize(("v1beta1", "v1"), [(200, 404), (404, 200), (503, 200), (404, 404)])
async def test_usage_comes_from_whichever_version_the_metrics_server_has(tmp_path, v1beta1, v1):
    used = [{"name": "api", "usage": {"cpu": "250m"}}]
    pod = {"metadata": {"name": "web"}, "timestamp": "2030-01-01T00:00:00Z", "window": "15s", "containers": used}

    async def metrics_server(request):
        status = {"v1beta1": v1beta1, "v1": v1}[request.path.split("/")[3]]
        return web.json_response({"items": [pod]} if status == 200 else {"code": status}, status=status)

    async def ask(_, port):
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "it", "user": {"token": "none"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        async with Kube(KubeSettings(kubeconfig=str(tmp_path / "kubeconfig")), "test") as kube:
            return await resource_usage(kube, "shop", "api")

    if 200 in (v1beta1, v1):
        assert (await answering(metrics_server, ask)).found["web"].cores == 0.25
    else:
        with pytest.raises(SourceError, match="is not installed"):
            await answering(metrics_server, ask)


NAMES = st.text("ab.-", min_size=1, max_size=5)


@given(st.lists(NAMES, min_size=1, unique=True), NAMES)
def test_a_pattern_matches_its_names_and_no_other(names, other):
    pattern = re.compile(one_of(names))
    assert all(pattern.fullmatch(name) for name in names)
    assert bool(pattern.fullmatch(other)) == (other in names)
