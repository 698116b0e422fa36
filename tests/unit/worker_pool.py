"""Pods with a fixed number of workers under Poisson arrivals, in closed loop with the count, on a virtual clock.

Each request goes to a random ready pod and waits its turn. A client gives up after 10 s, and the pod serves it all the
same. Probes share the workers: three in a row that wait over a second make a pod unready.
"""

import heapq
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from trimtab.capacity.count import CountState, Supply, Terms, plan_count, plan_unmeasured_count
from trimtab.capacity.outlook import Outlook
from trimtab.capacity.traffic import Health, PodTraffic, traffic_of
from trimtab.messages.samples import Sample, Usage

PERIOD, START_UP, TIMEOUT, COST = 5, 10, 10, 0.003


@dataclass
class Pod:
    free_at: list  # a heap, with a time for each worker
    starts_at: float
    open: list = field(default_factory=list)  # each request's end, as its client sees it, and its response time
    failed_probes: int = 0

    def accept(self, time, hold):
        done = max(time, self.free_at[0]) + hold
        heapq.heapreplace(self.free_at, done)
        took = min(done - time, TIMEOUT)
        self.open.append((time + took, took))

    def finish(self, now):
        finished = [took for end, took in self.open if end <= now]
        self.open = [each for each in self.open if each[0] > now]
        return finished


class Pool:
    def __init__(self, seed, *, replicas=4, workers=2, rate=18, hold=0.25, target=0.6, sees="requests", **terms):
        """`sees` is "requests", "nothing" for an SLA on utilisation, or "cpu" to have them taken for CPU-bound."""
        self.workers, self.rate, self.hold, self.target, self.sees = workers, rate, hold, target, sees
        self.terms, self.state = Terms(lead=START_UP + 15, most=terms.pop("most", 40), **terms), CountState()
        self.pods = [Pod([0] * workers, -math.inf) for _ in range(replicas)]
        self.now, self.failed, self.urgency = 0, 0, 0
        self.counts, self.rollbacks = [], []
        self._chance, self._hurt_at = np.random.default_rng(seed), -math.inf

    @property
    def replicas(self):
        return len(self.pods)

    def run(self, seconds):
        """Returns the counts that it had in that time."""
        start = len(self.counts)
        for _ in range(seconds // PERIOD):
            self._step()
        return [count.replicas for count in self.counts[start:]]

    def run_until(self, replicas, within):
        for _ in range(within // PERIOD):
            if self.run(PERIOD) == [replicas]:
                return
        raise AssertionError(f"{self.replicas} replicas, not {replicas}, after {within} s")

    def _ready(self):
        return [pod for pod in self.pods if pod.starts_at <= self.now and pod.failed_probes < 3]

    def _step(self):
        ready, arrivals = self._ready(), self._chance.poisson(self.rate * PERIOD)
        if ready:
            times = np.sort(self._chance.uniform(self.now, self.now + PERIOD, arrivals)).tolist()
            for time, index in zip(times, self._chance.integers(len(ready), size=arrivals).tolist(), strict=True):
                ready[index].accept(time, self.hold)
        else:
            self.failed += arrivals
        self.now += PERIOD
        finished = {id(pod): pod.finish(self.now) for pod in self.pods}
        self.failed += sum(times.count(TIMEOUT) for times in finished.values())
        if self.now % 10 == 0:
            self._probe()
        self._decide([self._measure(pod, finished[id(pod)]) for pod in self._ready()])

    def _probe(self):
        for pod in self.pods:
            pod.failed_probes = pod.failed_probes + 1 if pod.free_at[0] > self.now + 1 else 0
            if pod.failed_probes == 3:
                self._hurt_at = self.now

    def _measure(self, pod, times):
        time, rate = datetime.fromtimestamp(self.now, UTC), len(times) / PERIOD
        mean = sum(times) / len(times) if times else 0
        sample = Sample(time, PERIOD, mean, rate, times.count(TIMEOUT) / PERIOD, len(pod.open))
        return PodTraffic(sample, Usage(time, PERIOD, min(rate * COST, 0.9)), 1, COST, mean / self.target)

    def _decide(self, measured):
        health = Health(sum(pod.failed_probes >= 3 for pod in self.pods), self._hurt_at)
        if traffic := traffic_of(measured, len(measured)):
            self.urgency = traffic.urgency
            seen = {"requests": traffic, "nothing": None, "cpu": traffic._replace(cpu_bound=True, cpu_idle=False)}
            demand = sum(pod.usage.cores for pod in measured)
            supply = Supply(self.replicas, len(measured), demand, 4, 4, 0.01, traffic=seen[self.sees], health=health)
            count, self.state = plan_count(self.state, supply, Outlook(), self.terms, self.now, PERIOD)
        else:
            count, self.state = plan_unmeasured_count(self.state, self.replicas, health, self.terms, self.now)
            count = count or self.counts[-1]._replace(rolled_back=None)
        self.counts.append(count)
        self.rollbacks += [count.rolled_back] if count.rolled_back else []
        more = count.replicas - self.replicas
        self.pods = self.pods[: count.replicas] + [Pod([0] * self.workers, self.now + START_UP) for _ in range(more)]
