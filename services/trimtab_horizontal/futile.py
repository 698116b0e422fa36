"""The parts of a valid IHPA, portrait or profile that can never act. Each is told in `UnsupportedFields`."""

from collections.abc import Iterable, Iterator, Sequence

from trimtab.api.conditions import condition
from trimtab.api.cron import always_coincides
from trimtab.api.horizontal.autoscaler import AutoscalerSpec, Provider
from trimtab.api.horizontal.metric import MetricSpec
from trimtab.api.horizontal.portrait import BURST, EXTERNAL_JOB, FORECAST, KUBE_HPA, REACTIVE, PortraitSpec
from trimtab.api.horizontal.profile import ProfileBehavior
from trimtab.api.meta import Condition

UNSUPPORTED = "UnsupportedFields"  # the condition, and its reason


def unsupported(notes: Iterable[str]) -> list[Condition]:
    message = "; ".join(notes)
    return [condition(UNSUPPORTED, True, UNSUPPORTED, message)] if message else []


def in_autoscaler(spec: AutoscalerSpec) -> Iterator[str]:
    """Its portraits speak for their own settings."""
    providers = spec.portrait_providers
    if not providers:
        yield "spec.portraitProviders is empty, so only the bounds can change the count"
    elif spec.min_replicas == spec.max_replicas and any(each.type != "Static" for each in providers):
        yield "spec.minReplicas equals spec.maxReplicas, so no provider can change the count"
    elif spec.min_replicas == 0 and all(map(_is_reactive, providers)):
        yield "spec.minReplicas: 0 is never reached, since a Reactive count is at least 1"
    for index, provider in enumerate(providers):
        yield from _in_provider(provider, spec, f"spec.portraitProviders[{index}]")
    yield from _in_behavior(spec)
    yield from _in_checkers(spec)


def in_portrait(spec: PortraitSpec) -> Iterator[str]:
    algorithm = spec.algorithm
    for name, block, is_read in (
        ("kubeHPA", algorithm.kube_hpa, algorithm.type == KUBE_HPA),
        ("burst", algorithm.burst, algorithm.type == KUBE_HPA and spec.portrait_type == BURST),
        ("forecast", algorithm.forecast, algorithm.type == FORECAST),
        ("externalJob", algorithm.external_job, algorithm.type == EXTERNAL_JOB),
        ("config", algorithm.config, algorithm.type == EXTERNAL_JOB),  # a job can read its portrait
    ):
        if block is not None and not is_read:
            yield f"spec.algorithm.{name} is ignored by {algorithm.type} in a {spec.portrait_type} portrait"
    if spec.metrics and algorithm.type not in (KUBE_HPA, FORECAST, EXTERNAL_JOB):
        yield f"spec.metrics is ignored: {algorithm.type} reads none"
    for index, metric in enumerate(spec.metrics):
        yield from _in_metric(metric, f"spec.metrics[{index}]")
        if metric.operator:
            yield f"spec.metrics[{index}].operator is ignored: only a stability checker has one"


def in_profile_behavior(behavior: ProfileBehavior, place: str) -> Iterator[str]:
    for name, part in (("podSorter", behavior.pod_sorter), ("podTrafficController", behavior.pod_traffic_controller)):
        yield from _other_blocks(f"{place}.{name}", part.type, external=part.external)


def never_wins(provider: Provider, spec: AutoscalerSpec) -> str:
    """Why the provider can never decide the count; empty if it can."""
    for index, other in enumerate(spec.portrait_providers):
        if other is provider or other.type != "Static" or other.static is None:
            continue
        rival = f"the Static spec.portraitProviders[{index}]"
        if other.priority > provider.priority:
            return f"{rival} has a higher priority"
        if other.priority == provider.priority and other.static.replicas >= _most_of(provider, spec):
            return f"{rival} has the same priority and at least as many replicas"
    return ""


def _in_provider(provider: Provider, spec: AutoscalerSpec, place: str) -> Iterator[str]:
    yield from _other_blocks(place, provider.type, static=provider.static, cron=provider.cron, dynamic=provider.dynamic)
    is_burst = provider.type == "Dynamic" and provider.dynamic and provider.dynamic.portrait_type == BURST
    above = (each for each in spec.portrait_providers if each.priority > provider.priority)
    if cause := never_wins(provider, spec):
        yield f"{place} can never decide: {cause}"
    elif (provider.type == "Cron" or is_burst) and any(map(_is_reactive, above)):
        yield f"{place} decides only while the Reactive provider fails: give the two the same priority"
    for index, window in enumerate(provider.cron.crons if provider.type == "Cron" and provider.cron else ()):
        if always_coincides(window.start, window.end):
            yield f"{place}.cron.crons[{index}] never opens: its end fires whenever its start does"
        elif not spec.min_replicas <= window.replicas <= spec.max_replicas:
            yield f"{place}.cron.crons[{index}].replicas is never reached: it is outside the bounds"


def _in_behavior(spec: AutoscalerSpec) -> Iterator[str]:
    up, down = spec.behavior.scale_up, spec.behavior.scale_down
    if up.disabled and down.disabled:
        yield "spec.behavior disables both directions, so the count can never change"
    for name, scaling in (("scaleUp", up), ("scaleDown", down)):
        if scaling.disabled and scaling.gray_strategy:
            yield f"spec.behavior.{name}.grayStrategy is ignored: that direction is disabled"


def _in_checkers(spec: AutoscalerSpec) -> Iterator[str]:
    is_staged = spec.behavior.scale_up.gray_strategy or spec.behavior.scale_down.gray_strategy
    for index, checker in enumerate(spec.stability_checkers):
        place = f"spec.stabilityCheckers[{index}]"
        if checker.type == "External":
            yield f"{place} is ignored: there are no External checkers"
            continue
        yield from _other_blocks(place, checker.type, external=checker.external)
        if checker.stabilization_action == "Rollback" and not is_staged:
            yield f"{place} can only pause: with no grayStrategy, there is never a change to roll back"
        for number, metric in enumerate(checker.metrics.metrics if checker.metrics else ()):
            yield from _in_metric(metric, f"{place}.metrics.metrics[{number}]")


def _in_metric(metric: MetricSpec, place: str) -> Iterator[str]:
    return _other_blocks(
        place,
        metric.type,
        resource=metric.resource,
        containerResource=metric.container_resource,
        pods=metric.pods,
        object=metric.object,
        external=metric.external,
    )


def _other_blocks(place: str, type_: str, **blocks: object) -> Iterator[str]:
    """A type reads only the block that is named after it."""
    for name, block in blocks.items():
        if block is not None and name.lower() != type_.lower():
            yield f"{place}.{name} is ignored: the type is {type_}"


def _is_reactive(provider: Provider) -> bool:
    spec = provider.dynamic if provider.type == "Dynamic" else None
    return spec is not None and spec.portrait_type == REACTIVE and spec.algorithm.type == KUBE_HPA


def _most_of(provider: Provider, spec: AutoscalerSpec) -> int:
    counts: Sequence[int] = [spec.max_replicas]
    if provider.type == "Static" and provider.static:
        counts = [provider.static.replicas]
    elif provider.type == "Cron" and provider.cron:
        counts = [window.replicas for window in provider.cron.crons]
    return min(max(counts, default=0), spec.max_replicas)
