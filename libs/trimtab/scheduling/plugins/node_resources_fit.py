"""Keeps requests within what a node offers, and scores nodes by how full they would be."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from trimtab.api.quantity import spell
from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Arguments, Plugin, Reach, Rejection
from trimtab.scheduling.requests import is_extended, is_scalar
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import PodCount, Requested, Scored


class WeightedResource(Arguments, frozen=True):
    name: str
    weight: Annotated[int, Meta(ge=0, le=100)] = 1

    def counts_for(self, pod: Shape) -> bool:
        return self.name in pod.requests if is_scalar(self.name) else self.name in _ON_EVERY_NODE


_ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage")
CPU_AND_MEMORY = (WeightedResource("cpu"), WeightedResource("memory"))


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

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection]:
        rejections = [Rejection(nodes.total(PodCount()) >= nodes.allocatable("pods"), "Too many pods")]
        for resource, request in pod.requests.items():
            if not self.args.ignores(resource):
                spare = nodes.allocatable(resource) - request
                short = nodes.total(Requested(resource)) > spare
                rejections.append(Rejection(short, f"Insufficient {resource}", unresolvable=spare < 0))
        return rejections

    def score(self, pod: Shape, nodes: Nodes) -> Ints | int:
        strategy = self.args.scoring_strategy
        total: Ints | int = 0
        weights: Ints | int = 0
        for resource in strategy.resources or CPU_AND_MEMORY:
            if not resource.counts_for(pod):
                continue
            name = resource.name
            weight: Ints | int = resource.weight or 1
            column, everywhere = nodes.inventory.allocatable(name)
            offered = nodes.pick(column)
            if not everywhere:
                weight, offered = weight * (offered > 0), np.maximum(offered, 1)
            if name in pod.scored_incoming:
                used = np.minimum(nodes.total(Scored(name)) + pod.scored_incoming[name], offered)
            else:
                used = np.minimum(nodes.total(Requested(name)) + pod.requests.get(name, 0), offered)
            scores = (offered - used if strategy.type == "LeastAllocated" else used) * MAX_SCORE // offered
            if strategy.type == "RequestedToCapacityRatio":
                scores = self._curve[scores]
                weight = weight * (scores > 0)
            total, weights = total + scores * weight, weights + weight
        divisor = max(weights, 1) if isinstance(weights, int) else np.maximum(weights, 1)
        if strategy.type == "RequestedToCapacityRatio":
            return (2 * total + divisor) // (2 * divisor)  # to the nearest, halves upward
        return total // divisor

    def detail(self, pod: Shape, nodes: Nodes, reason: str) -> str:
        if (resource := reason.removeprefix("Insufficient ")) not in pod.requests:
            return ""
        free = nodes.allocatable(resource) - nodes.total(Requested(resource))
        best = nodes.inventory.names[nodes.rows[free.argmax()]]
        most = spell(resource, max(int(free.max()), 0))
        return f"needs {spell(resource, pod.requests[resource])}; the most free is {most}, on {best}"

    @cached_property
    def _curve(self) -> Ints:
        curve = self.args.scoring_strategy.requested_to_capacity_ratio
        assert curve is not None
        return np.array([curve.at(utilization) for utilization in range(101)])
