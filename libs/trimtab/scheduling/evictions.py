"""What the eviction API answers to one pod after another, before any successor is ready."""

from collections import Counter
from typing import NamedTuple

from trimtab.api.meta import Key
from trimtab.api.policy import BudgetStatus, PodDisruptionBudget
from trimtab.messages.answers import Eviction
from trimtab.scheduling.catalogue import Catalogue
from trimtab.scheduling.inputs.budgets import is_ready
from trimtab.scheduling.shape import ShapedPod

_MAX_UNCONFIRMED = 2000  # evictions that a budget may list before the API server refuses more


class Answer(NamedTuple):
    eviction: Eviction = "allowed"
    notes: tuple[str, ...] = ()


class Evictions:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._spent: Counter[Key] = Counter()

    def ask(self, pod: ShapedPod) -> Answer:
        budgets = self._catalogue.budgets_of(pod.shape)
        if not budgets or pod.pod.status.phase == "Pending" or pod.shape.terminating:
            return Answer()
        if len(budgets) > 1:
            names = ", ".join(str(each.key) for each in budgets)
            return Answer("never", (f"the drain never ends: more than one PodDisruptionBudget covers it ({names})",))
        (budget,) = budgets
        status = budget.status or BudgetStatus()
        lenient = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        if not is_ready(pod.pod) and (lenient or status.current_healthy >= status.desired_healthy > 0):
            return Answer()
        return self._spend(budget, status)

    def _spend(self, budget: PodDisruptionBudget, status: BudgetStatus) -> Answer:
        waits, spent = f"waits for PodDisruptionBudget {budget.key}", self._spent[budget.key]
        if status.observed_generation < budget.metadata.generation:
            return Answer("waits", (f"{waits}, whose status is older than its spec",))
        if len(status.disrupted_pods) + spent > _MAX_UNCONFIRMED:
            return Answer("waits", (f"{waits}, which lists too many unconfirmed evictions",))
        if spent < status.disruptions_allowed:
            self._spent[budget.key] += 1
            return Answer()
        note = f"{waits}, which allows {status.disruptions_allowed} now"
        if status.disruptions_allowed <= 0 < status.expected_pods <= status.desired_healthy:
            return Answer("never", (note, "the drain never ends: its budget allows none even with every pod ready"))
        return Answer("waits", (note,))
