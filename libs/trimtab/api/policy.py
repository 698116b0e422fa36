"""Priority classes, runtime classes and disruption budgets."""

from msgspec import field

from trimtab.api.meta import Model, Object
from trimtab.api.placement import Toleration
from trimtab.api.selector import LabelSelector
from trimtab.api.size import ResourceList


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(Model, frozen=True):
    pod_fixed: ResourceList = {}


class RuntimeScheduling(Model, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class BudgetSpec(Model, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Model, frozen=True):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    observed_generation: int = 0


class PodDisruptionBudget(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus | None = None
