"""IHPAs: the count that each has and asks for, and what is forecast for a workload."""

from collections.abc import Collection

from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import SLA
from trimtab.api.meta import Condition, Key
from trimtab.runtime.cache import Cache
from trimtab_console.views.view import View


class Count(View, frozen=True):
    namespace: str
    name: str
    workload: str
    replicas: int | None  # that serve
    parked: int
    desired_replicas: int | None
    min_replicas: int
    max_replicas: int
    provider: str
    conditions: tuple[Condition, ...]

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


def counts(cache: Cache) -> list[Count]:
    """Without the IHPAs that SLAs make for themselves."""
    own = (each for each in cache[IHPA] if not ((owner := each.metadata.controller) and owner.kind == SLA.name))
    found = []
    for autoscaler in sorted(own, key=lambda each: each.key):
        with cache.faults.guard(IHPA, autoscaler):
            found.append(count_of(cache, autoscaler))
    return found


def count_of(cache: Cache, autoscaler: Autoscaler) -> Count:
    spec, value = autoscaler.spec, autoscaler.status.current_portrait_value
    profile = cache[REPLICA_PROFILE].get(autoscaler.key)
    return Count(
        namespace=autoscaler.key.namespace,
        name=autoscaler.key.name,
        workload=str(spec.scale_target_ref),
        replicas=profile.status.online_replicas if profile else None,
        parked=profile.status.cutoff_replicas + profile.status.standby_replicas if profile else 0,
        desired_replicas=value.replicas if value else None,
        min_replicas=spec.min_replicas,
        max_replicas=spec.max_replicas,
        provider=value.provider if value else "",
        conditions=autoscaler.status.conditions,
    )


def forecast(cache: Cache, namespace: str, workloads: Collection[str]) -> list[tuple[float, float]]:
    """The replicas that a portrait plans for, each from its time until the next."""
    for portrait in sorted(cache[PORTRAIT].in_namespace[namespace], key=lambda each: each.key):
        data = portrait.status.portrait_data
        if data and data.time_series and str(portrait.spec.scale_target_ref) in workloads:
            return sorted((point.timestamp, point.replicas) for point in data.time_series.time_series)
    return []
