"""GameServerSet: a fleet. The API is OpenKruise Game's; protectedOpsStates and autoscaling are additions.

The whole object holds a pod template and probes, so it never goes on the bus. `SetSummary` does.
"""

from typing import Annotated, Any, Literal

from msgspec import field

from trimtab.api.game.autoscaling import ORDERED_BOUNDS, Autoscaling, Replicas
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.game.quality import ONE_HANDLER, Quality
from trimtab.api.game.sdk import SdkServer
from trimtab.api.game.server import ALLOCATED
from trimtab.api.labels import VALUE_PATTERN
from trimtab.api.meta import Condition, Model, Object, ObjectMeta
from trimtab.api.schema import OPEN, checked, doc, keyed_by, rule, rules

_PERCENTAGE = r"^(100|[1-9]?[0-9])%$"
_BUDGET = checked(minimum=1, pattern=_PERCENTAGE)
_SHARE = checked(minimum=0, pattern=_PERCENTAGE)
_ReservedId = Annotated[int | str, checked(minimum=0, pattern=r"^ *[0-9]{1,18} *(- *[0-9]{1,18} *)?$")]
_OpsState = Annotated[str, checked(pattern=VALUE_PATTERN, minLength=1, maxLength=63)]
_APPLIERS = ("kubectl-client-side-apply", "kubectl-replace", "helm", "argocd-controller")  # not on the server side
LONGEST_NAME = 52  # a revision's name, which adds 11 characters, is a label value
_Retention = Literal["Retain", "Delete"]


class Template(Model, frozen=True):
    """A pod template, with the claims of each server and the lifetime of its GameServer."""

    metadata: dict[str, Any] = {}
    spec: dict[str, Any] = {}
    volume_claim_templates: Annotated[tuple[dict[str, Any], ...], checked(maxItems=32)] = ()
    reclaim_policy: Annotated[
        Literal["Cascade", "Delete"], doc("Cascade: a GameServer goes with its pod. Delete: it goes with its id.")
    ] = "Cascade"


class ScaleStrategy(Model, frozen=True):
    """How the set grows and shrinks."""

    scale_down_strategy_type: Annotated[
        Literal["General", "ReserveIds"], doc("ReserveIds adds each removed id to reserveGameServerIds.")
    ] = "General"
    max_unavailable: Annotated[int | str | None, doc("No pod is created while this many are unavailable."), _BUDGET] = (
        None
    )


class InPlaceStrategy(Model, frozen=True):
    grace_period_seconds: Annotated[
        int, doc("The wait between making a pod unready and changing its images."), checked(minimum=0, maximum=86400)
    ] = 0


class RollingUpdate(Model, frozen=True):
    """The pace and the method of an update."""

    partition: Annotated[int, doc("How many servers stay on an old revision."), checked(minimum=0)] = 0
    max_unavailable: Annotated[int | str, doc("A count, or a percentage of replicas. 1 if absent."), _SHARE] = 1
    max_surge: Annotated[
        int | str | None, doc("Extra servers during an update. If absent, 25% with autoscaling and else 0."), _SHARE
    ] = None
    pod_update_policy: Literal["ReCreate", "InPlaceIfPossible", "InPlaceOnly"] = "ReCreate"
    paused: bool = False
    in_place_update_strategy: InPlaceStrategy = InPlaceStrategy()
    min_ready_seconds: Annotated[int, checked(minimum=0, maximum=300)] = 0


_PROGRESSES = rule(
    "!has(self.maxUnavailable) || self.maxUnavailable != 0"
    " || (has(self.maxSurge) && self.maxSurge != 0 && self.maxSurge != '0%')",
    "maxUnavailable can be 0 only with a maxSurge above 0",
)


class UpdateStrategy(Model, frozen=True):
    """How a new template reaches running servers."""

    type: Literal["RollingUpdate", "OnDelete"] = "RollingUpdate"
    rolling_update: Annotated[RollingUpdate, rules(_PROGRESSES)] = RollingUpdate()


class Hook(Model, frozen=True):
    """Holds a pod for as long as it has any of these labels or finalizers."""

    labels_handler: dict[str, str] = {}
    finalizers_handler: tuple[str, ...] = ()
    mark_pod_not_ready: bool = False


class Hooks(Model, frozen=True):
    """Points at which a game can make the controller wait."""

    pre_delete: Hook | None = None
    in_place_update: Hook | None = None
    pre_normal: Hook | None = None


class ClaimRetention(Model, frozen=True):
    """What becomes of claims when the set is deleted, and when an id is removed."""

    when_deleted: _Retention = "Retain"
    when_scaled: _Retention = "Retain"


class NetworkParameter(Model, frozen=True):
    name: str = ""
    value: Annotated[str, checked(maxLength=4096)] = ""


class NetworkSpec(Model, frozen=True):
    """How players reach each server."""

    network_type: Annotated[
        str,
        doc("Kubernetes-HostPort, -NodePort, -LoadBalancer or -Ingress. Another is reported as unsupported."),
        checked(minLength=1, maxLength=63),
        rules(rule("self == oldSelf", "networkType cannot change; remove network first")),
    ]
    network_conf: Annotated[tuple[NetworkParameter, ...], checked(maxItems=256)] = ()


class SetSpec(Model, frozen=True):
    """How many servers there are, and what each runs."""

    replicas: Replicas
    game_server_template: Annotated[Template, OPEN] = field(default_factory=Template)
    service_name: Annotated[str, doc("The pods' subdomain. The set's name if absent."), checked(maxLength=63)] = ""
    reserve_game_server_ids: Annotated[
        tuple[_ReservedId, ...], doc('Ids that must not exist: 3, or "5-9".'), checked(maxItems=20_000)
    ] = ()
    scale_strategy: ScaleStrategy = ScaleStrategy()
    update_strategy: UpdateStrategy = UpdateStrategy()
    lifecycle: Hooks = Hooks()
    persistent_volume_claim_retention_policy: ClaimRetention = ClaimRetention()
    network: NetworkSpec | None = None
    sdk_server: SdkServer | None = None
    service_qualities: Annotated[
        tuple[Annotated[Quality, ONE_HANDLER], ...], keyed_by("name"), checked(maxItems=32)
    ] = ()
    protected_ops_states: Annotated[
        tuple[_OpsState, ...],
        doc("Scale-down, updates and eviction spare matches, and these opsStates. An empty list spares nothing."),
        checked(maxItems=32),
    ] = (ALLOCATED,)
    autoscaling: Annotated[Autoscaling | None, ORDERED_BOUNDS] = None
    counters: Annotated[dict[str, Counter], doc("What each new server starts with."), checked(maxProperties=100)] = {}
    lists: Annotated[dict[str, ValueList], doc("What each new server starts with."), checked(maxProperties=100)] = {}


class SetStatus(Model, frozen=True, omit_defaults=False):
    """Counts of the set's pods."""

    observed_generation: int = 0
    replicas: int = 0
    current_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    updated_replicas: int = 0
    updated_ready_replicas: int = 0
    maintaining_replicas: int = 0
    wait_to_be_deleted_replicas: int = 0
    pre_delete_replicas: int = 0
    allocated_replicas: int = 0
    label_selector: str = ""
    current_revision: str = ""
    update_revision: str = ""
    conditions: Annotated[tuple[Condition, ...], keyed_by("type")] = ()


class _ManagedFields(Model, frozen=True):
    manager: str = ""
    operation: str = ""
    subresource: str = ""
    fields_v1: dict[str, dict[str, Any]] = {}


class _SetMeta(ObjectMeta, frozen=True):
    managed_fields: tuple[_ManagedFields, ...] = ()


class GameServerSet(Object, frozen=True):
    """A fleet of game servers with stable ids. Each is a Pod and a GameServer named <set>-<id>."""

    metadata: _SetMeta
    spec: SetSpec
    status: SetStatus = SetStatus()

    @property
    def replicas_are_applied(self) -> bool:
        """Whether its count comes from a manifest, rather than from a scaler or an edit."""
        return any(
            "f:replicas" in each.fields_v1.get("f:spec", {}) and not each.subresource
            for each in self.metadata.managed_fields
            if each.operation == "Apply" or each.manager in _APPLIERS
        )


class SummarySpec(Model, frozen=True):
    """What every replica must know of a set to allocate its servers, and to answer KEDA."""

    protected_ops_states: tuple[str, ...] = (ALLOCATED,)
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}


class SetSummary(Object, frozen=True):
    """A GameServerSet without most of its spec. The generation tells when to read that again."""

    spec: SummarySpec = SummarySpec()
    status: SetStatus = SetStatus()


_SERVICE_NAME = "(has({0}.spec.serviceName) && {0}.spec.serviceName != '' ? {0}.spec.serviceName : {0}.metadata.name)"
SET_RULES = (
    rule(
        f"size(self.metadata.name) <= {LONGEST_NAME} && !self.metadata.name.contains('.')",
        f"the name must be a DNS label of at most {LONGEST_NAME} characters",
    ),
    rule(
        "!has(self.spec.network) || self.spec.network.networkType == 'Kubernetes-HostPort'"
        " || self.metadata.name.matches('^[a-z]')",
        "the name must start with a letter, since Services are named after it",
    ),
    rule(f"{_SERVICE_NAME.format('self')} == {_SERVICE_NAME.format('oldSelf')}", "serviceName cannot change"),
)
