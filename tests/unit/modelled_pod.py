"""One modelled container with probes and a quota, sized by the shipped step on a virtual clock.

Its usage comes as Prometheus gives cAdvisor's: over a minute, every 15 s, and 10 s late.
"""

import math
from collections import deque
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from trimtab.api.size import Amount, Size
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.policy import USAGE_ALONE, Policy
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step
from trimtab_workload.container import ContainerModel, Software
from trimtab_workload.cpu import SMALLEST_QUOTA, throttled_share
from trimtab_workload.model import Load
from trimtab_workload.probes import Probe, ProbeKind

PERIOD, USAGE_WINDOW, USAGE_EVERY, USAGE_DELAY = 5, 60, 15, 10
PROBES = {
    ProbeKind.STARTUP: Probe(period=5, failure_threshold=24),
    ProbeKind.LIVENESS: Probe(),
    ProbeKind.READINESS: Probe(),
}
JVM = Software(startup_cpu=8, cpu_per_probe=0.003, idle_cpu=0.003)
PREFORK = Software(startup_cpu=1, cpu_per_probe=0.003, workers=2, idle_cpu=0.001)


def by_latency(**fields):
    return Policy(container="app", source="sidecar", target=0.2, **fields)


def by_utilisation(**fields):
    return Policy(container="app", source=USAGE_ALONE, target=3600, utilisation=0.7, **fields)


def at(second):
    return None if second is None else datetime.fromtimestamp(second, UTC)


class Second(NamedTuple):
    time: int
    cpu: Amount
    binding: str
    response_time: float
    failed: float
    restarts: int


class ModelledPod:
    def __init__(self, policy, software, request, limit=None, *, seed=0, sees_throttling=True):
        """Guaranteed, unless it has a `limit` of its own."""
        self.policy, self.software, self.guaranteed = policy, software, limit is None
        self.template = self.cpu = Amount(request, request if limit is None else limit)
        self.sees_throttling, self.chance = sees_throttling, np.random.default_rng(seed)
        self.container, self.state = ContainerModel(0, PROBES), PodState()
        self.now, self.binding, self.harms = 0, "", []
        self._recent = deque(maxlen=USAGE_WINDOW + USAGE_DELAY)
        self._usage = self._ready_since = self._unready_since = self._probe_failed_at = None

    def run(self, seconds, rate, cost=0.005, wait=0):
        return [self._second(rate, cost, wait) for _ in range(seconds)]

    def kill(self):
        self.container.replace(self.now, self.container.restarts + 1)

    def _second(self, rate, cost, wait):
        self.now += 1
        quota = max(self.cpu.limit / 1000, SMALLEST_QUOTA) if self.cpu.limit else 4
        load = Load(self.chance.poisson(rate), cost, wait)
        outcome, failures = self.container.step(self.now, 1, self.software, load, quota)
        self._recent.append((outcome, throttled_share(outcome.cpu_seconds, quota, cost) if self.cpu.limit else None))
        if failures and self._ready_since:
            self._probe_failed_at = self.now
        if self.container.ready != bool(self._ready_since):
            was_ready, self._ready_since = self._ready_since, self.now if self.container.ready else None
            self._unready_since = self.now if was_ready and self.container.started else None
        if self.now % USAGE_EVERY == 0 and len(self._recent) == self._recent.maxlen:
            self._usage = self._measure_usage()
        if self.now % PERIOD == 0:
            self._resize()

        return Second(self.now, self.cpu, self.binding, outcome.response_time, outcome.dropped, self.container.restarts)

    def _measure_usage(self):
        outcomes, shares = zip(*list(self._recent)[:USAGE_WINDOW], strict=True)
        throttled = float(np.mean(shares)) if self.sees_throttling and None not in shares else None
        cores = sum(each.cpu_seconds for each in outcomes) / USAGE_WINDOW
        return Usage(at(self.now - USAGE_DELAY), USAGE_WINDOW, cores, throttled=throttled)

    def _measure_requests(self):
        outcomes = [outcome for outcome, _ in list(self._recent)[-PERIOD:]]
        finished, dropped = sum(each.finished for each in outcomes), sum(each.dropped for each in outcomes)
        mean = sum(each.finished * each.response_time for each in outcomes) / finished if finished else 0
        rates = (finished + dropped) / PERIOD, dropped / PERIOD
        return Sample(at(self.now), PERIOD, mean, *rates, outcomes[-1].in_flight)

    def _resize(self):
        ended = self.container.last_exit
        facts = ContainerFacts(
            Size(self.cpu),
            self.cpu.request,
            at(self._ready_since),
            Size(self.template),
            is_guaranteed=self.guaranteed,
            is_down=not self.container.ready,
            ended_at=at(ended and ended.finished_at),
            lost_readiness_at=at(self._unready_since),
            probe_failed_at=at(self._probe_failed_at),
        )
        sample = self._measure_requests() if self.policy.has_latency else None
        (proposal,) = step([(Observation(self.policy, facts, sample, self._usage), self.state)], at(self.now), PERIOD)
        request, self.binding = self.policy.cpu.clamp(proposal.cpu), proposal.binding
        scaled = math.ceil(request * self.template.limit / self.template.request)
        self.cpu = Amount(request, scaled and max(scaled, proposal.least_limit))
        self.harms += [proposal.harm.symptom] if proposal.harm else []
