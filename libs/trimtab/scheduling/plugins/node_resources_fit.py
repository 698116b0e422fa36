"""Keeps requests within what a node offers, and scores nodes by how full they would be."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from trimtab.api.quantity import spell
from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Arguments, Plugin, Reach, Rejection
from trimtab.scheduling.requests import STANDARD, is_extended, is_scalar
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import PodCount, Requested, Scored

# numpy converts a Python number anew in each operation, which costs as much as the operation.
_ZERO, _HUNDRED = np.array(0), np.array(MAX_SCORE)


class WeightedResource(Arguments, frozen=True):
    name: str
    weight: Annotated[int, Meta(ge=0, le=100)] = 1


def weights_of(resources: tuple[WeightedResource, ...]) -> list[tuple[str, int, bool]]:
    """Each resource that can be scored, its weight, and whether it counts for a pod that does not request it."""
    return [
        (each.name, each.weight or 1, each.name in STANDARD)
        for each in resources or (WeightedResource("cpu"), WeightedResource("memory"))
        if each.name in STANDARD or is_scalar(each.name)
    ]


class Point(Arguments, frozen=True):
    utilization: Annotated[int, Meta(ge=0, le=100)] = 0
    score: Annotated[int, Meta(ge=0, le=10)] = 0


class Curve(Arguments, frozen=True):
    shape: Annotated[tuple[Point, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if any(left.utilization >= right.utilization for left, right in pairwise(self.shape)):
            raise ValueError("the points of shape must rise in utilization")

    def at(self, utilization: int) -> int:
        if utilization <= self.shape[0].utilization:
            return 10 * self.shape[0].score
        for left, right in pairwise(self.shape):
            if utilization <= right.utilization:
                rise = 10 * (right.score - left.score) * (utilization - left.utilization)
                return 10 * left.score + int(rise / (right.utilization - left.utilization))  # toward zero, as in Go
        return 10 * self.shape[-1].score


class Strategy(Arguments, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = ()
    requested_to_capacity_ratio: Curve | None = None

    def __post_init__(self) -> None:
        if self.type == "RequestedToCapacityRatio" and self.requested_to_capacity_ratio is None:
            raise ValueError("this type needs requestedToCapacityRatio.shape")


class NodeResourcesFitArgs(Arguments, frozen=True):
    scoring_strategy: Strategy = Strategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[Annotated[str, Meta(pattern="^[^/]+$")], ...] = ()

    def ignores(self, resource: str) -> bool:
        listed = resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_resource_groups
        return listed and is_extended(resource)


class NodeResourcesFit(Plugin):
    reach = Reach.PODS
    every_reason = True
    Args = NodeResourcesFitArgs
    args: NodeResourcesFitArgs

    def __init__(self, args: NodeResourcesFitArgs) -> None:
        super().__init__(args)
        strategy = args.scoring_strategy
        self._resources = weights_of(strategy.resources)
        self._prefers_empty = strategy.type == "LeastAllocated"
        self._ignoring = bool(args.ignored_resources or args.ignored_resource_groups)
        curve = strategy.requested_to_capacity_ratio if strategy.type == "RequestedToCapacityRatio" else None
        self._curve = np.array([curve.at(utilization) for utilization in range(101)]) if curve else None

    def reads(self, pod: Shape) -> Hashable:
        return *pod.requests.items(), *pod.scored_incoming.values()

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection]:
        rejections = [Rejection(nodes.total(PodCount()) >= nodes.allocatable("pods"), "Too many pods")]
        for resource, request in pod.requests.items():
            if not (self._ignoring and self.args.ignores(resource)):
                spare = nodes.allocatable(resource) - request
                short = nodes.total(Requested(resource)) > spare
                rejections.append(Rejection(short, f"Insufficient {resource}", spare < _ZERO))
        return rejections

    def score(self, pod: Shape, nodes: Nodes) -> Ints | int:
        total: Ints | None = None
        weights: Ints | int = 0
        weight: Ints | int
        for name, weight, always in self._resources:
            if name in pod.scored_incoming:
                used = nodes.total(Scored(name)) + pod.scored_incoming[name]
            elif always or name in pod.requests:
                used = nodes.total(Requested(name)) + pod.requests.get(name, 0)
            else:
                continue
            column, everywhere = nodes.inventory.allocatable(name)
            offered = nodes.pick(column)
            if not everywhere:
                weight, offered = weight * (offered > 0), np.maximum(offered, 1)
            used = np.minimum(used, offered)
            scores = (offered - used if self._prefers_empty else used) * _HUNDRED // offered
            if self._curve is not None:
                scores = self._curve[scores]
                weight = weight * (scores > 0)
            if not isinstance(weight, int) or weight > 1:
                scores *= weight
            total, weights = scores if total is None else total + scores, weights + weight
        if total is None:
            return 0
        divisor = weights if isinstance(weights, int) else np.maximum(weights, 1)
        if self._curve is not None:
            return (2 * total + divisor) // (2 * divisor)  # to the nearest, halves upward
        return total // divisor

    def detail(self, pod: Shape, nodes: Nodes, reason: str) -> str:
        if (resource := reason.removeprefix("Insufficient ")) not in pod.requests:
            return ""
        free = nodes.allocatable(resource) - nodes.total(Requested(resource))
        best = nodes.inventory.names[nodes.rows[free.argmax()]]
        most = spell(resource, max(int(free.max()), 0))
        return f"needs {spell(resource, pod.requests[resource])}; the most free is {most}, on {best}"
