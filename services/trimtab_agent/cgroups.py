"""Reads one container's files, on cgroup v1 or v2."""

import errno
import time
from abc import ABC, abstractmethod
from pathlib import Path

from trimtab_agent.counters import Counters, Limits, Memory, NodeTime, Throttling
from trimtab_agent.kernel_files import KernelFile
from trimtab_agent.tree import Place, Tree, subgroup_of

_NO_MEMORY_LIMIT = 2**62  # v1 writes a figure near 2**63
_MEMORY_DRIFT = 0.01  # memory.stat is the dearest file, so between reports it is read only when usage has moved by this
_NEAR_LIMIT = 0.9
_LARGEST = 2**64
_FAILURES = (OSError, ValueError, LookupError, ZeroDivisionError)


class CgroupError(Exception):
    """A container's cgroup cannot be read."""


class Cgroup(ABC):
    """Its methods raise CgroupError."""

    _memory_usage: KernelFile | None
    _memory_events: KernelFile | None
    _memory_limits: list[KernelFile]
    _weights: list[KernelFile]

    def __init__(self, tree: Tree, place: Place) -> None:
        self._files: list[KernelFile] = []
        self._usage_at_split = self._inactive = self._droppable = 0
        self._memory_limit: int | None = None
        levels = [*filter(None, [subgroup_of(tree, place)]), place.container, place.pod]
        self._cpu_folders = [f"{tree.cpu}/{level}" for level in levels]
        self._memory_folders = [f"{tree.memory}/{level}" for level in levels]
        try:
            self._cpu_stats = [self._file(f"{folder}/cpu.stat") for folder in self._cpu_folders]
            self._cpu_pressure = self._optional(f"{tree.pressure}/{place.container}/cpu.pressure")
            # The v2 tree beside a v1 tree has no memory controller, but tasks' waits are still counted in it.
            self._memory_pressure = self._optional(f"{tree.pressure}/{place.container}/memory.pressure")
            self._memory_stat = self._file(f"{tree.memory}/{place.container}/memory.stat")
            self._open(tree, place)
        except _FAILURES as error:
            self.close()
            raise _explanation(error) from error

    @property
    def has_pressure(self) -> bool:
        return self._cpu_pressure is not None

    def counters(self, node: NodeTime | None, *, exact: bool) -> Counters:
        """Unless `exact`, the caches' share of its memory may be that of an earlier second."""
        try:
            at = time.monotonic()
            cpu, throttling = self._cpu()
            return Counters(
                at,
                cpu,
                throttling,
                _waited(self._cpu_pressure),
                self._memory(exact),
                _waited(self._memory_pressure),
                self._oom_kills(),
                node,
            )
        except _FAILURES as error:
            raise _explanation(error) from error

    def limits(self) -> Limits:
        try:
            quotas = tuple(self._quota(level) for level in range(len(self._cpu_folders)))
            memory = [file.read().strip() for file in self._memory_limits]
            limits = (_count(text) for text in memory if text != b"max")
            self._memory_limit = min((limit for limit in limits if limit < _NO_MEMORY_LIMIT), default=None)
            return Limits(quotas, sum(_count(file.read()) for file in self._weights), self._memory_limit)
        except _FAILURES as error:
            raise _explanation(error) from error

    def close(self) -> None:
        for file in self._files:
            file.close()

    @abstractmethod
    def _open(self, tree: Tree, place: Place) -> None:
        """Finds the files whose names differ between the versions."""

    @abstractmethod
    def _cpu(self) -> tuple[float, tuple[Throttling, ...]]: ...

    @abstractmethod
    def _quota(self, level: int) -> float | None: ...

    @abstractmethod
    def _caches(self, stat: dict[bytes, bytes]) -> tuple[int, int]:
        """The bytes that Kubernetes leaves out of the working set, and all that the kernel can drop."""

    def _memory(self, exact: bool) -> Memory | None:
        if self._memory_usage is None:
            return None
        usage = _count(self._memory_usage.read())
        # At its limit a container's usage stands still, while what it needs pushes the cache out.
        near_limit = self._memory_limit is not None and usage >= _NEAR_LIMIT * self._memory_limit
        if exact or near_limit or abs(usage - self._usage_at_split) > _MEMORY_DRIFT * usage:
            self._usage_at_split = usage
            self._inactive, self._droppable = self._caches(self._memory_stat.fields())
        return Memory(max(usage - self._inactive, 0), max(usage - self._droppable, 0))

    def _oom_kills(self) -> int | None:
        kills = self._memory_events.fields().get(b"oom_kill") if self._memory_events else None
        return None if kills is None else _count(kills)

    def _file(self, path: str) -> KernelFile:
        self._files.append(KernelFile(path))
        return self._files[-1]

    def _optional(self, path: str) -> KernelFile | None:
        file = self._file(path)
        return file if file.exists() else None

    def _present(self, folders: list[str], name: str) -> list[KernelFile]:
        return list(filter(None, (self._optional(f"{folder}/{name}") for folder in folders)))


class CgroupV2(Cgroup):
    def _open(self, tree: Tree, place: Place) -> None:
        self._memory_usage = self._optional(f"{tree.memory}/{place.container}/memory.current")
        self._memory_events = self._optional(f"{tree.memory}/{place.container}/memory.events")
        self._memory_limits = self._present(self._memory_folders, "memory.max")
        self._weights = self._present(self._cpu_folders[:-1], "cpu.weight")
        self._quotas = [self._optional(f"{folder}/cpu.max") for folder in self._cpu_folders]

    def _cpu(self) -> tuple[float, tuple[Throttling, ...]]:
        stats = [file.fields() for file in self._cpu_stats]
        throttling = tuple(_throttling(stat, b"throttled_usec", 1e6) for stat in stats)
        return _count(stats[-2][b"usage_usec"]) / 1e6, throttling

    def _quota(self, level: int) -> float | None:
        if (file := self._quotas[level]) is None:
            return None
        quota, period = file.read().split()
        return None if quota == b"max" else _count(quota) / _count(period)

    def _caches(self, stat: dict[bytes, bytes]) -> tuple[int, int]:
        # Unlike `file`, these two leave out tmpfs and shared memory, which cannot be dropped.
        inactive, active = _count(stat[b"inactive_file"]), _count(stat[b"active_file"])
        return inactive, inactive + active + _count(stat.get(b"slab_reclaimable", b"0"))


class CgroupV1(Cgroup):
    def _open(self, tree: Tree, place: Place) -> None:
        self._cpu_usage = self._file(f"{tree.cpuacct}/{place.container}/cpuacct.usage")
        self._memory_usage = self._optional(f"{tree.memory}/{place.container}/memory.usage_in_bytes")
        self._memory_events = self._optional(f"{tree.memory}/{place.container}/memory.oom_control")
        self._memory_limits = self._present(self._memory_folders, "memory.limit_in_bytes")
        self._weights = self._present(self._cpu_folders[:-1], "cpu.shares")
        self._quotas = [self._optional(f"{folder}/cpu.cfs_quota_us") for folder in self._cpu_folders]
        self._periods = [self._file(f"{folder}/cpu.cfs_period_us") for folder in self._cpu_folders]

    def _cpu(self) -> tuple[float, tuple[Throttling, ...]]:
        throttling = tuple(_throttling(file.fields(), b"throttled_time", 1e9) for file in self._cpu_stats)
        return _count(self._cpu_usage.read()) / 1e9, throttling

    def _quota(self, level: int) -> float | None:
        file = self._quotas[level]
        if file is None or (quota := file.read().strip()) == b"-1":
            return None
        return _count(quota) / _count(self._periods[level].read())

    def _caches(self, stat: dict[bytes, bytes]) -> tuple[int, int]:
        inactive = _count(stat[b"total_inactive_file"])
        return inactive, inactive + _count(stat[b"total_active_file"])


def open_cgroup(tree: Tree, place: Place) -> Cgroup:
    return CgroupV2(tree, place) if tree.version == 2 else CgroupV1(tree, place)


def node_time(stat: KernelFile) -> NodeTime | None:
    """From /proc/stat, which is the node's in every container. Time that a hypervisor took counts as busy."""
    try:
        ticks = [_count(word) for word in stat.read().split(maxsplit=9)[1:9]]
        return NodeTime(sum(ticks), idle=ticks[3] + ticks[4])
    except (OSError, ValueError, IndexError):
        return None


def _throttling(stat: dict[bytes, bytes], time_key: bytes, units_a_second: float) -> Throttling:
    if b"nr_periods" not in stat:  # the CPU controller is not turned on at this level
        return Throttling()
    return Throttling(
        _count(stat[b"nr_periods"]), _count(stat[b"nr_throttled"]), _count(stat[time_key]) / units_a_second
    )


def _waited(pressure: KernelFile | None) -> float | None:
    """The `total` of the `some` line, which comes first."""
    if pressure is None:
        return None
    return _count(pressure.read().split(maxsplit=5)[4].removeprefix(b"total=")) / 1e6


def _count(text: bytes) -> int:
    if not 0 <= (count := int(text)) < _LARGEST:
        raise ValueError(count)
    return count


def _explanation(error: Exception) -> CgroupError:
    if not isinstance(error, OSError):
        return CgroupError("a file of its cgroup is malformed")
    if error.errno in (errno.ENOENT, errno.ENODEV):
        return CgroupError("its cgroup has vanished")
    return CgroupError(f"cannot read its cgroup's {Path(error.filename or 'files').name}: {error.strerror}")
