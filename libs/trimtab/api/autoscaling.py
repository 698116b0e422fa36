"""Other projects' autoscalers, read only to notice that they govern the same pods."""

from trimtab.api.meta import Model, Object


class TargetReference(Model, frozen=True):
    kind: str = ""
    name: str = ""
    api_version: str = ""


class MetricTarget(Model, frozen=True):
    type: str


class ResourceMetric(Model, frozen=True):
    name: str
    target: MetricTarget
    container: str = ""


class Metric(Model, frozen=True):
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class HorizontalSpec(Model, frozen=True):
    scale_target_ref: TargetReference
    metrics: tuple[Metric, ...] = ()


class HorizontalPodAutoscaler(Object, frozen=True):
    spec: HorizontalSpec

    def governs(self, container: str | None, resource: str) -> bool:
        """Whether it scales on utilisation, which a change of the request would distort. None is any container."""
        metrics = (metric.resource or metric.container_resource for metric in self.spec.metrics)
        return any(
            metric.name == resource
            and metric.target.type == "Utilization"
            and (container is None or metric.container in ("", container))
            for metric in metrics
            if metric
        )


class UpdatePolicy(Model, frozen=True):
    update_mode: str = ""


class CpuBoost(Model, frozen=True):
    factor: float | None = None


class StartupBoost(Model, frozen=True):
    cpu: CpuBoost | None = None


class ContainerPolicy(Model, frozen=True):
    container_name: str = ""
    mode: str = ""
    controlled_resources: tuple[str, ...] = ("cpu", "memory")
    startup_boost: StartupBoost | None = None


class ResourcePolicy(Model, frozen=True):
    container_policies: tuple[ContainerPolicy, ...] = ()


class VerticalSpec(Model, frozen=True):
    target_ref: TargetReference = TargetReference()
    update_policy: UpdatePolicy = UpdatePolicy()
    resource_policy: ResourcePolicy = ResourcePolicy()
    startup_boost: StartupBoost | None = None


class VerticalPodAutoscaler(Object, frozen=True):
    spec: VerticalSpec = VerticalSpec()

    def governs(self, container: str | None, resource: str) -> bool:
        policies = {policy.container_name: policy for policy in self.spec.resource_policy.container_policies}
        policy = policies.get(container or "*") or policies.get("*") or ContainerPolicy()
        if resource == "cpu" and any(map(self._boosts, [policy] if container else [policy, *policies.values()])):
            return True
        active = "Off" not in (self.spec.update_policy.update_mode, policy.mode)
        return active and resource in policy.controlled_resources

    def _boosts(self, policy: ContainerPolicy) -> bool:
        """Even when it is off, it resizes a boosted pod back. A factor of 1 is how a container opts out."""
        boost = policy.startup_boost or self.spec.startup_boost
        return boost is not None and boost.cpu is not None and boost.cpu.factor != 1
