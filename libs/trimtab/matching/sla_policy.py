"""An SLA's spec, checked and turned into numbers."""

from collections.abc import Iterator, Sequence

from trimtab.api import quantity
from trimtab.api.size import RESOURCES, UNBOUNDED, Resource, ResourceList
from trimtab.api.sla import UTILISATION, MetricRequirement, SlaSpec
from trimtab.errors import InputError
from trimtab.metrics.endpoints import SCRAPE, SIDECAR
from trimtab.metrics.pages.presets import recipe_of
from trimtab.metrics.sidecar_format import PORT
from trimtab.sizing.constants import SMALLEST_CPU
from trimtab.sizing.laws import DEFAULT_LAW, LAWS
from trimtab.sizing.policy import USAGE_ALONE, Bounds, Policy

_LARGEST = {"cpu": 10**9, "memory": 2**60}
_TARGET_RANGE = (0.0001, 3600)


def policy_of(spec: SlaSpec, sources: Sequence[str], default_source: str, histograms: Sequence[str] = ()) -> Policy:
    """`histograms` are the sources that serve percentiles. Raises InputError, which names the field."""
    spec.service.selector.validate("spec.service.selector")
    if not spec.service.container:
        raise InputError("spec.service.container", "it is empty", "name the container to resize")
    source, port = _source(spec.metric, sources, default_source), _port(spec.metric)
    _check_replicas(spec)
    _check_ranges(spec)
    by_usage = spec.metric.response_time is None and spec.metric.cpu_utilization is not None
    if spec.metric.percentile is not None and (by_usage or not (spec.metric.scrape or source in histograms)):
        cause = "there is no responseTime" if by_usage else f"the source {source} has no histogram"
        remedy = "set one" if by_usage else f"use {' or '.join((*histograms, 'spec.metric.scrape'))}"
        raise InputError("spec.metric.percentile", cause, f"{remedy}, or remove the percentile")
    return Policy(
        container=spec.service.container,
        target=_TARGET_RANGE[1] if by_usage else _target(spec.metric.response_time),
        law=spec.recommender_logic if spec.recommender_logic in LAWS and not by_usage else DEFAULT_LAW,
        source=USAGE_ALONE if by_usage else source,
        port=port,
        scrape=None if by_usage else spec.metric.scrape,
        preview=spec.mode == "Preview",
        scales_limits=spec.controlled_values == "RequestsAndLimits",
        cpu=_bounds(spec, "cpu"),
        memory=_bounds(spec, "memory"),
        percentile=spec.metric.percentile or 0,
        utilisation=(spec.metric.cpu_utilization or 100 * UTILISATION) / 100,
        memory_policy=spec.memory_policy,
        kept_peak=spec.keep_peak_percent / 100,
        warm_up=spec.warm_up.seconds,
        warm_up_cpu=_amount("warmUp", {"cpu": spec.warm_up.cpu or 0}, "cpu") or 0,
        counted=spec.replica_bounds is not None,
    )


def unsupported_fields(spec: SlaSpec, policy: Policy) -> Iterator[str]:
    """What the SLA asks for and does not get."""
    for name, value in (("survive", spec.survive), ("scaleInSeconds", spec.scale_in_seconds)):
        if value is not None and not policy.counted:
            yield f"spec.{name}: with neither minReplicas nor maxReplicas, the count is left alone"
    yield from _futile(spec, policy)
    if spec.min_replicas == 0:
        yield "spec.minReplicas: a workload is never scaled to zero; 1 is used"
    if not policy.has_latency and (spec.metric.source or spec.recommender_logic in LAWS.keys() - {DEFAULT_LAW}):
        yield "spec.metric.source and spec.recommenderLogic: with no responseTime, only usage is read"
    if spec.metric.scrape and not policy.has_latency:
        yield "spec.metric.scrape: with no responseTime, only usage is read"
    if not LAWS[policy.law].models_the_queue and spec.metric.cpu_utilization is not None:
        yield "spec.metric.cpuUtilization: only queueModel keeps to it"
    if spec.recommender_logic and spec.recommender_logic not in LAWS:
        known = ", ".join(LAWS)
        yield f"spec.recommenderLogic: {spec.recommender_logic[:60]!r} is not one of {known}; queueModel is used"
    if spec.metric.port is not None and policy.source != SIDECAR and not policy.scrape:
        yield "spec.metric.port: only the sidecar and scrape sources have a port"
    for field, resources in _resource_lists(spec).items():
        for name in sorted(resources.keys() - set(RESOURCES)):
            yield f"spec.{field}.{name[:60]}: only cpu and memory are resized"


def _futile(spec: SlaSpec, policy: Policy) -> Iterator[str]:
    """Fields that another field keeps from ever acting."""
    least, most = spec.replica_bounds or (0, UNBOUNDED)
    if most == 1 and spec.survive not in (None, "None"):
        yield "spec.survive: with maxReplicas 1, no pod is left after a loss"
    elif policy.counted and spec.survive in ("Node", "Zone") and not LAWS[policy.law].models_the_queue:
        yield "spec.survive: only queueModel holds the CPU for the loss of a node or zone"
    if most == 1 and spec.move_after_seconds is not None:
        yield "spec.moveAfterSeconds: with maxReplicas 1, the only pod is never moved"
    if least == most and spec.scale_in_seconds is not None:
        yield "spec.scaleInSeconds: minReplicas equals maxReplicas, so there is no scale-in"
    if policy.warm_up_cpu > policy.cpu.most:
        yield "spec.warmUp.cpu: it is above spec.maxResources.cpu, which is used"
    if policy.cpu.least == policy.cpu.most and spec.keep_peak_percent:
        yield "spec.keepPeakPercent: the least and the most CPU are equal, so it never shrinks"
    if policy.memory.least == policy.memory.most and spec.memory_policy == "GrowAndShrink":
        yield "spec.memoryPolicy: the least and the most memory are equal, so it never changes"
    if policy.cpu.least == policy.cpu.most and (least == most or not policy.counted):
        yield "spec.metric: the bounds fix the CPU, and the count cannot change, so nothing can act on the target"
    for resource, bounds in (("cpu", policy.cpu), ("memory", policy.memory)):
        if bounds.default and bounds.clamp(bounds.default) != bounds.default:
            yield f"spec.defaultResources.{resource}: it is outside the bounds, and the nearer one is used"


def _source(metric: MetricRequirement, sources: Sequence[str], default: str) -> str:
    source = metric.source or (SCRAPE if metric.scrape else default)
    if metric.scrape and source != SCRAPE:
        raise InputError(
            "spec.metric.source", f"{source[:60]!r} is named beside spec.metric.scrape", "keep one of them"
        )
    if metric.scrape or source in sources:
        return source
    if source == SCRAPE:
        raise InputError("spec.metric.scrape", "it is missing", "give it a preset or a histogram")
    remedy = f"use one of {', '.join(sources)}, set spec.metric.scrape, or ask the administrator"
    raise InputError("spec.metric.source", f"{source[:60]!r} is not a source on this cluster", remedy)


def _port(metric: MetricRequirement) -> int:
    usual = recipe_of(metric.scrape).port if metric.scrape else PORT
    if metric.port is None and not usual:
        raise InputError("spec.metric.port", "it is missing", "give the port of the pod's metrics page")
    if metric.port is not None and not 0 < metric.port < 65536:
        raise InputError("spec.metric.port", f"{metric.port} is not a port")
    return metric.port or usual


def _target(written: quantity.Quantity | None) -> float:
    place, remedy = "spec.metric.responseTime", "write the target in seconds, such as 200m for 200 ms"
    if written is None:
        raise InputError(place, "it is missing", f"{remedy}, or set cpuUtilization")
    try:
        seconds = float(quantity.parse(written))
    except ValueError as error:
        raise InputError(place, str(error), remedy) from error
    if not _TARGET_RANGE[0] <= seconds <= _TARGET_RANGE[1]:
        raise InputError(place, f"{written} is not between 0.1 ms and an hour", remedy)
    return seconds


def _resource_lists(spec: SlaSpec) -> dict[str, ResourceList]:
    return {
        "defaultResources": spec.default_resources,
        "minResources": spec.min_resources,
        "maxResources": spec.max_resources,
    }


def _bounds(spec: SlaSpec, resource: Resource) -> Bounds:
    default, least, most = (_amount(field, values, resource) for field, values in _resource_lists(spec).items())
    smallest = SMALLEST_CPU if resource == "cpu" else 1
    if most is not None and most < smallest:
        cause = f"{spec.max_resources[resource]} is less than a container can run on"
        raise InputError(f"spec.maxResources.{resource}", cause, "raise it, or remove it for no maximum")
    if least is not None and most is not None and least > most:
        cause = f"{spec.min_resources[resource]} is above spec.maxResources.{resource} ({spec.max_resources[resource]})"
        raise InputError(f"spec.minResources.{resource}", cause, "lower it or raise the maximum")
    return Bounds(default or 0, least or 0, most or UNBOUNDED)


def _amount(field: str, resources: ResourceList, resource: Resource) -> int | None:
    if resource not in resources:
        return None
    place, written = f"spec.{field}.{resource}", resources[resource]
    try:
        amount = quantity.units(resource, written)
    except ValueError as error:
        raise InputError(place, str(error), f"write it like {'500m' if resource == 'cpu' else '256Mi'}") from error
    if quantity.parse(written) < 0 or amount > _LARGEST[resource]:
        raise InputError(place, f"{written} is {'negative' if amount <= 0 else 'more than any node has'}")
    if resource == "memory" and str(written).endswith("m") and 0 < amount < 2**20:
        raise InputError(place, f"{written} is in thousandths of a byte", f"write {str(written)[:-1]}Mi")
    return amount


def _check_replicas(spec: SlaSpec) -> None:
    least, most = spec.min_replicas, spec.max_replicas
    for name, value in (("minReplicas", least), ("maxReplicas", most)):
        if value is not None and value < 0:
            raise InputError(f"spec.{name}", f"{value} is negative")
    if least is not None and most is not None and least > most:
        raise InputError("spec.minReplicas", f"{least} is above spec.maxReplicas ({most})", "lower it")
    if most == 0:
        raise InputError("spec.maxReplicas", "it is 0, and a workload is never scaled to zero", "raise it")


def _check_ranges(spec: SlaSpec) -> None:
    for field, value, least, most in (
        ("metric.percentile", spec.metric.percentile, 50, 99.99),
        ("metric.cpuUtilization", spec.metric.cpu_utilization, 5, 95),
        ("keepPeakPercent", spec.keep_peak_percent, 0, 100),
        ("warmUp.seconds", spec.warm_up.seconds, 0, 3600),
        ("scaleInSeconds", spec.scale_in_seconds, 0, 86_400),
        ("moveAfterSeconds", spec.move_after_seconds, 0, 86_400),
        ("minReplicas", spec.min_replicas, 0, 2**31 - 1),
        ("maxReplicas", spec.max_replicas, 0, 2**31 - 1),
    ):
        if value is not None and not least <= value <= most:
            raise InputError(f"spec.{field}", f"{value} is not between {least} and {most}")
