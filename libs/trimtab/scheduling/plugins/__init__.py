"""The plugins of kube-scheduler 1.34's default profile, in its order."""

from typing import NamedTuple

from trimtab.scheduling.plugin import Plugin
from trimtab.scheduling.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from trimtab.scheduling.plugins.dynamic_resources import DynamicResources
from trimtab.scheduling.plugins.framework import (
    DefaultBinder,
    DefaultPreemption,
    NodeName,
    PrioritySort,
    SchedulingGates,
)
from trimtab.scheduling.plugins.image_locality import ImageLocality
from trimtab.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from trimtab.scheduling.plugins.node_affinity import NodeAffinity
from trimtab.scheduling.plugins.node_ports import NodePorts
from trimtab.scheduling.plugins.node_resources_fit import NodeResourcesFit
from trimtab.scheduling.plugins.node_unschedulable import NodeUnschedulable
from trimtab.scheduling.plugins.node_volume_limits import NodeVolumeLimits
from trimtab.scheduling.plugins.pod_topology_spread import PodTopologySpread
from trimtab.scheduling.plugins.taint_toleration import TaintToleration
from trimtab.scheduling.plugins.volume_binding import VolumeBinding
from trimtab.scheduling.plugins.volume_restrictions import VolumeRestrictions
from trimtab.scheduling.plugins.volume_zone import VolumeZone

__all__: list[str] = []


class Registration(NamedTuple):
    plugin: type[Plugin]
    points: tuple[str, ...]  # where a configuration may enable it
    weight: int = 1


_FILTER, _SCORE = ("preFilter", "filter"), ("preScore", "score")

DEFAULTS = (
    Registration(SchedulingGates, ("preEnqueue",)),
    Registration(PrioritySort, ("queueSort",)),
    Registration(NodeUnschedulable, ("filter",)),
    Registration(NodeName, ("filter",)),
    Registration(TaintToleration, ("filter", *_SCORE), weight=3),
    Registration(NodeAffinity, _FILTER + _SCORE, weight=2),
    Registration(NodePorts, _FILTER),
    Registration(NodeResourcesFit, _FILTER + _SCORE),
    Registration(VolumeRestrictions, _FILTER),
    Registration(NodeVolumeLimits, _FILTER),
    Registration(VolumeBinding, (*_FILTER, *_SCORE, "reserve", "preBind")),
    Registration(VolumeZone, _FILTER),
    Registration(PodTopologySpread, _FILTER + _SCORE, weight=2),
    Registration(InterPodAffinity, _FILTER + _SCORE, weight=2),
    Registration(DynamicResources, ("preEnqueue", *_FILTER, "postFilter", "reserve", "preBind")),
    Registration(DefaultPreemption, ("preEnqueue", "postFilter")),
    Registration(NodeResourcesBalancedAllocation, _SCORE),
    Registration(ImageLocality, ("score",)),
    Registration(DefaultBinder, ("bind",)),
)
