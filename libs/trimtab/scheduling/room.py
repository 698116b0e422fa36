"""Counts the replicas that fit without placing each, where the order of placement cannot change the count."""

from collections.abc import Sequence

import numpy as np

from trimtab.scheduling.diagnosis import rejected
from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes, WithCopies
from trimtab.scheduling.plugin import Plugin, Quota
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.state import State

ENDLESS = 2**31  # copies on one node
_MAX_ROUNDS = 1000


def copies_that_fit(pod: Shape, state: State, filters: Sequence[Plugin]) -> Ints | None:
    """How many more go on each node, in one of the ways that reach the count; None if the order matters."""
    everywhere, local = Nodes(state), []
    quotas: list[Quota] = []
    for plugin in filters:
        if (own := plugin.quotas(pod, everywhere)) is None:
            return None
        quotas += own
        local += [] if own else [plugin]
    room = _room(pod, state, local)
    for quota in quotas:
        room *= quota.allowed
    if any((room * quota.uncounted).any() for quota in quotas):
        return None

    coupled = []
    for quota in quotas:
        if quota.topology.one_node_each and _floor(quota, room) == _floor(quota, room * 0):
            room = _granted(quota, room)  # its floor cannot rise, so it is only a cap on each node
        else:
            coupled.append(quota)
    match sorted(coupled, key=lambda quota: not quota.topology.one_node_each):
        case []:
            return room
        case [only]:
            return _granted(only, room)
        case [by_node, other] if by_node.topology.one_node_each and by_node.skew == 1:
            return _in_rounds(by_node, other, room)
    return None


def _room(pod: Shape, state: State, filters: Sequence[Plugin]) -> Ints:
    """For each node alone, the least number of copies beside which one more is rejected."""
    low, high = np.zeros(len(state.inventory), np.int64), np.full(len(state.inventory), ENDLESS)
    while len(rows := np.flatnonzero(low < high)):
        copies = np.minimum(2 * low[rows], (low[rows] + high[rows]) // 2)  # doubling first keeps the sums small
        full = rejected(filters, pod, WithCopies(state, rows, pod, copies))
        high[rows[full]], low[rows[~full]] = copies[full], copies[~full] + 1
    return low


def _in_rounds(by_node: Quota, other: Quota, room: Ints) -> Ints | None:
    """With a skew of 1, no node gets another replica until all the emptiest have had theirs."""
    placed = room * 0
    for _ in range(_MAX_ROUNDS):
        counts = by_node.counts + by_node.topology.sum(placed)
        emptiest = counts[by_node.topology.domains] == counts[by_node.topology.occupied].min()
        so_far = other._replace(counts=other.counts + other.topology.sum(placed))
        granted = _granted(so_far, np.minimum(room - placed, emptiest))
        if not granted.any():
            return placed
        placed += granted
    return None


def _floor(quota: Quota, room: Ints) -> int:
    """The emptiest domain, when each has taken all that it has room for."""
    return 0 if quota.from_zero else int((quota.counts + quota.topology.sum(room))[quota.topology.occupied].min())


def _granted(quota: Quota, room: Ints) -> Ints:
    """Each domain fills up to the quota, its nodes as evenly as their room allows."""
    topology = quota.topology
    allowance = np.maximum(_floor(quota, room) + quota.skew - quota.counts, 0)
    level = topology.zeros()
    for bit in reversed(range(int(room.max()).bit_length())):
        raised = level + (1 << bit)
        level = np.where(topology.sum(np.minimum(room, raised[topology.domains])) <= allowance, raised, level)
    granted = np.minimum(room, level[topology.domains])
    rest = allowance - topology.sum(granted)
    for row in np.flatnonzero((granted < room) & topology.inside & (rest[topology.domains] > 0)).tolist():
        if rest[domain := topology.domains.item(row)] > 0:
            rest[domain] -= 1
            granted[row] += 1
    return np.where(topology.inside, granted, room)
