"""The Grafana dashboard."""

from typing import NamedTuple

from trimtab.api.schema import Json

_SLA = "{{sla_namespace}}/{{sla}}"
_HERE = '{sla_namespace=~"$namespace"}'
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}


class Panel(NamedTuple):
    title: str
    query: str
    legend: str = ""  # a panel without one shows a single figure
    unit: str = "short"


def _per_sla(metric: str) -> str:
    return f"max by (sla_namespace, sla) (trimtab_sla_{metric}{_HERE})"


def _rate(counter: str, label: str, selector: str = "") -> str:
    return f"sum by ({label}) (rate(trimtab_{counter}{selector}[$__rate_interval]))"


FIGURES = (
    Panel("SLAs missing their target", f"sum(1 - {_per_sla('target_met')})"),
    Panel("SLAs not ready", f"sum(1 - {_per_sla('ready')})"),
    Panel("Managed pods", "sum(trimtab_managed_pods)"),
    Panel("Full nodes", "sum(trimtab_nodes_full)"),
)
CHARTS = (
    Panel(
        "Response time over target",
        f"{_per_sla('response_seconds')} / {_per_sla('target_seconds')}",
        _SLA,
        "percentunit",
    ),
    Panel("CPU requests, in cores", _per_sla("cpu_cores"), _SLA),
    Panel("CPU that nodes have no room for, in cores", _per_sla("shortfall_cores"), _SLA),
    Panel("Resizes", _rate("resizes_total", "result"), "{{result}}", "ops"),
    Panel("Changes taken back", "sum by (what) (increase(trimtab_rollbacks_total[$__rate_interval]))", "{{what}}"),
    Panel("Ready replicas", "sum by (component) (trimtab_ready)", "{{component}}"),
    Panel("Cache age", "max by (component) (trimtab_cache_age_seconds)", "{{component}}", "s"),
    Panel("Failed reconciles", _rate("reconciles_total", "controller", '{result="failed"}'), "{{controller}}", "ops"),
    Panel("Inputs skipped", _rate("skipped_total", "source"), "{{source}}", "ops"),
)


def dashboard() -> Json:
    panels = [_panel(panel, x=6 * index, y=0, w=6, h=4) for index, panel in enumerate(FIGURES)]
    panels += [
        _panel(panel, x=12 * (index % 2), y=4 + 8 * (index // 2), w=12, h=8) for index, panel in enumerate(CHARTS)
    ]
    namespaces = {
        "name": "namespace",
        "type": "query",
        "datasource": _SOURCE,
        "query": "label_values(trimtab_sla_ready, sla_namespace)",
        "includeAll": True,
        "allValue": ".*",
        "multi": True,
        "refresh": 2,
    }
    return {
        "uid": "trimtab",
        "title": "trimtab",
        "schemaVersion": 39,
        "time": {"from": "now-3h", "to": "now"},
        "refresh": "30s",
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, namespaces]},
        "panels": [panel | {"id": number} for number, panel in enumerate(panels, 1)],
    }


def _panel(panel: Panel, **position: int) -> Json:
    return {
        "type": "timeseries" if panel.legend else "stat",
        "title": panel.title,
        "datasource": _SOURCE,
        "gridPos": position,
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
        "targets": [{"refId": "A", "expr": panel.query, "legendFormat": panel.legend}],
    }
