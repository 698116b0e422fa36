"""A list of metrics, checked and with each target as a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from trimtab.api import quantity
from trimtab.api.horizontal.metric import (
    ContainerResourceSource,
    MetricSpec,
    MetricTarget,
    PodsSource,
    ResourceSource,
    Source,
)
from trimtab.api.pod import Pod
from trimtab.capacity.accounting import lifelong
from trimtab.errors import InputError

TargetKind = Literal["averageUtilization", "averageValue", "value"]


class MetricError(Exception):
    """A metric says nothing that can be acted on."""


@dataclass(frozen=True)
class Input:
    place: str  # such as spec.metrics[0]
    spec: MetricSpec
    source: Source

    def __str__(self) -> str:
        source = self.source
        name = source.name if isinstance(source, ResourceSource | ContainerResourceSource) else source.metric.name
        return f"{self.place} ({self.spec.name or name})"

    @property
    def is_per_pod(self) -> bool:
        return isinstance(self.source, ResourceSource | ContainerResourceSource | PodsSource)

    def request_of(self, pod: Pod) -> int:
        """In thousandths. Raises MetricError if a container that counts has none."""
        source = self.source
        assert isinstance(source, ResourceSource | ContainerResourceSource)
        wanted = source.container if isinstance(source, ContainerResourceSource) else None
        if wanted is None and pod.spec.resources and source.name in pod.spec.resources.requests:
            return thousandths(quantity.parse(pod.spec.resources.requests[source.name]))
        if not (containers := [each for each in lifelong(pod) if wanted in (None, each.name)]):
            raise MetricError(f"a pod has no container named {wanted}")
        if bare := [each.name for each in containers if source.name not in each.resources.requests]:
            raise MetricError(f"the container {bare[0]} has no {source.name} request")
        return sum(thousandths(quantity.parse(each.resources.requests[source.name])) for each in containers)

    def limit_of(self, pod: Pod) -> int:
        """In thousandths; 0 if nothing bounds the metric."""
        source = self.source
        if not isinstance(source, ResourceSource | ContainerResourceSource):
            return 0
        wanted = source.container if isinstance(source, ContainerResourceSource) else None
        limits = [each.resources.limits.get(source.name, 0) for each in lifelong(pod) if wanted in (None, each.name)]
        amounts = [thousandths(quantity.parse(limit)) for limit in limits]
        return sum(amounts) if all(amounts) else 0


@dataclass(frozen=True)
class Target:
    metric: Input
    kind: TargetKind
    amount: Fraction


def thousandths(value: float | Fraction) -> int:
    """Rounded up as Kubernetes does, but not for the error of a float."""
    return -(-round(Fraction(value) * 10**9) // 10**6)


def inputs_of(metrics: Sequence[MetricSpec], place: str) -> list[Input]:
    """Raises InputError."""
    inputs, names = [], set()
    for index, metric in enumerate(metrics):
        at, source = f"{place}[{index}]", metric.source
        if source is None:
            raise InputError(f"{at}.{metric.block}", f"type {metric.type} needs it")
        if metric.name in names:
            raise InputError(f"{at}.name", f"{metric.name[:60]!r} is used twice")
        names |= {metric.name} - {""}
        if isinstance(source, ResourceSource | ContainerResourceSource):
            if source.name not in ("cpu", "memory"):
                raise InputError(f"{at}.{metric.block}.name", f"{source.name[:60]!r} is neither cpu nor memory")
        elif source.metric.selector:
            source.metric.selector.validate(f"{at}.{metric.block}.metric.selector")
        inputs.append(Input(at, metric, source))
    return inputs


def target_of(metric: Input, *, positive: bool = True) -> Target:
    """Raises InputError."""
    place, allowed = f"{metric.place}.{metric.spec.block}.target", _kinds_for(metric)
    written = _amounts(metric.source.target)
    if (kind := next((kind for kind in allowed if written[kind] is not None), None)) is None:
        raise InputError(place, "it has no amount", f"set {' or '.join(allowed)}")
    try:
        amount = quantity.parse(written[kind])
    except ValueError as error:
        raise InputError(f"{place}.{kind}", str(error)) from error
    if positive and thousandths(amount) <= 0:
        raise InputError(f"{place}.{kind}", "it must be above 0")
    return Target(metric, kind, amount)


def _kinds_for(metric: Input) -> tuple[TargetKind, ...]:
    """The first that is set wins."""
    if isinstance(metric.source, PodsSource):
        return ("averageValue",)
    if metric.is_per_pod:
        return "averageValue", "averageUtilization"
    return ("value", "averageValue") if metric.source.target.type == "Value" else ("averageValue", "value")


def _amounts(target: MetricTarget) -> dict[TargetKind, quantity.Quantity | None]:
    return {
        "averageUtilization": target.average_utilization,
        "averageValue": target.average_value,
        "value": target.value,
    }
