"""What the trial runs, and in which order. No I/O. CPU is in millicores, and times are in seconds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from tests.lab.software import GUNICORN, TOMCAT, Request, Software, get

TARGET = 0.25  # for the 99th percentile
PODS = 2  # that every policy starts with, and keeps at least
UTILISATION = 70  # of trimtab's SLA with no sidecar
SCALE_IN = 120  # as long as trimtab's longest hold on a size; the default would be a quarter of the day

OURS = ("trimtab", "trimtab-sidecar")
HPAS = ("hpa-30", "hpa-50", "hpa-70")
FIXED = "fixed"
_RUNGS, _RUNG = 15, 1.1  # fixed sizes, each a tenth above the last; four runs find the least that meets the target


class Timing(NamedTuple):
    warm_up: int  # under load, and not counted
    day: int

    @property
    def seconds(self) -> int:
        return self.warm_up + self.day

    @property
    def with_start_up(self) -> int:
        return self.seconds + 120


FULL, PILOT = Timing(180, 1200), Timing(20, 80)


@dataclass(frozen=True)
class Service:
    name: str
    software: Software
    request: Request
    rate: float  # requests a second, over the day
    cost: float  # about the CPU seconds of one; it only places the fixed sizes
    template: int  # of a pod
    memory: str
    is_guaranteed: bool = False  # otherwise it has no CPU limit

    @property
    def ladder(self) -> list[int]:
        """The sizes of a pod among which the best fixed one is sought."""
        return [round(1000 * self.rate * self.cost / PODS * _RUNG**rung) for rung in range(_RUNGS)]


_SERVLET = get("/examples/servlets/servlet/HelloWorldExample")
SERVICES = {
    service.name: service
    for service in (
        Service("gunicorn", GUNICORN, get("/bytes/25000"), 28, 0.02, 300, "192Mi"),
        Service("tomcat", TOMCAT, _SERVLET, 50, 0.001, 100, "384Mi"),
        Service("small", GUNICORN, get("/bytes/8000"), 16, 0.008, 200, "192Mi", is_guaranteed=True),
    )
}


class Run(NamedTuple):
    service: str
    policy: str  # one of OURS or HPAS, or `fixed-` and a pod's size
    seed: int

    @property
    def name(self) -> str:
        return f"{self.service}-{self.policy}-{self.seed}"

    @property
    def family(self) -> str:
        return FIXED if self.policy.startswith(FIXED) else self.policy

    @property
    def setting(self) -> int:
        """An HPA's target, or a fixed size."""
        return int(self.policy.rpartition("-")[2])


class Result(Struct, frozen=True, kw_only=True):
    """Of one run's day. Cores are means over it."""

    run: Run
    commit: str
    timing: Timing
    requested: float  # by every container of every pod, from its creation until it is gone
    used: float  # by the application
    p99: float
    sent: int
    failed: int
    own_use: float  # by trimtab's services, its bus and its agent
    predicted: float  # what the backtest says of `requested`

    @property
    def meets_target(self) -> bool:
        return self.p99 <= TARGET and not self.failed


def pending(
    services: Iterable[str], families: Sequence[str], seeds: Sequence[int], done: Mapping[Run, Result]
) -> Iterator[tuple[Run, int]]:
    """The runs that can be made now, each with the number of runs that it stands for: itself and its search's rest."""
    for seed in seeds:
        for service in services:
            for family in families:
                if family == FIXED:
                    yield from _next_fixed(SERVICES[service], seed, done)
                elif (run := Run(service, family, seed)) not in done:
                    yield run, 1


def _next_fixed(service: Service, seed: int, done: Mapping[Run, Result]) -> Iterator[tuple[Run, int]]:
    """Bisects the ladder anew for each seed, so the fixed size knows the very arrivals that it will get."""
    sizes = service.ladder
    while sizes:
        middle = len(sizes) // 2
        if (run := Run(service.name, f"{FIXED}-{sizes[middle]}", seed)) not in done:
            yield run, len(sizes).bit_length()
            return
        sizes = sizes[:middle] if done[run].meets_target else sizes[middle + 1 :]
