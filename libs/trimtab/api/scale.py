"""The `scale` subresource, which is the same for every kind that has one."""

from trimtab.api.meta import Model, Object


class ScaleSpec(Model, frozen=True):
    replicas: int = 0


class ScaleStatus(Model, frozen=True):
    replicas: int = 0
    selector: str = ""


class Scale(Object, frozen=True):
    spec: ScaleSpec = ScaleSpec()
    status: ScaleStatus = ScaleStatus()
