"""Kapacity's kinds, and what the watcher publishes for their sake."""

from typing import Any

from trimtab.api.crd import Definition, column
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.portrait import HorizontalPortrait
from trimtab.api.horizontal.profile import DELETION_COST, ReplicaProfile
from trimtab.api.kinds import Kind

_KAPACITY = "autoscaling.kapacitystack.io/v1alpha1"

IHPA = Kind("IntelligentHorizontalPodAutoscaler", _KAPACITY, "intelligenthorizontalpodautoscalers", Autoscaler)
PORTRAIT = Kind("HorizontalPortrait", _KAPACITY, "horizontalportraits", HorizontalPortrait)
REPLICA_PROFILE = Kind("ReplicaProfile", _KAPACITY, "replicaprofiles", ReplicaProfile)

WATCHED: tuple[Kind[Any], ...] = (IHPA, PORTRAIT, REPLICA_PROFILE)
ANNOTATIONS = (DELETION_COST,)

_TARGET = column("Target", ".spec.scaleTargetRef.name")
_READINESS = (
    column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    column("State", '.status.conditions[?(@.type=="Ready")].reason'),
    column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
)
_ADDED_TO_A_PORTRAIT = ("algorithm.forecast", "algorithm.burst", "algorithm.kubeHPA.scaleDownStabilization")

DEFINITIONS = (
    Definition(
        IHPA,
        short_names=("ihpa",),
        additions=tuple(f"portraitProviders.dynamic.{field}" for field in _ADDED_TO_A_PORTRAIT),
        status_subresource=True,
        columns=(
            _TARGET,
            column("Min", ".spec.minReplicas", "integer"),
            column("Max", ".spec.maxReplicas", "integer"),
            column("Replicas", ".status.currentPortraitValue.replicas", "integer"),
            column("Provider", ".status.currentPortraitValue.provider"),
            column("Gray", ".status.gray.grayPercent", "integer"),
            *_READINESS,
        ),
    ),
    Definition(
        PORTRAIT,
        short_names=("hp",),
        additions=_ADDED_TO_A_PORTRAIT,
        status_subresource=True,
        columns=(
            _TARGET,
            column("Type", ".spec.portraitType"),
            column("Algorithm", ".spec.algorithm.type"),
            column("Replicas", ".status.portraitData.static.replicas", "integer"),
            *_READINESS,
        ),
    ),
    Definition(
        REPLICA_PROFILE,
        short_names=("rp",),
        status_subresource=True,
        columns=(
            _TARGET,
            column("Wanted", ".spec.onlineReplicas", "integer"),
            column("Online", ".status.onlineReplicas", "integer"),
            column("Cutoff", ".status.cutoffReplicas", "integer"),
            column("Standby", ".status.standbyReplicas", "integer"),
            *_READINESS,
        ),
    ),
)
