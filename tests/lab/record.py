"""What was seen during a run. No I/O. Times are seconds from the moment that the load starts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.e2e.traffic import Reply
from tests.lab.scenes import Arm, Scene

PERIOD = 5  # seconds between snapshots


class PodState(NamedTuple):
    """Sizes are those of the application's container: CPU in millicores, memory in bytes, 0 for no limit."""

    name: str
    ready: bool
    request: int
    limit: int = 0
    memory: int = 0


class Snapshot(NamedTuple):
    at: float
    pods: tuple[PodState, ...]  # without those that are being deleted
    restarts: int = 0  # of any container of any of its pods, since the load started
    binding: str = ""
    conditions: str = ""


class Usage(NamedTuple):
    """Of a workload's application containers, by Prometheus."""

    total: float  # millicores
    busiest: float  # millicores of the pod that uses most
    throttled: float = 0  # share of periods, in the pod that is throttled most


@dataclass
class Record:
    scene: Scene
    arm: Arm
    replies: list[Reply] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    usage: dict[int, Usage] = field(default_factory=dict)  # by time, each PERIOD
    problem: str = ""  # why its SLA could not be made

    @property
    def name(self) -> str:
        return f"{self.scene.name}-{self.arm}"

    @property
    def failures(self) -> list[float]:
        return [reply.at for reply in self.replies if not reply.ok]

    @property
    def restarts(self) -> int:
        return self.snapshots[-1].restarts

    @property
    def least_request(self) -> int:
        return min(pod.request for snapshot in self.snapshots for pod in snapshot.pods)


@dataclass
class MachineRecord:
    busy: list[float] = field(default_factory=list)  # the share of CPU time that was not idle, in each PERIOD
    lateness: list[float] = field(default_factory=list)  # how long after it was due each request was sent
