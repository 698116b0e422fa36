"""Where well-known software keeps its latency, and how an SLA's `scrape` changes that. No I/O."""

import re
from dataclasses import dataclass, replace

import msgspec

from trimtab.api.scrape import LabelMatch, Scrape
from trimtab.errors import InputError
from trimtab.metrics.source import GRPC_SERVER_FAULTS

_PLACE = "spec.metric.scrape"
_MOST_BYTES = 1500  # it is repeated for each pod in a node's assignment
_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SUFFIXES = {"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"} | {u: u for u in _UNITS}
_NAME = re.compile(r"[A-Za-z_:][A-Za-z0-9_:]*")
_PATH = re.compile(r"/[!-~]*")
_GRPC_FAULT_NAMES = (
    *("UNKNOWN", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"),
    *("Unknown", "DeadlineExceeded", "ResourceExhausted", "Unimplemented", "Internal", "Unavailable", "DataLoss"),
)


def _any_of(labels: str, *values: str) -> tuple[LabelMatch, ...]:
    return tuple(LabelMatch(label, values) for label in labels.split())


_USUAL_FAILURES = (
    *_any_of("status code status_code http_status http_status_code http_response_status_code response_code", "5??"),
    *_any_of(
        "grpc_code grpc_status grpc_response_status rpc_grpc_status_code rpc_response_status_code",
        *GRPC_SERVER_FAULTS,
        *_GRPC_FAULT_NAMES,
    ),
)
_ENVOY_WINDOW = 14.0  # its histograms move only when it flushes them, every 5 s


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that it takes to read a page."""

    histograms: tuple[str, ...] = ()  # the first that the page has is read
    unit: str = ""  # of those whose names do not end in one
    port: int = 0
    path: str = "/metrics"
    include: tuple[LabelMatch, ...] = ()
    exclude: tuple[LabelMatch, ...] = ()
    probes: tuple[LabelMatch, ...] = ()
    failures: tuple[LabelMatch, ...] = _USUAL_FAILURES
    responses: str = ""  # a counter that has the failures' labels, where the histogram does not
    in_flight: tuple[str, ...] = ()
    least_window: float = 4.0  # seconds, so that one usual period is enough

    def seconds_in(self, histogram: str) -> float:
        """How long its unit is; 0 if that is not known."""
        return _UNITS.get(self.unit or _SUFFIXES.get(histogram.rpartition("_")[2], ""), 0)


# An application's own figures come before those of a proxy in front of it.
PRESETS = {
    "otelHttp": Recipe(
        histograms=("http_server_request_duration_seconds", "http_server_duration_milliseconds"),
        port=9464,
        failures=(*_USUAL_FAILURES, *_any_of("error_type", "?*")),
        in_flight=("http_server_active_requests",),
    ),
    "otelRpc": Recipe(
        histograms=(
            "rpc_server_call_duration_seconds",
            "rpc_server_duration_seconds",
            "rpc_server_duration_milliseconds",
        ),
        port=9464,
        failures=(*_USUAL_FAILURES, *_any_of("error_type", "?*")),
    ),
    "micrometer": Recipe(
        histograms=("http_server_requests_seconds",),
        port=8080,
        path="/actuator/prometheus",
        failures=(*_USUAL_FAILURES, *_any_of("outcome", "SERVER_ERROR")),
        in_flight=tuple(f"http_server_requests_active_seconds_{end}" for end in ("active_count", "gcount", "count")),
    ),
    "istio": Recipe(
        histograms=("istio_request_duration_milliseconds",),
        port=15090,
        path="/stats/prometheus",
        include=_any_of("reporter", "destination"),
        failures=(
            *_USUAL_FAILURES,
            *_any_of("response_code", "0"),
            *_any_of("response_flags", "*UC*", "*UR*", "*UT*", "*UPE*"),  # the application broke off
        ),
        least_window=_ENVOY_WINDOW,
    ),
    "linkerd": Recipe(
        histograms=("response_latency_ms",),
        port=4191,
        include=_any_of("direction", "inbound"),
        exclude=(*_any_of("target_port", "4191"), *_any_of("target_addr", "*:4191")),
        probes=_any_of("route_name authz_name", "probe"),
        failures=_any_of("classification", "failure"),
        responses="response_total",
    ),
    "envoy": Recipe(
        histograms=("envoy_http_downstream_rq_time",),
        unit="ms",
        port=9901,
        path="/stats/prometheus",
        exclude=_any_of("envoy_http_conn_manager_prefix", "admin", "async-client", "stats", "eg-ready-*", "eg-stats-*"),
        failures=_any_of("envoy_response_code_class", "5"),
        responses="envoy_http_downstream_rq_xx",
        in_flight=("envoy_http_downstream_rq_active",),
        least_window=_ENVOY_WINDOW,
    ),
}


def recipe_of(scrape: Scrape) -> Recipe:
    """Raises InputError, which names the field."""
    _check(scrape)
    preset = PRESETS.get(scrape.preset, Recipe())
    recipe = replace(
        preset,
        histograms=(scrape.histogram,) if scrape.histogram else preset.histograms,
        unit=scrape.unit or preset.unit,
        path=scrape.path or preset.path,
        include=scrape.include or preset.include,
        exclude=(*preset.exclude, *scrape.exclude),
        failures=scrape.failures or preset.failures,
        in_flight=(scrape.in_flight,) if scrape.in_flight else preset.in_flight,
    )
    if not recipe.histograms:
        raise InputError(_PLACE, "it names no histogram", "set preset or histogram")
    if not all(map(recipe.seconds_in, recipe.histograms)):
        raise InputError(f"{_PLACE}.unit", "the histogram's name does not end in a unit", "set s, ms, us or ns")
    return recipe


def _check(scrape: Scrape) -> None:
    if len(msgspec.json.encode(scrape)) > _MOST_BYTES:
        raise InputError(_PLACE, f"it is longer than {_MOST_BYTES} bytes", "match several values with a *")
    for field, value, known in (("preset", scrape.preset, PRESETS), ("unit", scrape.unit, _UNITS)):
        if value and value not in known:
            raise InputError(f"{_PLACE}.{field}", f"{value[:60]!r} is not known", f"use one of {', '.join(known)}")
    if scrape.path and not _PATH.fullmatch(scrape.path):
        raise InputError(f"{_PLACE}.path", "it is not a path", "begin it with /, and percent-encode what is not ASCII")
    if scrape.histogram.endswith(("_bucket", "_sum", "_count")):
        remedy = f"write {scrape.histogram.rpartition('_')[0]}"
        raise InputError(f"{_PLACE}.histogram", "that is one of a histogram's series", remedy)
    names = {"histogram": scrape.histogram, "inFlight": scrape.in_flight}
    names = {field: name for field, name in names.items() if name}
    for field, matches in (("include", scrape.include), ("exclude", scrape.exclude), ("failures", scrape.failures)):
        for index, match in enumerate(matches):
            names[f"{field}[{index}].label"] = match.label
            if not match.values:
                raise InputError(f"{_PLACE}.{field}[{index}].values", "it is empty", "list the values to match")
    for field, name in names.items():
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{_PLACE}.{field}", f"{name[:60]!r} is not a name", "write it as on the page, with _ for ."
            )
