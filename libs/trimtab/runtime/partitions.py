"""Which replica should hold which partition. Every replica computes the same answer from the same table."""

import math
import zlib
from collections.abc import Collection, Sequence

from trimtab.api.names import digest
from trimtab.messages.leases import LeaseTable, Member

PARTITIONS = tuple(str(number) for number in range(64))  # another count needs another format of `LeaseTable`
PREDECESSOR = "(before the table existed)"


def partition_of(key: object) -> str:
    """Unlike `hash`, this is the same in every process."""
    return PARTITIONS[zlib.crc32(str(key).encode()) % len(PARTITIONS)]


def assign(partitions: Sequence[str], members: Collection[str]) -> dict[str, str]:
    """Rendezvous hashing with a cap: shares are even, and few partitions move when a member comes or goes."""
    cap = math.ceil(len(partitions) / len(members))
    room = dict.fromkeys(members, cap)
    owners = {}
    for partition in partitions:
        _, owner = max((digest(partition, member), member) for member in members if room[member])
        owners[partition] = owner
        room[owner] -= 1
    return owners


def first_table(partitions: Sequence[str], member: Member) -> LeaseTable:
    """A first start looks like a wipe, after which someone may still trust a lease. So all start out taken."""
    return LeaseTable({PREDECESSOR: member}, {PREDECESSOR: tuple(partitions)})


def next_table(table: LeaseTable, me: str, entry: Member, partitions: Sequence[str], dead: set[str]) -> LeaseTable:
    """Renew, drop the dead, give up what should be another's, and take what is free and should be mine."""
    members = {name: member for name, member in table.members.items() if name not in dead} | {me: entry}
    others = {name: held for name, held in table.holders.items() if name in members and name != me}
    taken = {partition for held in others.values() for partition in held}
    owners = assign(partitions, members.keys() - {PREDECESSOR})
    mine = tuple(partition for partition in partitions if owners[partition] == me and partition not in taken)
    return LeaseTable(members, others | {me: mine})


def is_settled(table: LeaseTable, partitions: Sequence[str]) -> bool:
    owners = assign(partitions, table.members.keys() - {PREDECESSOR})
    return all(partition in table.holders.get(owner, ()) for partition, owner in owners.items())


def without(table: LeaseTable, me: str) -> LeaseTable:
    members = {name: member for name, member in table.members.items() if name != me}
    return LeaseTable(members, {name: held for name, held in table.holders.items() if name != me})
