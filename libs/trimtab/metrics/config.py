"""The administrator's file of metrics sources. An SLA picks one by name and can write no query of its own."""

import re
from pathlib import Path
from string import Template
from typing import TypeVar

import msgspec
import yaml
from yarl import URL

from trimtab.api.duration import read_duration
from trimtab.api.meta import Model
from trimtab.errors import InputError
from trimtab.metrics.source import GRPC_SERVER_FAULTS
from trimtab.metrics.sources import SIDECAR, SOURCES

_PLACEHOLDERS = {"namespace", "pods", "container", "window", "quantile"}
_FILE_LIMIT = 1024 * 1024

F = TypeVar("F")


class Queries(Model, frozen=True, forbid_unknown_fields=True):
    """PromQL templates. Each gives one series per pod, with a `pod` label."""

    response_time: str  # seconds
    request_rate: str
    sample_time: str  # when the newest raw sample was scraped, in Unix seconds
    error_rate: str = ""
    in_flight: str = ""
    percentile_time: str = ""  # seconds, at $quantile
    buckets: str = ""  # one series per `le`, in seconds, for a time that is estimated from them
    window: str = "1m"
    max_age: str = "2m"

    def signals(self) -> dict[str, str]:
        fields = zip(self.__struct_encode_fields__, msgspec.structs.astuple(self), strict=True)
        return {name: query for name, query in fields if query and name not in ("window", "maxAge")}


class BasicAuth(Model, frozen=True, forbid_unknown_fields=True):
    username: str
    password_file: str


class PrometheusConfig(Model, frozen=True, forbid_unknown_fields=True):
    url: str
    bearer_token_file: str = ""
    basic_auth: BasicAuth | None = None
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    headers: dict[str, str] = {}  # a value may hold $namespace
    usage: bool = True  # cAdvisor's usage and throttling, in preference to metrics.k8s.io
    usage_window: str = "1m"


class MetricsConfig(Model, frozen=True, forbid_unknown_fields=True):
    default_source: str = SIDECAR
    prometheus: PrometheusConfig | None = None
    sources: dict[str, Queries] = {}

    @property
    def queries(self) -> dict[str, Queries]:
        return {"istio": ISTIO} | self.sources if self.prometheus else {}

    @property
    def histograms(self) -> tuple[str, ...]:
        """The sources that serve percentiles."""
        return tuple(name for name, queries in self.queries.items() if queries.percentile_time)

    @property
    def source_names(self) -> tuple[str, ...]:
        return (*SOURCES, *self.queries)


def _istio(series: str, extra: str = "") -> str:
    labels = f'reporter="destination",namespace="$namespace",pod=~"$pods"{extra}'
    return f"istio_request_duration_milliseconds_{series}{{{labels}}}"


def _per_pod(rates: str) -> str:
    """A pod that two jobs or two replicas of Prometheus scrape counts once."""
    return f"max by (pod) (sum by (pod, job, instance, prometheus, prometheus_replica) ({rates}))"


def _rate(series: str, extra: str = "") -> str:
    return f"rate({_istio(series, extra)}[$window])"


def _failure_rate(failure: str) -> str:
    """Envoy makes a series at its first failure. Until it is scraped again it has no rate, and its count stands in."""
    return f"{_rate('count', failure)} or {_istio('count', failure)} / 60"


_FAILURES = (
    ',response_code=~"5..|0"',
    f',grpc_response_status=~"{"|".join(GRPC_SERVER_FAULTS)}"',
    ',response_flags=~".*(UC|UR|UT|UPE).*"',  # the application broke off, perhaps after its 200 had gone out
)

ISTIO = Queries(
    response_time=f"sum by (pod) ({_rate('sum')}) / sum by (pod) ({_rate('count')}) / 1000",
    request_rate=_per_pod(_rate("count")),
    error_rate=_per_pod(" or ".join(map(_failure_rate, _FAILURES))),
    percentile_time=f"histogram_quantile($quantile, sum by (pod, le) ({_rate('bucket')})) / 1000",
    buckets=f'label_replace(count by (le) ({_istio("bucket")}), "le", "$${{1}}e-3", "le", "([0-9.]+)")',  # from ms
    sample_time=f"max by (pod) (timestamp({_istio('count')}))",
)


def load_config(path: Path | None, prometheus_url: str | None) -> MetricsConfig:
    config = MetricsConfig() if path is None else read_file(path, MetricsConfig)
    if prometheus_url:
        prometheus = msgspec.structs.replace(config.prometheus or PrometheusConfig(""), url=prometheus_url)
        config = msgspec.structs.replace(config, prometheus=prometheus)
    try:
        _validate(config)
    except InputError as error:
        place = "--prometheus-url" if prometheus_url and error.place == "prometheus.url" else f"{path}: {error.place}"
        raise InputError(place, error.cause, error.remedy) from error
    return config


def read_file(path: Path, type_: type[F]) -> F:
    try:
        with path.open("rb") as file:
            content = file.read(_FILE_LIMIT + 1)
        if len(content) > _FILE_LIMIT:
            raise InputError(str(path), "larger than 1 MiB")
        return msgspec.convert(yaml.safe_load(content) or {}, type_)
    except OSError as error:
        raise InputError(str(path), error.strerror or "cannot be read") from error
    except yaml.MarkedYAMLError as error:
        line = f": line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}", f"not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(str(path), "not a YAML text", "save it as UTF-8") from error
    except msgspec.ValidationError as error:
        raise InputError(str(path), str(error).replace("$.", "")) from error


def _validate(config: MetricsConfig) -> None:
    if config.sources and not config.prometheus:
        raise InputError("sources", "queries need a Prometheus", "set prometheus.url")
    if config.default_source not in config.source_names:
        cause = f"{config.default_source!r} is not a source"
        raise InputError("defaultSource", cause, f"use one of {', '.join(config.source_names)}")
    if config.prometheus:
        _validate_server(config.prometheus)
    for name, queries in config.sources.items():
        if name in SOURCES:
            raise InputError(f"sources.{name}", "that name is built in", "choose another")
        read_duration(f"sources.{name}.window", queries.window, most="1h")
        read_duration(f"sources.{name}.maxAge", queries.max_age, most="1h")
        for signal, query in queries.signals().items():
            used = set(Template(query).get_identifiers())
            if unknown := used - _PLACEHOLDERS:
                remedy = "use $namespace, $pods, $container, $window or $quantile"
                raise InputError(f"sources.{name}.{signal}", f"${min(unknown)} is not a placeholder", remedy)
            if "namespace" not in used:
                cause = "the query is not confined to the SLA's namespace"
                raise InputError(f"sources.{name}.{signal}", cause, 'add namespace="$namespace" to its selectors')


def _validate_server(server: PrometheusConfig) -> None:
    try:
        url = URL(server.url)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise InputError("prometheus.url", "not an address", "write http://HOST:PORT, without credentials")
    if server.bearer_token_file and server.basic_auth:
        raise InputError("prometheus.basicAuth", "bearerTokenFile is set too", "keep one of them")
    read_duration("prometheus.usageWindow", server.usage_window, most="1h")
    for name, value in server.headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not value.isprintable():
            raise InputError(f"prometheus.headers.{name}", "not a valid HTTP header")
