"""Where a pod may serve a metrics page, and which of its histograms is of the requests that it serves. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.api.scrape import Scrape
from trimtab.errors import InputError
from trimtab.metrics.endpoints import page_of
from trimtab.metrics.pages.presets import PRESETS, Recipe
from trimtab.metrics.pages.window import PageWindow
from trimtab.metrics.source import SourceError

_MOST_PLACES, _MOST_HISTOGRAMS = 24, 8
_PATHS = ("/metrics", "/metrics/", "/actuator/prometheus", "/q/metrics")
_PROXIES = ("istio", "linkerd", "envoy")
_METRICS_PORT = re.compile(r"metrics|prom|monitor|telemetry|manage|actuator|admin")
# Other ports may be a database's, which takes HTTP for an attack.
_WEB_PORT, _WEB_PORTS = re.compile(r"http(?!s)|web|api"), (80, 3000, 5000, 8000, 8080, 8081, 9090)
_TIMED = re.compile(rb"\n(\w+_(?:seconds|milliseconds|ms))_sum[{ ]")
_OF_REQUESTS = re.compile(r"request|http|rpc")
_OF_OTHERS = re.compile(
    r"client|out(bound|going)|upstream|backend|control_|db_|sql|redis|active|connect|^istio_|^envoy_"
)


class Place(NamedTuple):
    port: int
    path: str


class Export(NamedTuple):
    """A histogram that a pod exports."""

    place: Place
    scrape: Scrape

    @property
    def fields(self) -> Json:
        """For an SLA's `metric`."""
        named = {"preset": self.scrape.preset} if self.scrape.preset else {"histogram": self.scrape.histogram}
        is_usual = self.place.path == PRESETS.get(self.scrape.preset, Recipe()).path
        return {"port": self.place.port, "scrape": named if is_usual else named | {"path": self.place.path}}

    def window_for(self, pod: Pod) -> PageWindow:
        return PageWindow(page_of(pod, self.scrape, target=1, percentile=0))


def places_of(pod: Pod) -> list[Place]:
    """The likeliest first: where its annotations point, ports named for metrics, the presets' places, web ports."""
    ports = [port for each in pod.all_containers for port in each.ports if port.protocol == "TCP"]
    named = [port.container_port for port in ports if _METRICS_PORT.search(port.name)]
    web = [port.container_port for port in ports if _WEB_PORT.match(port.name) or port.container_port in _WEB_PORTS]
    places = [
        *_annotated(pod.metadata.annotations, [port.container_port for port in ports]),
        *(Place(port, path) for port in named for path in (*_PATHS, PRESETS["envoy"].path)),
        *(Place(preset.port, preset.path) for preset in PRESETS.values()),
        *(Place(port, path) for port in web for path in _PATHS),
    ]
    if pod.spec.host_network:  # its other ports are the node's
        places = [place for place in places if place.port in (port.container_port for port in ports)]
    return list(dict.fromkeys(places))[:_MOST_PLACES]


def best_export(pod: Pod, pages: Mapping[Place, bytes]) -> Export | None:
    """One that has counted requests before one that has not, and the application's own before its proxy's."""
    candidates = [Export(place, scrape) for place, page in pages.items() for scrape in _scrapes(place, page)]
    candidates.sort(key=lambda each: (each.scrape.preset in _PROXIES, not each.scrape.preset))
    counts = {each: count for each in candidates if (count := _requests(each, pod, pages[each.place])) is not None}
    return min(counts, key=lambda each: not counts[each], default=None)


def _annotated(annotations: Mapping[str, str], declared: Sequence[int]) -> Iterator[Place]:
    written, path = annotations.get("prometheus.io/port", ""), annotations.get("prometheus.io/path", "/metrics")
    if not re.fullmatch(r"/?[\w/-]*(\.\w+)?(\?[\w=&-]*)?", path, re.ASCII):  # it becomes part of an API server's URL
        return
    if re.fullmatch(r"[1-9][0-9]{0,4}", written):
        yield Place(int(written), "/" + path.lstrip("/"))
    elif annotations.get("prometheus.io/scrape") == "true":
        yield from (Place(port, "/" + path.lstrip("/")) for port in declared)


def _scrapes(place: Place, page: bytes) -> Iterator[Scrape]:
    for name, preset in PRESETS.items():
        if any(histogram.encode() in page for histogram in preset.histograms):
            yield Scrape(preset=name, path=place.path)
    names = dict.fromkeys(name.decode() for name in _TIMED.findall(b"\n" + page))
    served = [name for name in names if _OF_REQUESTS.search(name) and not _OF_OTHERS.search(name)]
    yield from (Scrape(histogram=name, path=place.path) for name in served[:_MOST_HISTOGRAMS])


def _requests(export: Export, pod: Pod, page: bytes) -> float | None:
    """Since the pod started. None if the collector could not use it."""
    try:
        totals = export.window_for(pod).blank()
        totals.feed(page)
        totals.finish()
    except (SourceError, InputError):
        return None
    return sum(each.count or 0 for each in totals.counted(totals.histogram)) if totals.has_included_series else None
