"""Reads the node each second, and publishes each period and at a stall."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from prometheus_client import Counter, Gauge

from trimtab.messages.agents import Assignment, NodeReadings
from trimtab.runtime import clock
from trimtab_agent.node import WatchedNode
from trimtab_agent.schedule import Schedule

_FIRST_SCHEDULE = Schedule(period=2)  # its empty reports are how the collector learns of it
_VOID_AFTER_PERIODS = 12  # the collector sends nothing to a node with no managed pod
_CONTAINERS = Gauge("trimtab_agent_containers", "Containers that the agent reads.")
_STALLS = Counter("trimtab_agent_stalls_total", "Stalls that were published at once.")


class Agent:
    def __init__(self, name: str, node: WatchedNode, publish: Callable[[NodeReadings], Awaitable[None]]) -> None:
        self._name, self._node, self._publish = name, node, publish
        self._schedule = _FIRST_SCHEDULE
        self._assigned_at = time.monotonic()
        _CONTAINERS.set_function(lambda: len(node))

    def assign(self, assignment: Assignment) -> None:
        self._schedule, self._assigned_at = Schedule(assignment.period, assignment.due), time.monotonic()
        self._node.watch({each.id: each.name for each in assignment.containers})

    async def run(self) -> None:
        last = time.time()
        while True:
            tick = self._schedule.next_tick(time.time(), last)
            await asyncio.sleep(tick.at - time.time())
            last = tick.at
            await self._read(to_report=tick.reports)

    async def _read(self, *, to_report: bool) -> None:
        if time.monotonic() - self._assigned_at > _VOID_AFTER_PERIODS * self._schedule.period:
            self._node.watch({})
        now = clock.now()
        stalled = self._node.read(now, to_report=to_report)
        if stalled:
            _STALLS.inc(len(stalled))
            await self._publish(NodeReadings(self._name, now, tuple(stalled), urgent=True))
        if to_report:
            await self._publish(NodeReadings(self._name, now, tuple(self._node.report(now))))
