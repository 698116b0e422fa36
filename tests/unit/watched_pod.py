"""One modelled server under a CFS quota, read by the agent's own arithmetic and sized by the shipped step.

Time passes in ticks of 5 ms, so each request has a latency, and each quota period is throttled or not.
"""

import math
import random
from collections import deque
from statistics import fmean
from typing import NamedTuple

from tests.unit.modelled_pod import PERIOD, at
from trimtab.api.size import Amount, Size
from trimtab.messages.samples import Sample
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step
from trimtab_agent.counters import Counters, Limits, NodeTime, Throttling, usage_of
from trimtab_agent.stalls import StallDetector
from trimtab_workload.cpu import CFS_PERIOD

TICK = 0.005
RESIZE_SECONDS = 1  # from a decision to the cgroup; the pod's status takes another second


class Resize(NamedTuple):
    time: int  # when the kernel had it
    cpu: Amount
    binding: str


class WatchedPod:
    def __init__(self, policy, request, limit=None, *, workers=2, seed=0):
        """Guaranteed, unless it has a `limit` of its own. With no policy it keeps its size."""
        self.policy, self.workers, self.guaranteed = policy, workers, limit is None
        self.template = self.cpu = self._shown = Amount(request, request if limit is None else limit)
        self.now, self.state, self.chance = 0, PodState(), random.Random(seed)
        self.latencies, self.sizes, self.resizes, self.harms = [], [], [], []
        self._queue, self._detector = deque(), StallDetector()  # each request's arrival, and the CPU that it lacks
        self._counters = [Counters(0, 0, (Throttling(),), 0, node=NodeTime(0, 0))]
        self._sample = self._usage = self._pending = None
        self._sampled = 0

    def run(self, seconds, rate, cost=0.008, neighbours=0):
        """`neighbours` is the millicores that busy pods request on each CPU that it runs on."""
        for _ in range(seconds):
            self._counters.append(self._serve(rate, cost, neighbours))
            self.now += 1
            self.sizes.append(self.cpu)
            if self.policy:
                self._control()
        return self

    def late(self, seconds):
        return fmean(took > seconds for took in self.latencies)

    @property
    def mean_request(self):
        return fmean(size.request for size in self.sizes)

    def _serve(self, rate, cost, neighbours):
        last, queue = self._counters[-1], self._queue
        used = pressure = held = periods = throttled = 0
        speed = self.cpu.request / (self.cpu.request + neighbours)
        due = self.now + self.chance.expovariate(rate)
        for period in range(round(1 / CFS_PERIOD)):
            left, was_active, was_held = self.cpu.limit / 1000 * CFS_PERIOD or math.inf, False, False
            for tick in range(1, round(CFS_PERIOD / TICK) + 1):
                time = self.now + period * CFS_PERIOD + tick * TICK
                while due <= time:
                    queue.append([due, cost * self.chance.uniform(0.7, 1.3)])
                    due += self.chance.expovariate(rate)
                if not queue:
                    continue
                was_active, running = True, min(len(queue), self.workers)
                if left <= 0:
                    was_held, held, pressure = True, held + TICK * running, pressure + TICK
                    continue
                pressure += TICK * (1 - speed)
                for _ in range(running):
                    request = queue.popleft()
                    work = min(request[1], TICK * speed, max(left, 0))
                    request[1], left, used = request[1] - work, left - work, used + work
                    if request[1] <= 0:
                        self.latencies.append(time - request[0])
                    else:
                        queue.insert(min(running - 1, len(queue)), request)
            periods, throttled = periods + was_active, throttled + was_held
        (old,) = last.throttling
        throttling = Throttling(old.periods + periods, old.throttled_periods + throttled, old.seconds + held)
        node = NodeTime(last.node.total + 100, last.node.idle + (0 if neighbours else 70))
        return Counters(self.now + 1, last.cpu + used, (throttling,), last.cpu_pressure + pressure, node=node)

    def _control(self):
        limits = Limits((self.cpu.limit / 1000 or None,), self.cpu.request)
        before, latest = self._counters[-2:]
        has_ended, self._shown = self._shown != self.cpu, self.cpu
        if has_ended and self.state.has_stalled:
            self._decide()
        if self._pending and self.now >= self._pending.time:
            self.resizes.append(self._pending)
            self.cpu, self._pending = self._pending.cpu, None
        second = usage_of([before, latest], limits, at(self.now))
        if self._detector.is_news(before, latest, second, limits):
            self._usage = second
            self._decide()
        if self.now % PERIOD == 0:
            self._usage, self._counters = usage_of(self._counters, limits, at(self.now)), [latest]
            took, self._sampled = self.latencies[self._sampled :], len(self.latencies)
            self._sample = Sample(at(self.now), PERIOD, fmean(took or [0]), len(took) / PERIOD, 0, len(self._queue))
            self._decide()

    def _decide(self):
        is_resizing = bool(self._pending) or self._shown != self.cpu
        facts = ContainerFacts(
            Size(self._shown),
            self._shown.request,
            at(0),
            Size(self.template),
            is_guaranteed=self.guaranteed,
            is_resizing=is_resizing,
        )
        seen = Observation(self.policy, facts, self._sample if self.policy.has_latency else None, self._usage)
        (proposal,) = step([(seen, self.state)], at(self.now), PERIOD)
        self.harms += [proposal.harm.symptom] if proposal.harm else []
        request = self.policy.cpu.clamp(proposal.cpu)
        scaled = math.ceil(request * self.template.limit / self.template.request)
        cpu = Amount(request, scaled and max(scaled, proposal.least_limit))
        if cpu != self.cpu and not is_resizing:
            self._pending = Resize(self.now + RESIZE_SECONDS, cpu, proposal.binding)
