"""The built-in sources of samples, by the name that an SLA's `metric.source` gives them.

The administrator's own sources are queries, which the collector asks Prometheus together with the usage.
"""

from collections.abc import Callable

from trimtab.metrics import endpoints
from trimtab.metrics.sources import custom_metrics, sidecar
from trimtab.metrics.sources.protocol import Clients, SampleSource

SIDECAR, CUSTOM_METRICS = endpoints.SIDECAR, "customMetrics"

SOURCES: dict[str, Callable[[Clients], SampleSource]] = {
    SIDECAR: sidecar.SidecarSource,
    CUSTOM_METRICS: custom_metrics.CustomMetricsSource,
}
