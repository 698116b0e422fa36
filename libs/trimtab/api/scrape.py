"""How to read latency from the metrics page that a pod serves itself."""

from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import Model


def _doc(text: str) -> Meta:
    return Meta(description=text)


class LabelMatch(Model, frozen=True):
    """Matches a series whose label has one of these values. A label that is absent is empty."""

    label: str
    values: Annotated[tuple[str, ...], _doc("* stands for any text, and ? for one character.")]


class Scrape(Model, frozen=True):
    """Reads the pod's own Prometheus endpoint. A field replaces the preset's, but `exclude` adds to it."""

    preset: Annotated[str, _doc("otelHttp, otelRpc, micrometer, envoy, istio or linkerd.")] = ""
    path: Annotated[str, _doc("The preset's usual one, or /metrics.")] = ""
    histogram: Annotated[str, _doc("Its name on the page, without _bucket, _sum or _count.")] = ""
    unit: Annotated[str, _doc("The histogram's: s, ms, us or ns. Otherwise the end of its name says it.")] = ""
    include: Annotated[tuple[LabelMatch, ...], _doc("Only series that match all of these count.")] = ()
    exclude: Annotated[tuple[LabelMatch, ...], _doc("Series that match any of these do not count.")] = ()
    failures: Annotated[tuple[LabelMatch, ...], _doc("Series that match any of these are failed requests.")] = ()
    in_flight: Annotated[str, _doc("The name of a gauge of open requests.")] = ""
