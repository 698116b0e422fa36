"""Which workload an SLA counts, and what of its IHPA is the SLA's. No I/O."""

from collections.abc import Iterable, Sequence

from trimtab.api.conditions import condition
from trimtab.api.horizontal.autoscaler import Autoscaler, Provider
from trimtab.api.horizontal.fields import Reference
from trimtab.api.meta import Condition, find_condition
from trimtab.api.owners import WITHOUT_A_COUNT, Lookup, lacks_replica_set, scale_target_of
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.api.sla import SCALING
from trimtab_horizontal import futile
from trimtab_horizontal.workload import same_target

AGREEMENT = "Agreement"  # the type of the portrait, and of its algorithm

_PROVIDER = {"type": "Dynamic", "priority": 1, "dynamic": {"portraitType": AGREEMENT, "algorithm": {"type": AGREEMENT}}}
_OUR_FIELDS = {"scaleTargetRef", "minReplicas", "maxReplicas", "scaleMode", "portraitProviders"}


def workloads_of(pods: Iterable[Pod], lookup: Lookup) -> list[Reference | None]:
    """None stands for bare pods. A pod that outlasts its ReplicaSet, as after a rollout, is no second workload."""
    targets = (scale_target_of(pod, lookup) for pod in pods if not lacks_replica_set(pod, lookup))
    return list({Reference(each.kind, each.name, each.api_version) if each else None for each in targets})


def scalable(workloads: Iterable[Reference | None]) -> list[Reference]:
    return [each for each in workloads if each and each.kind not in WITHOUT_A_COUNT]


def counted_workload(
    sla_name: str, workloads: Sequence[Reference | None], so_far: Reference | None
) -> Reference | None:
    """Pods that share its labels do not take the count away from the workload that has it `so_far`."""
    candidates = scalable(workloads)
    if len(candidates) > 1 and so_far:
        namesakes = [each for each in candidates if each.name == sla_name]
        candidates = namesakes or [each for each in candidates if same_target(each, so_far)]
    return candidates[0] if len(candidates) == 1 else None


def provider_in(autoscaler: Autoscaler) -> Provider | None:
    dynamic = (each for each in autoscaler.spec.portrait_providers if each.type == "Dynamic")
    return next((each for each in dynamic if each.dynamic and each.dynamic.algorithm.type == AGREEMENT), None)


def users_providers(providers: Sequence[Json]) -> list[Json]:
    return [each for each in providers if each.get("dynamic", {}).get("portraitType") != AGREEMENT]


def with_our_provider(providers: Sequence[Json]) -> list[Json]:
    return [_PROVIDER, *users_providers(providers)]


def has_additions(whole: Json) -> bool:
    """Whether a user has written anything into the IHPA that the SLA made."""
    spec, metadata = whole["spec"], whole["metadata"]
    annotations = [name for name in metadata.get("annotations", ()) if not name.startswith("trimtab.io/")]
    providers = users_providers(spec["portraitProviders"])
    return bool(spec.keys() - _OUR_FIELDS or providers or annotations or metadata.get("labels"))


def overruled(autoscaler: Autoscaler) -> Condition | None:
    """If the IHPA's own spec keeps the workload from following the SLA."""
    spec, provider = autoscaler.spec, provider_in(autoscaler)
    limited = find_condition(autoscaler.status.conditions, "ScalingLimited")
    is_users = autoscaler.metadata.controller is None
    if spec.paused:
        cause = "spec.paused is set"
    elif is_users and spec.scale_mode == "Preview":
        cause = "it is in Preview"
    elif spec.behavior.scale_up.disabled and spec.behavior.scale_down.disabled:
        cause = "spec.behavior disables both directions"
    elif is_users and limited and limited.reason in ("TooFewReplicas", "TooManyReplicas"):
        cause = limited.message
    else:
        cause = futile.never_wins(provider, spec) if provider else ""
    message = f"the IHPA {autoscaler.key.name} does not follow it: {cause}"
    return condition(SCALING, False, "Overruled", message) if cause else None
