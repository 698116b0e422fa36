"""Stands in for the disruption controller where a budget has no status."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.policy import BudgetStatus, PodDisruptionBudget
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.shape import ShapedPod


def is_ready(pod: Pod) -> bool:
    """A pod that nothing has reported on is a plan, and is taken for ready."""
    if condition := pod.condition("Ready"):
        return condition.status == "True"
    return pod.status.phase != "Running" and all(each.status == "True" for each in pod.status.conditions)


def with_statuses(catalogue: Catalogue, pods: Iterable[ShapedPod]) -> list[PodDisruptionBudget]:
    expected: Counter[Key] = Counter()
    healthy: Counter[Key] = Counter()
    alike = Counter((pod.shape, is_ready(pod.pod)) for pod in pods if not pod.shape.terminating)
    for (shape, ready), count in alike.items():
        for budget in catalogue.budgets_of(shape):
            expected[budget.key] += count
            healthy[budget.key] += count * ready
    return [
        budget if budget.status else replace(budget, status=_status(budget, expected[budget.key], healthy[budget.key]))
        for budget in catalogue.budgets
    ]


def _status(budget: PodDisruptionBudget, expected: int, healthy: int) -> BudgetStatus:
    def scaled(value: int | str) -> int:
        return value if isinstance(value, int) else math.ceil(int(value.removesuffix("%")) * expected / 100)

    spec = budget.spec
    desired = (
        scaled(spec.min_available or 0) if spec.max_unavailable is None else expected - scaled(spec.max_unavailable)
    )
    desired = max(desired, 0)
    return BudgetStatus(
        disruptions_allowed=max(healthy - desired, 0),
        current_healthy=healthy,
        desired_healthy=desired,
        expected_pods=expected,
        observed_generation=budget.metadata.generation,
    )
