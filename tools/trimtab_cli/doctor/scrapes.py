"""Whether what a Prometheus scrapes can give usage and samples."""

from typing import NamedTuple

from trimtab.metrics.prometheus import Prometheus

_USAGE = 'container_cpu_usage_seconds_total{container!=""}'
_REQUESTS = 'istio_request_duration_milliseconds_count{reporter="%s"}'


class Scrapes(NamedTuple):
    has_usage: bool = False
    complaint: str = ""


async def survey_scrapes(prometheus: Prometheus) -> Scrapes:
    """Raises SourceError."""

    async def exists(expression: str) -> bool:
        return bool(await prometheus.query(f"count({expression})", ""))

    sidecars = _REQUESTS % "destination"
    has_usage, has_sidecars = await exists(_USAGE), await exists(sidecars)
    for name, series, is_scraped in (("cAdvisor", _USAGE, has_usage), ("Istio", sidecars, has_sidecars)):
        if is_scraped and not await exists(f"rate({series}[150s])"):
            return Scrapes(has_usage, f"Prometheus scrapes {name} too seldom for a rate; scrape at least once a minute")
    if not has_sidecars and await exists(_REQUESTS % "waypoint"):
        remedy = "give SLAs a source other than istio"
        return Scrapes(has_usage, f"Istio runs in ambient mode, which has no figures by pod; {remedy}")
    return Scrapes(has_usage)
