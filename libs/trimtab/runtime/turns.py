"""Spreads work through the period. A turn follows from the clock, so it survives a handover.

The nodes of one turn are measured together and decided in one call. A call has a fixed cost, so there are fewer turns
than partitions, and a replica takes a turn for those of its partitions that it holds.
"""

import time

from trimtab.runtime.leases import Leases
from trimtab.runtime.partitions import PARTITIONS, partition_of

TURNS = range(16)


def turn_of(node: str) -> int:
    return int(partition_of(node)) % len(TURNS)


def held_in(turn: int, leases: Leases) -> frozenset[str]:
    """The turn's partitions that this replica holds."""
    return leases.held.intersection(PARTITIONS[turn :: len(TURNS)])


def lease_for(turn: int, leases: Leases) -> str:
    """The partition under which a controller runs the turn. It is held if any of the turn's is."""
    return min(held_in(turn, leases), default=PARTITIONS[turn])


def until_turn(place: float, period: float) -> float:
    """Seconds until this share of a period has next gone by."""
    wait = (place * period - time.time()) % period
    return wait if wait > period / 4 else wait + period
