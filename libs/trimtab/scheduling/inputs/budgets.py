"""Stands in for the disruption controller where a budget has no status. Every pod is taken for healthy."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.api.meta import Key
from trimtab.api.policy import BudgetSpec, BudgetStatus, PodDisruptionBudget
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.shape import ShapedPod


def with_statuses(catalogue: Catalogue, pods: Iterable[ShapedPod]) -> list[PodDisruptionBudget]:
    healthy: Counter[Key] = Counter()
    for shape, count in Counter(pod.shape for pod in pods if not pod.shape.terminating).items():
        healthy.update({budget.key: count for budget in catalogue.budgets_of(shape)})
    return [
        budget if budget.status else replace(budget, status=BudgetStatus(_allowed(budget.spec, healthy[budget.key])))
        for budget in catalogue.budgets
    ]


def _allowed(spec: BudgetSpec, pods: int) -> int:
    def scaled(value: int | str) -> int:
        return value if isinstance(value, int) else math.ceil(int(value.removesuffix("%")) * pods / 100)

    allowed = pods - scaled(spec.min_available or 0) if spec.max_unavailable is None else scaled(spec.max_unavailable)
    return max(0, min(allowed, pods))
