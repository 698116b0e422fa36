"""Each SLA's figures as Prometheus metrics. Unlike its status, they are fresh on every round of reports."""

from collections.abc import Callable, Iterator

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trimtab.api import duration
from trimtab.api.meta import Key, find_condition
from trimtab.api.quantity import parse
from trimtab.api.sla import SlaStatus

# `namespace` would collide with the label that Prometheus gives the aggregator's own pod.
_LABELS = ("sla_namespace", "sla")
_FIGURES: dict[str, tuple[str, str, Callable[[str], float]]] = {
    "target": ("trimtab_sla_target_seconds", "The target.", duration.seconds),
    "observed": ("trimtab_sla_response_seconds", "Response time over the SLA's pods.", duration.seconds),
    "cpu": ("trimtab_sla_cpu_cores", "CPU requests in force.", lambda text: float(parse(text))),
    "pods": ("trimtab_sla_pods", "Pods under management.", float),
    "shortfall": ("trimtab_sla_shortfall_cores", "CPU that nodes have no room for.", lambda text: float(parse(text))),
}
_CONDITIONS = {"Ready": "trimtab_sla_ready", "TargetMet": "trimtab_sla_target_met"}


class SlaGauges(Collector):
    def __init__(self, is_ours: Callable[[Key], bool]) -> None:
        self._is_ours = is_ours
        self._statuses: dict[Key, SlaStatus] = {}
        REGISTRY.register(self)

    def note(self, key: Key, status: SlaStatus) -> None:
        self._statuses[key] = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        self._statuses = {key: status for key, status in self._statuses.items() if self._is_ours(key)}
        for field, (name, summary, value_of) in _FIGURES.items():
            family = GaugeMetricFamily(name, summary, labels=_LABELS)
            for key, status in self._statuses.items():
                if (text := str(getattr(status, field) or "")) and not text.endswith("%"):  # a utilisation is no time
                    family.add_metric(key, value_of(text))
            yield family
        for type_, name in _CONDITIONS.items():
            family = GaugeMetricFamily(name, f"1 if the {type_} condition is true.", labels=(*_LABELS, "reason"))
            for key, status in self._statuses.items():
                if (condition := find_condition(status.conditions, type_)) and condition.status != "Unknown":
                    family.add_metric((*key, condition.reason), condition.status == "True")
            yield family

    def forget(self, key: Key) -> None:
        self._statuses.pop(key, None)
