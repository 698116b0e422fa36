"""Checks what concerns an IHPA as a whole. A flaw inside one provider costs only that provider."""

import re
from typing import NamedTuple

from trimtab.api.horizontal.autoscaler import AutoscalerSpec, StabilityChecker
from trimtab.errors import InputError
from trimtab_horizontal.targets import Target, inputs_of, target_of


class Rule(NamedTuple):
    checker: StabilityChecker
    target: Target


def validate(spec: AutoscalerSpec) -> None:
    """Raises InputError."""
    if spec.min_replicas > spec.max_replicas:
        raise InputError("spec.minReplicas", f"{spec.min_replicas} is above spec.maxReplicas ({spec.max_replicas})")
    up, down = spec.behavior.scale_up.gray_strategy, spec.behavior.scale_down.gray_strategy
    if up and up.gray_state != "Online":
        raise InputError("spec.behavior.scaleUp.grayStrategy.grayState", "it must be Online")
    if down and down.gray_state == "Online":
        raise InputError("spec.behavior.scaleDown.grayStrategy.grayState", "it must be Cutoff, Standby or Deleted")
    _validate_providers(spec)
    rules_of(spec)


def rules_of(spec: AutoscalerSpec) -> list[Rule]:
    rules = []
    for index, checker in enumerate(spec.stability_checkers):
        if checker.type == "Metrics":
            place = f"spec.stabilityCheckers[{index}].metrics.metrics"
            if not (checker.metrics and checker.metrics.metrics):
                raise InputError(place, "type Metrics needs at least one rule")
            for metric in inputs_of(checker.metrics.metrics, place):
                if metric.spec.operator is None:
                    raise InputError(f"{metric.place}.operator", "a rule needs one", "use >, >=, <, <= or ==")
                rules.append(Rule(checker, target_of(metric, positive=False)))
    return rules


def _validate_providers(spec: AutoscalerSpec) -> None:
    types = set()
    for index, provider in enumerate(spec.portrait_providers):
        place = f"spec.portraitProviders[{index}].{provider.type.lower()}"
        if getattr(provider, provider.type.lower()) is None:
            raise InputError(place, f"type {provider.type} needs it")
        if provider.type == "Dynamic" and provider.dynamic:
            name = provider.dynamic.portrait_type.lower()
            if not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name):
                remedy = "use letters, digits and hyphens, since it becomes part of a name"
                raise InputError(f"{place}.portraitType", f"{name[:60]!r} will not do", remedy)
            if name in types:
                raise InputError(f"{place}.portraitType", f"{provider.dynamic.portrait_type} is used twice")
            types.add(name)
