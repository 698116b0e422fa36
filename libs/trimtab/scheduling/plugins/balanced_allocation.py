"""Prefers nodes whose resources would be equally full.

Rounding errors are part of the answer, so the float operations keep the order that kube-scheduler gives them.
"""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Arguments, Plugin, Reach
from trimtab.scheduling.plugins.node_resources_fit import WeightedResource, weights_of
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import Requested

_HALF, _ONE, _HUNDRED = np.array(0.5), np.array(1.0), np.array(float(MAX_SCORE))


class BalancedAllocationArgs(Arguments, frozen=True):
    resources: tuple[WeightedResource, ...] = ()

    def __post_init__(self) -> None:
        if len({resource.name for resource in self.resources}) < len(self.resources):
            raise ValueError("resources names one resource twice")
        if any(resource.weight > 1 for resource in self.resources):
            raise ValueError("the weight of each of resources must be 1")


class NodeResourcesBalancedAllocation(Plugin):
    reach = Reach.PODS
    Args = BalancedAllocationArgs
    args: BalancedAllocationArgs

    def __init__(self, args: BalancedAllocationArgs) -> None:
        super().__init__(args)
        self._resources = weights_of(args.resources)

    def reads(self, pod: Shape) -> Hashable:
        return tuple(pod.requests.items())

    def score(self, pod: Shape, nodes: Nodes) -> Ints | None:
        names = [name for name, _, always in self._resources if always or name in pod.requests]
        if pod.requests.keys().isdisjoint(names):
            return None
        fractions, plain = [], len(names) == 2
        for name in names:
            column, everywhere = nodes.inventory.allocatable(name)
            offered = nodes.pick(column if everywhere else np.where(column > 0, column, np.nan))
            used = np.minimum(nodes.total(Requested(name)) + pod.requests.get(name, 0), offered)
            fractions.append(used.astype(np.float64) / offered.astype(np.float64))  # twice as fast as a mixed division
            plain &= everywhere
        deviation = np.abs((fractions[0] - fractions[1]) * _HALF) if plain else _deviation(np.array(fractions))
        return np.asarray((_ONE - deviation) * _HUNDRED, np.int64)


def _deviation(fractions: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row for each resource, with NaN where a node has none of it."""
    count = np.maximum(np.count_nonzero(~np.isnan(fractions), axis=0), 1)
    mean = sum(np.nan_to_num(fractions)) / count
    spread = np.sqrt(sum(np.nan_to_num((fractions - mean) * (fractions - mean))) / count)
    half_gap: NDArray[np.float64] = (np.fmax.reduce(fractions) - np.fmin.reduce(fractions)) / 2
    return np.asarray(np.where(count == 2, half_gap, spread), np.float64)
