"""One container's life under a kubelet: it starts up, serves, is probed, is killed, backs off and starts again.

Time is an argument, in seconds on any clock. The sandbox steps this in real time, and tests on a virtual clock.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from trimtab_workload.model import BACKLOG_SECONDS, Load, Outcome, PodModel
from trimtab_workload.probes import Probe, ProbeKind, Prober

# The kubelet's back-off doubles from 10 s to 5 minutes, and is forgotten after a run of 10 minutes.
FIRST_BACK_OFF = 10
_LONGEST_BACK_OFF, _FORGIVEN_AFTER = 30, 60  # as multiples of the first
_SIGKILL = 137  # the exit code


class Software(NamedTuple):
    """What a program needs, apart from the CPU of its requests. Memory is in bytes."""

    startup_cpu: float = 0  # CPU seconds on one thread, before it listens
    cpu_per_probe: float = 0  # CPU seconds
    idle_cpu: float = 0  # cores for timers and collectors, with or without requests
    workers: float = math.inf  # requests that it serves at once
    memory: float = 0  # its working set
    startup_memory: float = 0  # a higher peak, which it reaches at the end of its start-up
    leak: float = 0  # bytes a second


class Exit(NamedTuple):
    reason: Literal["Completed", "Error", "OOMKilled"]
    code: int
    started_at: float
    finished_at: float


class ProbeFailure(NamedTuple):
    kind: ProbeKind
    refused: bool  # nothing was listening; otherwise the answer came too late
    fatal: bool


class Step(NamedTuple):
    outcome: Outcome
    failures: tuple[ProbeFailure, ...] = ()


@dataclass
class Process:
    """One run of a container."""

    started_at: float
    probers: dict[ProbeKind, Prober]
    started: bool  # its startup probe has passed, or it has none
    passes_readiness: bool
    listening: bool = False
    startup_cpu_done: float = 0
    leaked: float = 0
    memory: float = 0
    queue: PodModel = field(default_factory=PodModel)

    @property
    def in_flight(self) -> float:
        return self.queue.backlog + self.queue.serving


class ContainerModel:
    def __init__(
        self,
        now: float,
        probes: Mapping[ProbeKind, Probe],
        *,
        restartable: bool = True,
        first_back_off: float = FIRST_BACK_OFF,
    ) -> None:
        self.probes, self.restartable, self._first_back_off = probes, restartable, first_back_off
        self.process: Process | None = self._new_process(now)
        self.restarts = 0
        self.last_exit: Exit | None = None
        self.back_off: float = 0  # between the last exit and the next start
        self._next_back_off: float = 0  # the first restart is immediate

    @property
    def started(self) -> bool:
        return self.process is not None and self.process.started

    @property
    def ready(self) -> bool:
        return self.process is not None and self.process.started and self.process.passes_readiness

    @property
    def at_rest(self) -> bool:
        """Whether it is up and has nothing left to do."""
        return self.process is not None and self.process.listening and self.ready and not self.process.in_flight

    def cpu_demand(self, software: Software, load: Load, seconds: float) -> float:
        """The cores that it would use in the next step, if nothing held it back."""
        if self.process is None:
            return 0
        if not self.process.listening and software.startup_cpu:
            return 1
        rate = min(load.rate + self.process.queue.backlog / seconds, software.workers / load.time_alone(cores=1))
        return rate * load.cpu_per_request + software.idle_cpu

    def step(
        self, now: float, seconds: float, software: Software, load: Load, cores: float, memory_limit: float = math.inf
    ) -> Step:
        """Live through the `seconds` that end at `now`."""
        if self.process is None and self._restart_is_due(now):
            self.restarts += 1
            self.process = self._new_process(now)
        if (process := self.process) is None:
            return Step(_refused(load, seconds, cpu_seconds=0))

        if process.listening or not software.startup_cpu:
            outcome = _serve(process, software, load, cores, seconds)
        else:
            outcome = _start_up(process, software, load, cores, seconds)
        if process.memory > memory_limit:
            self._exit(process, now, "OOMKilled")
            return Step(_cut_off(outcome))

        queueing = outcome.response_time - load.time_alone(cores)
        failures = _probe(process, now, answer_time=queueing + software.cpu_per_probe / min(cores, 1))
        if any(failure.fatal for failure in failures):
            self._exit(process, now, "Error")
            return Step(_cut_off(outcome), failures)
        return Step(outcome, failures)

    def replace(self, now: float, restarts: int) -> None:
        """Start afresh with no back-off, as for a new image. `restarts` is the count from now on."""
        if self.process:
            self.last_exit = Exit("Completed", 0, self.process.started_at, now)
        self.restarts, self.process, self._next_back_off = restarts, self._new_process(now), 0

    def _new_process(self, now: float) -> Process:
        return Process(
            started_at=now,
            probers={kind: Prober(probe, now + probe.initial_delay) for kind, probe in self.probes.items()},
            started=ProbeKind.STARTUP not in self.probes,
            passes_readiness=ProbeKind.READINESS not in self.probes,
        )

    def _restart_is_due(self, now: float) -> bool:
        return self.restartable and (self.last_exit is None or now >= self.last_exit.finished_at + self.back_off)

    def _exit(self, process: Process, now: float, reason: Literal["Error", "OOMKilled"]) -> None:
        first = self._first_back_off
        forgiven = now - process.started_at > _FORGIVEN_AFTER * first
        self.back_off = 0 if forgiven else self._next_back_off
        self._next_back_off = min(2 * self.back_off or first, _LONGEST_BACK_OFF * first)
        self.process, self.last_exit = None, Exit(reason, _SIGKILL, process.started_at, now)


def _start_up(process: Process, software: Software, load: Load, cores: float, seconds: float) -> Outcome:
    left = max(software.startup_cpu - process.startup_cpu_done, 0)
    cpu_seconds = min(min(cores, 1) * seconds, left)
    process.startup_cpu_done += cpu_seconds
    process.listening = cpu_seconds == left
    progress = min(process.startup_cpu_done / software.startup_cpu, 1)
    process.memory = progress * max(software.memory, software.startup_memory)
    return _refused(load, seconds, cpu_seconds)


def _serve(process: Process, software: Software, load: Load, cores: float, seconds: float) -> Outcome:
    process.leaked += software.leak * seconds
    process.memory = software.memory + process.leaked
    if not process.listening:  # a start-up that takes no time still has its peak
        process.listening, process.memory = True, max(process.memory, software.startup_memory)
    background = min(software.idle_cpu, cores / 2)  # a thread of its own, which cannot crowd out the requests
    outcome = process.queue.step(load, cores - background, seconds, software.workers)
    return outcome._replace(cpu_seconds=outcome.cpu_seconds + background * seconds)


def _probe(process: Process, now: float, answer_time: float) -> tuple[ProbeFailure, ...]:
    """Run the probes that are due. Until the startup probe has passed, it is the only one."""
    failures = []
    for kind, prober in process.probers.items():
        if now < prober.due_at or process.started == (kind is ProbeKind.STARTUP):
            continue
        passed = process.listening and (prober.probe.connects_only or answer_time <= prober.probe.timeout)
        verdict = prober.record(now, passed)
        if verdict is not None and kind is ProbeKind.STARTUP:
            process.started = verdict
        if verdict is not None and kind is ProbeKind.READINESS:
            process.passes_readiness = verdict
        if not passed:
            fatal = verdict is False and kind is not ProbeKind.READINESS
            failures.append(ProbeFailure(kind, refused=not process.listening, fatal=fatal))
    return tuple(failures)


def _refused(load: Load, seconds: float, cpu_seconds: float) -> Outcome:
    """Nothing listens. A request that gets no answer counts as being as late as any can be."""
    arrived = load.rate * seconds
    return Outcome(BACKLOG_SECONDS, arrived, finished=0, dropped=arrived, in_flight=0, cpu_seconds=cpu_seconds)


def _cut_off(outcome: Outcome) -> Outcome:
    return outcome._replace(dropped=outcome.dropped + outcome.in_flight, in_flight=0)
