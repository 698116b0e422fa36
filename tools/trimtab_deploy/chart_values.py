"""The shape of the Helm chart's values, from which its schema is generated. values.yaml explains them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from trimtab.api.schema import Json
from trimtab.capacity.solver import Policy
from trimtab.runtime.partitions import PARTITIONS

_Name = Annotated[str, Meta(pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$", max_length=253)]
_Namespace = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
_Url = Annotated[str, Meta(pattern=r"^(https?://\S+)?$")]
_Rate = Annotated[float, Meta(ge=0.01, le=100_000)]
_Text = Annotated[str, Meta(min_length=1)]


class _Values(Struct, rename="camel", forbid_unknown_fields=True):
    pass


class Image(_Values):
    repository: _Text
    tag: _Text
    pull_policy: Literal["Always", "IfNotPresent", "Never"]


class Pods(_Values):
    resources: dict[Literal["requests", "limits"], dict[str, str | float]]
    node_selector: dict[str, str]
    tolerations: list[Json]
    affinity: Json
    priority_class_name: _Name
    pod_labels: dict[str, str]
    pod_annotations: dict[str, str]


class Service(Pods):
    enabled: bool
    replicas: Annotated[int, Meta(ge=0, le=len(PARTITIONS))]
    extra_env: list[Json]


class Agent(Pods):
    enabled: bool
    extra_env: list[Json]


class Recommender(Service):
    period: Annotated[float, Meta(ge=0.5, le=300)]
    reports_per_second: _Rate
    prometheus_url: _Url
    metrics: dict[Literal["defaultSource", "prometheus", "sources"], Any]
    metrics_secret: _Name


class Contention(Service):
    solver: Policy


class Resizer(Service):
    writes_per_second: _Rate


class Jobs(_Values):
    namespaces: list[_Namespace]
    images: dict[str, _Text]


class Webhook(_Values):
    enabled: bool
    secret: _Name
    ca_bundle: str


class Horizontal(Service):
    writes_per_second: _Rate
    rules: Json
    jobs: Jobs
    webhook: Webhook


class Gameserver(Service):
    writes_per_second: _Rate
    probes: Literal["auto", "own", "kruise", "off"]
    host_ports: Annotated[str, Meta(pattern=r"^\d{1,5}-\d{1,5}$")]
    token_secret: _Name
    keda_namespace: _Name


class Simulator(Service):
    scheduler_config: Json


class Console(Service):
    token_secret: _Name


class Workbench(Pods):
    enabled: bool
    token_secret: _Name
    origins: list[_Url]
    extra_env: list[Json]


class Storage(_Values):
    size: Annotated[str, Meta(pattern=r"^(\d+[KMGT]i?)?$")]
    class_name: _Name


class Auth(_Values):
    kind: Literal["password", "credentials", "none"]
    secret: _Name


class Tls(_Values):
    secret: _Name
    client_secret: _Name


class Nats(Pods):
    url: Annotated[str, Meta(pattern=r"^((nats|tls)://[^\s,@]+(,(nats|tls)://[^\s,@]+)*)?$")]
    replicas: Literal[1, 3]
    image: _Text
    user_ids: Literal["auto", "none"]
    storage: Storage
    auth: Auth
    tls: Tls


class Crds(_Values):
    install: bool


class NetworkPolicy(_Values):
    enabled: bool
    metrics_from: list[Json]
    bus_from: list[Json]


class Monitoring(_Values):
    service_monitor: bool
    alerts: bool
    dashboard: bool
    labels: dict[str, str]


class Chart(_Values):
    image: Image
    image_pull_secrets: list[dict[Literal["name"], _Name]]
    pod_security_context: Json
    namespaces: list[_Namespace]
    crds: Crds
    log_level: Literal["debug", "info", "warning", "error"]
    otlp_endpoint: _Url
    watcher: Service
    agent: Agent
    collector: Service
    recommender: Recommender
    aggregator: Service
    contention: Contention
    resizer: Resizer
    horizontal: Horizontal
    gameserver: Gameserver
    simulator: Simulator
    workbench: Workbench
    console: Console
    nats: Nats
    network_policy: NetworkPolicy
    monitoring: Monitoring
    global_: Json = msgspec.field(default_factory=dict, name="global")  # Helm adds it to a subchart


def schema() -> Json:
    _, definitions = msgspec.json.schema_components([Chart], ref_template="#/definitions/{name}")
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **definitions.pop("Chart"),
        "definitions": definitions,
    }
