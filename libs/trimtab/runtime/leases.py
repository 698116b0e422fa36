"""Holds this replica's share of the partitions.

A lease is trusted for two thirds of its length from the moment that its renewal was sent, and a peer takes it
over only after seeing no renewal for the whole length. Both are measured on monotonic clocks. That makes two
holders rare but not impossible (a process can freeze mid-write), so writes carry preconditions as well.

A table that cannot be read is another release's, whose partitions mean other work. It counts as one lease on all of
them: this replica stands by until the table has been emptied, or has not been renewed for the length of a lease.
"""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from prometheus_client import Gauge

from trimtab.bus.connection import Bus, SupersededError
from trimtab.errors import UnavailableError
from trimtab.messages.leases import LEASES, LeaseTable, Member
from trimtab.runtime.partitions import first_table, is_settled, next_table, without
from trimtab.runtime.problems import Problems
from trimtab.runtime.telemetry import log

_HELD = Gauge("trimtab_partitions_held", "Partitions that this replica holds.", ["component"])
_TOTAL = Gauge("trimtab_partitions", "Partitions that the replicas should hold between them.", ["component"])


class Leases:
    def __init__(
        self, bus: Bus, service: str, me: str, partitions: Sequence[str], describe: Callable[[], Member]
    ) -> None:
        self._bus, self._service, self._me = bus, (service,), me
        self._partitions = partitions
        self._describe = describe
        self._held: frozenset[str] = frozenset()
        self._renewed_at = self._trusted_until = -float("inf")
        self._expiries: dict[str, tuple[Member, float]] = {}
        self._foreign_sequence, self._foreign_expiry = 0, -float("inf")
        self._lapse: asyncio.TimerHandle | None = None
        self._listeners: list[Callable[[], None]] = []
        _TOTAL.labels(service).set(len(partitions))
        _HELD.labels(service).set_function(lambda: len(self._held))

    @property
    def held(self) -> frozenset[str]:
        """As the listeners were last told. Before a write, ask `holds`."""
        return self._held

    def holds(self, partition: str) -> bool:
        return partition in self._held and time.monotonic() < self._trusted_until

    def share(self) -> float:
        return len(self._held) / len(self._partitions)

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    async def run(self, problems: Problems) -> None:
        while True:
            try:
                wait = await self._round()
                problems.clear("leases")
            except SupersededError:
                wait = random.uniform(0.01, 0.1)
            except UnavailableError as error:
                problems.report("leases", str(error))
                wait = 0.5
            await asyncio.sleep(wait)

    async def release(self) -> None:
        """Leave the table, so that a peer takes over without waiting."""
        self._hold(frozenset())
        with suppress(UnavailableError):
            for _ in range(5):
                table, sequence = await self._bus.last(LEASES, self._service)
                if table is None or self._me not in table.members:
                    return
                with suppress(SupersededError):
                    await self._bus.publish(LEASES, self._service, without(table, self._me), after=sequence)

    async def _round(self) -> float:
        """Read, plan and write the table once. Returns the seconds until the next round."""
        started, entry = time.monotonic(), self._describe()
        interval = entry.lease_seconds / 5
        stored, sequence = await self._bus.last(LEASES, self._service)
        if stored is None and sequence:
            self._stand_by(sequence, entry.lease_seconds)
            if started < self._foreign_expiry:
                return interval / 6
            table = LeaseTable()
        else:
            table = stored or first_table(self._partitions, entry)
        self._observe(table)
        dead = {name for name, (_, expiry) in self._expiries.items() if expiry <= started}
        planned = next_table(table, self._me, entry, self._partitions, dead)
        mine = frozenset(planned.holders[self._me])

        self._hold(self._held & mine)  # work stops before anyone is told that a partition is free
        changed = not stored or (planned.holders, planned.members.keys()) != (table.holders, table.members.keys())
        if changed or started - self._renewed_at >= interval * 0.9:
            await self._bus.publish(LEASES, self._service, planned, after=sequence)
            self._foreign_sequence = 0
            self._trust(started, entry.lease_seconds * 2 / 3)
            self._hold(mine)

        if not is_settled(planned, self._partitions):
            return interval / 6
        expiries = [expiry for name, (_, expiry) in self._expiries.items() if name not in dead]
        return max(min([self._renewed_at + interval, *expiries]) - time.monotonic(), 0.01)

    def _stand_by(self, sequence: int, lease_seconds: float) -> None:
        """It is no problem, since a rollout stops the old replicas only when the new ones are ready."""
        self._hold(frozenset())
        if not self._foreign_sequence:
            log.info("standing by until the replicas of another release have stopped")
        if sequence != self._foreign_sequence:
            self._foreign_sequence, self._foreign_expiry = sequence, time.monotonic() + lease_seconds

    def _observe(self, table: LeaseTable) -> None:
        known, now = self._expiries, time.monotonic()
        self._expiries = {
            name: known[name] if name in known and known[name][0] == member else (member, now + member.lease_seconds)
            for name, member in table.members.items()
            if name != self._me
        }

    def _trust(self, sent_at: float, seconds: float) -> None:
        if time.monotonic() >= self._trusted_until:
            self._hold(frozenset())  # work was refused meanwhile, so it has to be queued anew
        self._renewed_at, self._trusted_until = sent_at, sent_at + seconds
        if self._lapse:
            self._lapse.cancel()
        remaining = self._trusted_until - time.monotonic()
        self._lapse = asyncio.get_running_loop().call_later(remaining, self._hold, frozenset())

    def _hold(self, partitions: frozenset[str]) -> None:
        if partitions != self._held:
            self._held = partitions
            log.info("holding partitions", partitions=[name for name in self._partitions if name in partitions])
            for listener in self._listeners:
                listener()
