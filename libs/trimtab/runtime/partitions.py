"""Which replica should hold which partition. Every replica computes the same answer from the same table."""

import math
import zlib
from collections.abc import Collection, Sequence

from trimtab.api.names import digest
from trimtab.messages.leases import LeaseTable, Member

PARTITIONS = tuple(str(number) for number in range(16))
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
    return LeaseTable({PREDECESSOR: member}, dict.fromkeys(partitions, PREDECESSOR))


def next_table(table: LeaseTable, me: str, entry: Member, partitions: Sequence[str], dead: set[str]) -> LeaseTable:
    """Renew, drop the dead, give up what should be another's, and take what is free and should be mine."""
    members = {name: member for name, member in table.members.items() if name not in dead} | {me: entry}
    holders = {partition: holder for partition, holder in table.holders.items() if holder in members}
    for partition, owner in assign(partitions, members.keys() - {PREDECESSOR}).items():
        if owner == me:
            holders.setdefault(partition, me)
        elif holders.get(partition) == me:
            del holders[partition]
    return LeaseTable(members, holders)


def is_settled(table: LeaseTable, partitions: Sequence[str]) -> bool:
    return assign(partitions, table.members.keys() - {PREDECESSOR}).items() <= table.holders.items()


def without(table: LeaseTable, me: str) -> LeaseTable:
    members = {name: member for name, member in table.members.items() if name != me}
    return LeaseTable(members, {partition: holder for partition, holder in table.holders.items() if holder != me})
