"""Writes recommended sizes into a workload's template, as a JSON patch. No I/O.

A strategic merge would replace the whole list of containers in a kind that kustomize has no schema for.
"""

from collections.abc import Mapping, Sequence

import msgspec

from trimtab.api.quantity import spell, units
from trimtab.api.schema import Json
from trimtab.api.size import RESOURCES, Requirements, Size, amount_of
from trimtab.api.sla import PodScale, ServiceLevelAgreement
from trimtab.errors import InputError
from trimtab.sizing.floors import default_floor

_TEMPLATES = ("template", "gameServerTemplate")
_LISTS = ("containers", "initContainers")
_START_UP_CPU = 1000  # millicores; a start is mostly one thread's work, so it slows in proportion under one core


def patch_for(
    workload: Json, scales: Sequence[PodScale], slas: Mapping[str, ServiceLevelAgreement]
) -> tuple[list[Json], list[str]]:
    """Each container gets the largest size among its pods, and no less than it needs to start. Raises InputError.

    Returns the patch, and a note for each container that gets more than its pods want now.
    """
    steps: list[Json] = []
    notes = []
    for name in sorted({scale.spec.container for scale in scales}):
        own = [scale for scale in scales if scale.spec.container == name]
        path, container, pod_spec = _find(workload, name)
        guaranteed = all(_size(each).guaranteed for group in _LISTS for each in pod_spec.get(group, ()))
        requests: dict[str, int] = {each: max(amount_of(s.status.capped, each) for s in own) for each in RESOURCES}
        start_up = max(_warm_up_cpu(slas.get(scale.spec.service_level_agreement)) for scale in own)
        least, why = _least_cpu(_size(container).cpu.request, start_up, guaranteed=guaranteed)
        if 0 < requests["cpu"] < least:
            notes.append(f"{name} gets {least}m of CPU, not the {requests['cpu']}m that it wants now: {why}")
            requests["cpu"] = least
        resources = _resized(container.get("resources") or {}, requests, guaranteed=guaranteed)
        # The test makes the build fail if the containers in Git come in another order.
        steps += [
            {"op": "test", "path": f"{path}/name", "value": name},
            {"op": "add", "path": f"{path}/resources", "value": resources},
        ]
    return steps, notes


def _least_cpu(template: int, start_up: int, *, guaranteed: bool) -> tuple[int, str]:
    """The least request, and why. A running pod says nothing of what its start took."""
    floor = default_floor(template)
    if start_up > floor:
        return start_up, "that is its SLA's warmUp.cpu"
    if guaranteed and not start_up and min(template, _START_UP_CPU) > floor:
        return min(template, _START_UP_CPU), "a Guaranteed pod starts on no more; warmUp.cpu can say that less will do"
    return floor, "that is the floor for its template"


def _warm_up_cpu(sla: ServiceLevelAgreement | None) -> int:
    try:
        return units("cpu", sla.spec.warm_up.cpu or 0) if sla else 0
    except ValueError as error:
        raise InputError("spec.warmUp.cpu", str(error)) from error


def _find(workload: Json, name: str) -> tuple[str, Json, Json]:
    """The container's path, the container, and the spec of its pod."""
    for template in _TEMPLATES:
        pod_spec = workload["spec"].get(template, {}).get("spec", {})
        for group in _LISTS:
            for index, container in enumerate(pod_spec.get(group, ())):
                if container.get("name") == name:
                    return f"/spec/{template}/spec/{group}/{index}", container, pod_spec
    raise InputError("spec.template", f"it has no container {name}")


def _resized(written: Json, requests: dict[str, int], *, guaranteed: bool) -> Json:
    """The QoS class stays. A limit that equalled its request still does, but a Burstable CPU limit never falls."""
    old = _requirements(written)
    new = {"requests": dict(old.requests), "limits": dict(old.limits)}
    for resource, request in requests.items():
        amount = old.amount(resource)
        if request:
            new["requests"][resource] = spell(resource, request)
        if request and amount.limit:
            scaled = -(-request * amount.limit // (amount.request or amount.limit))
            may_fall = amount.request in (0, amount.limit) and (guaranteed or resource == "memory")
            new["limits"][resource] = spell(resource, scaled if may_fall or request >= amount.limit else amount.limit)
    return written | {side: values for side, values in new.items() if values}


def _size(container: Json) -> Size:
    """A limit stands in for a missing request."""
    given = _requirements(container.get("resources") or {})
    return Requirements(given.limits | given.requests, given.limits).size


def _requirements(written: Json) -> Requirements:
    return msgspec.convert({side: _as_text(written.get(side, {})) for side in ("requests", "limits")}, Requirements)


def _as_text(values: Json) -> dict[str, str]:
    """A custom resource may hold `cpu: 0.5` as a number."""
    return {name: str(value) for name, value in values.items()}
