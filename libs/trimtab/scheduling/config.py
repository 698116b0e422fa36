"""KubeSchedulerConfiguration as it is written. As in kube-scheduler, an unknown field is an error."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from trimtab.scheduling.plugin import Arguments

Percentage = Annotated[int, Meta(ge=0, le=100)]
Positive = Annotated[int, Meta(ge=1)]


class Entry(Arguments, frozen=True):
    name: str
    weight: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class PluginSet(Arguments, frozen=True):
    enabled: tuple[Entry, ...] = ()
    disabled: tuple[Entry, ...] = ()

    def disables(self, name: str) -> bool:
        return any(entry.name in (name, "*") for entry in self.disabled)


class PluginConfig(Arguments, frozen=True):
    name: str
    args: dict[str, Any] = {}


Point = Literal[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
]


class ProfileConfig(Arguments, frozen=True):
    scheduler_name: str | None = None
    percentage_of_nodes_to_score: Percentage | None = None
    plugins: dict[Point, PluginSet] = {}
    plugin_config: tuple[PluginConfig, ...] = ()


class Configuration(Arguments, frozen=True):
    api_version: Literal[
        "kubescheduler.config.k8s.io/v1", "kubescheduler.config.k8s.io/v1beta3", "kubescheduler.config.k8s.io/v1beta2"
    ] = "kubescheduler.config.k8s.io/v1"
    kind: Literal["KubeSchedulerConfiguration"] = "KubeSchedulerConfiguration"
    percentage_of_nodes_to_score: Percentage = 0
    profiles: tuple[ProfileConfig, ...] = ()
    extenders: tuple[dict[str, Any], ...] = ()
    # The rest is about running the real process, and has no effect on where pods go.
    parallelism: Positive = 16
    pod_initial_backoff_seconds: Positive = 1
    pod_max_backoff_seconds: Positive = 10
    delay_cache_until_active: bool = False
    enable_profiling: bool = True
    enable_contention_profiling: bool = True
    healthz_bind_address: str = ""
    metrics_bind_address: str = ""
    leader_election: dict[str, Any] = {}
    client_connection: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.pod_initial_backoff_seconds > self.pod_max_backoff_seconds:
            raise ValueError("podInitialBackoffSeconds is above podMaxBackoffSeconds")


# Where a real scheduler's sample of the nodes begins cannot be known, so by default all are examined.
WITHOUT_A_FILE = Configuration(percentage_of_nodes_to_score=100)
