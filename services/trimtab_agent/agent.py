"""Reads the node each second, and publishes each period and at a stall."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from prometheus_client import Counter, Gauge

from trimtab.messages.agents import Assignment, Endpoint, NodeReadings
from trimtab.runtime import clock
from trimtab_agent.node import WatchedNode
from trimtab_agent.schedule import Schedule
from trimtab_agent.scraping import Scraping

_FIRST_SCHEDULE = Schedule(period=2)  # its empty reports are how the collector learns of it
_VOID_AFTER_PERIODS = 12  # the collector sends nothing to a node with no managed pod
_SCRAPE_SECONDS = 0.35  # or a sixth of a period; the collector wants the report soon after
_CONTAINERS = Gauge("trimtab_agent_containers", "Containers that the agent reads.")
_STALLS = Counter("trimtab_agent_stalls_total", "Stalls that were published at once.")


class Agent:
    def __init__(self, name: str, node: WatchedNode, publish: Callable[[NodeReadings], Awaitable[None]]) -> None:
        self._name, self._node, self._publish = name, node, publish
        self._schedule = _FIRST_SCHEDULE
        self._assigned_at = time.monotonic()
        self._scraping = Scraping()
        self._endpoints: dict[str, Endpoint] = {}
        _CONTAINERS.set_function(lambda: len(node))

    def assign(self, assignment: Assignment) -> None:
        self._schedule, self._assigned_at = Schedule(assignment.period, assignment.due), time.monotonic()
        self._node.watch({each.id: each.name for each in assignment.containers})
        self._endpoints = {each.id: each.endpoint for each in assignment.containers if each.endpoint}

    async def run(self) -> None:
        last = time.time()
        while True:
            tick = self._schedule.next_tick(time.time(), last)
            await asyncio.sleep(tick.at - time.time())
            last = tick.at
            await self._read(to_report=tick.reports)

    async def _read(self, *, to_report: bool) -> None:
        if time.monotonic() - self._assigned_at > _VOID_AFTER_PERIODS * self._schedule.period:
            self.assign(Assignment(*self._schedule))
        now = clock.now()
        stalled = self._node.read(now, to_report=to_report)
        if stalled:
            _STALLS.inc(len(stalled))
            await self._publish(NodeReadings(self._name, now, tuple(stalled), urgent=True))
        if to_report:
            readings = self._node.report(now)
            samples = await self._scraping.samples(self._endpoints, min(_SCRAPE_SECONDS, self._schedule.period / 6))
            with_samples = tuple(replace(each, sample=samples.get(each.id)) for each in readings)
            await self._publish(NodeReadings(self._name, now, with_samples))
