"""How `trimtab suggest` finds the page on which a pod exports its latency."""

from aiohttp import web

from tests.builders import container, pod
from tests.unit.test_pages import DOCUMENTED, histogram
from tests.unit.test_suggestion import printed, reading
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.runtime.health import serving
from trimtab_cli.suggest.discovery import Place, best_export, places_of
from trimtab_cli.suggest.pages import find_pages


def with_ports(annotations=None, spec=None, **ports):
    declared = [{"name": name, "containerPort": port} for name, port in ports.items()]
    containers = [container() | {"ports": declared}]
    return pod(metadata={"annotations": annotations or {}}, spec={"containers": containers, **(spec or {})})


def test_where_a_page_is_looked_for():
    annotations = {"prometheus.io/port": "7000", "prometheus.io/path": "/internal/stats"}
    places = places_of(with_ports(annotations, redis=6379, http=8888, metrics=9100))
    assert places[0] == (7000, "/internal/stats")
    assert list(dict.fromkeys(port for port, _ in places)) == [7000, 9100, 9464, 8080, 15090, 4191, 9901, 8888]
    assert {port for port, _ in places_of(with_ports(annotations, {"hostNetwork": True}, http=8888))} == {8888}
    assert 7000 not in dict(places_of(with_ports(annotations | {"prometheus.io/path": "/../../secrets"})))


def test_the_applications_own_histogram_is_preferred_to_its_proxys_unless_it_has_only_health_checks():
    def chosen(labels):
        own = histogram("http_client_seconds", 'a="b"', 9, 1) + histogram("shop_request_seconds", labels, 9, 1)
        pages = {Place(15090, "/stats/prometheus"): DOCUMENTED["istio"][0], Place(80, "/metrics"): own}
        return best_export(pod(), {place: page.encode() for place, page in pages.items()}).fields

    assert chosen('path="/cart"') == {"port": 80, "scrape": {"histogram": "shop_request_seconds"}}
    assert chosen('path="/healthz"') == {"port": 15090, "scrape": {"preset": "istio"}}


async def test_a_page_is_found_through_the_pod_proxy_and_becomes_the_slas_source():
    """The real API server proxies to no virtual pod, so this stands for its one route and the pod behind it."""
    served = []

    async def page(request):
        if request.match_info["path"] != "metrics/":  # the collector would not follow this
            raise web.HTTPTemporaryRedirect(request.path + "/")
        served.append(count := 100 * (len(served) + 1))
        return web.Response(text=histogram("http_server_request_duration_seconds", 'a="b"', count, count / 10))

    app, target = web.Application(), with_ports(http=8888)
    app.router.add_get(f"/api/v1/namespaces/shop/pods/{target.key.name}:8888/proxy/{{path:.*}}", page)
    async with (
        serving(app, "127.0.0.1", 0) as port,
        Kube(KubeSettings(kubeconfig=f"http://127.0.0.1:{port}"), "test") as kube,
    ):
        pages = await find_pages(kube, [target])
        await pages.start()
        (sample,) = (await pages.samples()).values()
    manifest, _ = printed(source="scrape", export=pages.export, readings=[reading(sample.response_time)])
    assert manifest["spec"]["metric"] == {
        "responseTime": "200m",
        "port": 8888,
        "scrape": {"preset": "otelHttp", "path": "/metrics/"},
    }
