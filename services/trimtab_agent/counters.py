"""What a kernel counts for a container, and the usage that a run of such counts amounts to. No I/O and no clock."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from trimtab.messages.samples import Usage

_PART_IN_THROTTLING = 0.1  # of its pod's quota; a container that used less is a bystander


class Throttling(Struct, frozen=True, gc=False):
    """Under one quota."""

    periods: int = 0
    throttled_periods: int = 0
    seconds: float = 0

    def since(self, before: "Throttling") -> "Throttling":
        return Throttling(
            self.periods - before.periods,
            self.throttled_periods - before.throttled_periods,
            self.seconds - before.seconds,
        )


class Memory(Struct, frozen=True, gc=False):
    """In bytes."""

    working_set: int
    needed: int


class NodeTime(Struct, frozen=True, gc=False):
    """In ticks of all CPUs."""

    total: int
    idle: int


class Counters(Struct, frozen=True, gc=False):
    """One container at one moment. Times are seconds since its cgroup was made. None is what the kernel lacks."""

    at: float  # monotonic
    cpu: float
    throttling: tuple[Throttling, ...]  # under each quota above its processes, its pod's last
    cpu_pressure: float | None = None
    memory: Memory | None = None
    memory_pressure: float | None = None
    oom_kills: int | None = None
    node: NodeTime | None = None

    def follows(self, before: "Counters") -> bool:
        """False if a counter has restarted."""
        if self.cpu < before.cpu or len(self.throttling) != len(before.throttling):
            return False
        for new, old in zip(self.throttling, before.throttling, strict=True):
            if new.periods < old.periods or new.throttled_periods < old.throttled_periods or new.seconds < old.seconds:
                return False
        return not (
            _fell(before.cpu_pressure, self.cpu_pressure)
            or _fell(before.memory_pressure, self.memory_pressure)
            or _fell(before.oom_kills, self.oom_kills)
        )


class Limits(NamedTuple):
    quotas: tuple[float | None, ...]  # in cores, in the order of `Counters.throttling`
    weight: int | None = None  # it changes with the CPU request
    memory: int | None = None

    @property
    def quota(self) -> float | None:
        return min(filter(None, self.quotas), default=None)


def usage_of(run: Sequence[Counters], limits: Limits, time: datetime) -> Usage:
    """From the first of two or more counts to the last, which was taken at `time`."""
    first, last = run[0], run[-1]
    window = last.at - first.at
    cores = (last.cpu - first.cpu) / window
    throttled, throttled_time = _throttling(first, last, limits, cores)
    return Usage(
        time,
        round(window, 3),
        round(cores, 5),
        memory=last.memory.working_set if last.memory else None,
        throttled=throttled,
        peak_cores=round(max((new.cpu - old.cpu) / (new.at - old.at) for old, new in pairwise(run)), 5),
        quota=limits.quota,
        throttled_time=throttled_time,
        cpu_pressure=_share(first.cpu_pressure, last.cpu_pressure, window),
        node_busy=busy_share(first.node, last.node),
        memory_needed=max((each.memory.needed for each in run[1:] if each.memory), default=None),
        memory_pressure=_share(first.memory_pressure, last.memory_pressure, window),
        oom_kills=last.oom_kills,
    )


def busy_share(before: NodeTime | None, after: NodeTime | None) -> float | None:
    if before is None or after is None or after.total <= before.total:
        return None
    return _share(before.total - before.idle, after.total - after.idle, after.total - before.total)


def _throttling(first: Counters, last: Counters, limits: Limits, cores: float) -> tuple[float | None, float | None]:
    """The share of periods, and the seconds a second, under whichever quota held it back most."""
    if limits.quota is None:
        return None, None
    window = last.at - first.at
    under = [new.since(old) for old, new in zip(first.throttling, last.throttling, strict=True)]
    pod_quota, pod_held = limits.quotas[-1], min(under[-1].seconds / window, 1)
    if pod_quota and pod_quota not in limits.quotas[:-1] and cores < _PART_IN_THROTTLING * pod_quota * pod_held:
        under.pop()
    share = max((each.throttled_periods / each.periods for each in under if each.periods), default=0)
    return round(min(share, 1), 4), round(max(each.seconds for each in under) / window, 4)


def _share(before: float | None, after: float | None, whole: float) -> float | None:
    if before is None or after is None:
        return None
    return round(min(max((after - before) / whole, 0), 1), 4)


def _fell(before: float | None, after: float | None) -> bool:
    return before is not None and after is not None and after < before
