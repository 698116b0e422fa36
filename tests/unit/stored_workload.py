"""A workload of one pod, sized by the recommender and stored by the aggregator, on a virtual clock.

Every proposal is granted, and a request costs 20 ms. What crosses the bus or is stored goes through JSON.
"""

import dataclasses
from datetime import timedelta

import msgspec

from tests.builders import NOW, container, member, pod, resources
from trimtab.api.meta import ObjectMeta, OwnerReference
from trimtab.api.workload_size import WORKLOAD_SIZE, WorkloadSize, WorkloadSizeStatus, manifest_for, workload_size_key
from trimtab.messages.rollups import ROLLUPS
from trimtab.messages.samples import Sample, Usage
from trimtab.runtime.cache import Cache
from trimtab_aggregator.plan import with_rollups
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose
from trimtab_recommender.workloads import Workloads

PERIOD = 5
OWNER = OwnerReference("apps/v1", "Deployment", "web", "uid-web", controller=True)
KEY = workload_size_key("shop", OWNER)


class SwitchedCache(Cache):
    """The test says whether it is current, in place of a watcher and the wall clock."""

    is_current = True

    def stale_reason(self, kinds):
        return "" if self.is_current else "waiting for the watcher"


class StoredWorkload:
    def __init__(self, *, cpu=1000, memory="128Mi", has_template=True, **spec):
        self._first, self._has_template, self._spec = (cpu, memory), has_template, spec
        self.now, self.entries, self.rollups = NOW, [], []
        self.stored, self._deletions, self._revision = None, 0, 0
        self.restart_services()
        self.roll_out()
        self._ready_since -= timedelta(hours=1)

    def monotonic(self):
        return (self.now - NOW).total_seconds()

    @property
    def learned(self):
        return self._decoded().status.container("api").learned

    def restart_services(self):
        self._cache, self._states = SwitchedCache([WORKLOAD_SIZE]), {}
        self._workloads = Workloads(self._cache, PERIOD)
        self.refill_cache()

    def empty_cache(self):
        self._cache.reset()
        self._cache.is_current = False

    def refill_cache(self):
        self._cache[WORKLOAD_SIZE].put(KEY, self._decoded())
        self._cache.is_current = True

    def roll_out(self):
        self.update_in_place()
        self.cpu, self.memory = self._first
        self._uid, self._generation, self._ready_since = f"pod-{self._revision}", 1, self.now

    def update_in_place(self):
        self._revision += 1

    def delete_workload_size(self):
        self.stored, self._deletions = None, self._deletions + 1
        self.refill_cache()

    def run(self, steps, rate, *, every=PERIOD, **signs):
        """Returns the entries of these steps."""
        for _ in range(steps):
            self.now += timedelta(seconds=every)
            self._step(rate, **signs)
        return self.entries[-steps:]

    def _step(self, rate, *, latency=0.03, working_set=None, throttled=None, fails_probe=False):
        managed = self._managed()
        measured = MeasuredPod(
            managed,
            Rules(),
            Sample(self.now, PERIOD, latency, rate, 0, rate * latency),
            Usage(self.now, PERIOD, min(rate * 0.02, self.cpu / 1000), working_set, throttled),
            workload=self._workloads.state_of(managed),
            not_loaded=self._workloads.not_loaded(),
            probe_failed_at=self.now if fails_probe else None,
        )
        (entry,), self._states = propose([measured], self._states, self.now, PERIOD)
        (state,) = self._states.values()
        if not measured.not_loaded and (rollup := self._workloads.rollup_due(managed, state.sizing, entry)):
            self._store(ROLLUPS.decode(msgspec.json.encode(rollup)))
        self.entries.append(entry)
        self._generation += entry.capped != entry.applied
        self.cpu, self.memory = entry.capped.cpu.request, str(entry.capped.memory.request)

    def _managed(self):
        labels = {"app": "web", "controller-revision-hash": f"web-{self._revision:09}"}
        metadata = {"uid": self._uid, "generation": self._generation, "labels": labels}
        sized = container(cpu=self.cpu, memory=self.memory, memory_limit=self.memory)
        cpu, memory = self._first
        template = resources(cpu, memory=memory, memory_limit=memory) if self._has_template else None
        subject = pod("web", sized, ready_since=self._ready_since, metadata=metadata)
        return dataclasses.replace(member(subject, template=template, **self._spec), owner=OWNER)

    def _store(self, rollup):
        self.rollups.append(rollup)
        containers = with_rollups(self._decoded().status.containers if self.stored else (), [rollup.container])
        metadata = ObjectMeta(KEY.name, KEY.namespace, uid=f"size-{self._deletions}")
        body = manifest_for(rollup.workload, WorkloadSizeStatus(containers))
        self.stored = msgspec.json.encode(body | {"metadata": metadata})
        self.refill_cache()

    def _decoded(self):
        return msgspec.json.decode(self.stored, type=WorkloadSize) if self.stored else None
