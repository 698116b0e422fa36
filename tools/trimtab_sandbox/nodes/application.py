"""What runs in one virtual pod: a model of each container, and a measuring sidecar before the one that has the load."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from trimtab.api.pod import Container, Pod
from trimtab.capacity.accounting import lifelong
from trimtab.messages.samples import Usage
from trimtab.metrics.window import RollingWindow
from trimtab_sandbox.nodes.cgroups import Cgroups
from trimtab_sandbox.nodes.load import LoadSpec
from trimtab_sandbox.nodes.probed_pod import probes_of, restarts_after_a_kill
from trimtab_workload.container import ContainerModel, ProbeFailure, Software
from trimtab_workload.cpu import Claim, throttled_share
from trimtab_workload.model import Load, Outcome

TICK = 0.25  # seconds
_NO_NEEDS = Software()
_NO_LOAD = Load(0, LoadSpec.cpu_per_request)
_USUAL_MEMORY = 32 * 2**20  # reported where no annotation gives a working set, and never the cause of a kill
_BUCKET_EDGES = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, math.inf)  # seconds


@dataclass
class Totals:
    """Counters since the pod started, as Envoy and cAdvisor keep them."""

    finished: float = 0
    failed: float = 0
    request_seconds: float = 0
    cpu_seconds: float = 0
    seconds: float = 0
    throttled_seconds: float = 0
    buckets: dict[float, float] = field(default_factory=lambda: dict.fromkeys(_BUCKET_EDGES, 0.0))  # cumulative


class Change(NamedTuple):
    """What a kubelet would notice of one container in one step."""

    container: Container
    failures: tuple[ProbeFailure, ...]
    status_changed: bool
    backing_off: bool  # it has just begun to


class Application:
    def __init__(self, pod: Pod, address: str, now: float, first_back_off: float) -> None:
        """Times are seconds since the epoch."""
        self.pod, self.address = pod, address
        self.container = pod.spec.containers[0].name  # the one that has the load
        self.spec, self._software, self.load = LoadSpec(), _NO_NEEDS, _NO_LOAD
        self.models = {each.name: _model_of(pod, each, now, first_back_off) for each in lifelong(pod)}
        self.cgroups = Cgroups(pod)
        self.window = RollingWindow(self.spec.metrics_window, TICK)
        self.totals = Totals()
        self.usage: Usage | None = None
        self._now = now
        self._measured: tuple[float, float] = (0, 0)
        self._changes: list[Change] = []

    @property
    def model(self) -> ContainerModel:
        return self.models[self.container]

    @property
    def memory(self) -> int:
        """The working set of the container that has the load."""
        if (process := self.model.process) is None:
            return 0
        return round(process.memory) or _USUAL_MEMORY

    @property
    def idle(self) -> bool:
        return self.load is _NO_LOAD and all(model.at_rest for model in self.models.values())

    def follow(self, pod: Pod) -> None:
        """Take in what the kubelet has done: a resize, or a restart for a new image or size."""
        self.pod = pod
        self.cgroups.follow(pod, running=[name for name, model in self.models.items() if model.process])
        for name, model in self.models.items():
            status = pod.container_status(name)
            if status and status.restart_count > model.restarts:
                model.replace(self._now, status.restart_count)

    def configure(self, container: str, spec: LoadSpec, load: Load) -> None:
        """`load` is this pod's part. It runs in the first container if the pod has none of that name."""
        if spec.metrics_window != self.spec.metrics_window:
            self.window = RollingWindow(spec.metrics_window, TICK)
        self.container = container if container in self.models else self.pod.spec.containers[0].name
        self.spec, self._software, self.load = spec, spec.software(), load

    def unload(self) -> None:
        """No Service has a load for it."""
        self._software, self.load = _NO_NEEDS, _NO_LOAD

    def claim(self) -> Claim:
        demand = self.model.cpu_demand(self._software, self.load, TICK)
        return Claim(self.cgroups.request(self.container), self.cgroups.quota(self.container), demand)

    def step(self, now: float, cores: float) -> Outcome:
        self._now = now
        for name, model in self.models.items():
            if name != self.container and not model.at_rest:
                self._step_container(name, _NO_NEEDS, _NO_LOAD, cores)
        outcome = self._step_container(self.container, self._software, self.load, cores)
        self._record(outcome)
        return outcome

    def rest(self, now: float) -> None:
        """The step of an idle pod. Most pods of a large sandbox take no other, so it has to be cheap."""
        self._now = now
        self.totals.seconds += TICK

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def measure_usage(self, now: datetime) -> None:
        seconds, cpu_seconds = self.totals.seconds - self._measured[0], self.totals.cpu_seconds - self._measured[1]
        if seconds:
            self.usage = Usage(now, seconds, cpu_seconds / seconds, self.memory) if self.model.process else None
            self._measured = self.totals.seconds, self.totals.cpu_seconds

    def report(self) -> dict[str, float]:
        process = self.model.process
        report = self.window.report(self._now, process.in_flight if process else 0)
        if self.spec.sidecar == "kosmos":
            del report["error_count"], report["in_flight"]
        return report

    def _step_container(self, name: str, software: Software, load: Load, cores: float) -> Outcome:
        model = self.models[name]
        before = (model.restarts, model.started, model.ready, model.last_exit)
        outcome, failures = model.step(self._now, TICK, software, load, cores, self.cgroups.memory_limit(name))
        changed = before != (model.restarts, model.started, model.ready, model.last_exit)
        if (changed or failures) and (container := self.pod.container(name)):
            self._changes.append(
                Change(container, failures, changed, changed and not model.process and model.back_off > 0)
            )
        return outcome

    def _record(self, outcome: Outcome) -> None:
        self.window.record(self._now, outcome.response_time, count=outcome.finished)
        self.window.record(self._now, 0, count=outcome.dropped, failed=True)
        totals = self.totals
        totals.finished += outcome.finished
        totals.failed += outcome.dropped
        totals.request_seconds += outcome.finished * outcome.response_time
        for edge in totals.buckets:  # as in a queue, response times are exponential around their mean
            totals.buckets[edge] += outcome.finished * -math.expm1(-edge / outcome.response_time)
        totals.cpu_seconds += outcome.cpu_seconds
        totals.seconds += TICK
        quota = self.cgroups.quota(self.container)
        totals.throttled_seconds += TICK * throttled_share(outcome.cpu_seconds / TICK, quota, self.load.cpu_per_request)


def _model_of(pod: Pod, container: Container, now: float, first_back_off: float) -> ContainerModel:
    """A container that already has a status goes on from there, so a restart of the nodes' process restarts no pod."""
    probes = {kind: probe.for_model() for kind, probe in probes_of(container).items()}
    model = ContainerModel(
        now, probes, restartable=restarts_after_a_kill(pod, container), first_back_off=first_back_off
    )
    if (status := pod.container_status(container.name)) is None:
        return model
    model.restarts = status.restart_count
    if status.state.running is None:
        model.process = None
    elif model.process and status.started:
        model.process.started, model.process.listening, model.process.passes_readiness = True, True, status.ready
    return model
