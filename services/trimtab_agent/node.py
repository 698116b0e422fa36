"""The containers that are read on this node."""

import math
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from trimtab.messages.agents import ContainerReading
from trimtab.runtime.telemetry import log
from trimtab_agent.cgroups import node_time
from trimtab_agent.container import WatchedContainer
from trimtab_agent.kernel_files import KernelFile
from trimtab_agent.tree import Tree, find_containers

_LONGEST_SEARCH_PAUSE = 30  # a sandboxed container, as under gVisor or Kata, may never have a cgroup here


class WatchedNode:
    def __init__(self, tree: Tree, proc: Path) -> None:
        self._tree = tree
        self._stat = KernelFile(str(proc / "stat"))
        self._containers: dict[str, WatchedContainer] = {}
        self._searched_at, self._search_pause = -math.inf, 0.0
        self._said_no_pressure = False

    def __len__(self) -> int:
        return len(self._containers)

    def watch(self, names: Mapping[str, str]) -> None:
        """These and no others, by ID."""
        for id_ in self._containers.keys() - names.keys():
            self._containers.pop(id_).close()
        for id_, name in names.items():
            if id_ not in self._containers:
                self._containers[id_] = WatchedContainer(id_, name)
                self._search_pause = 0

    def read(self, now: datetime, *, to_report: bool) -> list[ContainerReading]:
        """Call it each second. Returns the containers that have begun to stall."""
        self._open_missing()
        node, stalled = node_time(self._stat), []
        for id_, container in self._containers.items():
            if second := container.read(node, now, to_report=to_report):
                stalled.append(ContainerReading(id_, second))
        return stalled

    def report(self, now: datetime) -> list[ContainerReading]:
        return [container.report(now) for container in self._containers.values()]

    def close(self) -> None:
        self.watch({})
        self._stat.close()

    def _open_missing(self) -> None:
        missing = {id_: container for id_, container in self._containers.items() if container.cgroup is None}
        if not missing:
            self._search_pause = 0
            return
        if time.monotonic() - self._searched_at < self._search_pause:
            return
        self._searched_at = time.monotonic()
        self._search_pause = min(2 * self._search_pause + 0.5, _LONGEST_SEARCH_PAUSE)
        places = find_containers(self._tree)
        for id_ in missing.keys() & places.keys():
            container = missing[id_]
            container.open(self._tree, places[id_])
            if container.cgroup and not container.cgroup.has_pressure and not self._said_no_pressure:
                self._said_no_pressure = True
                log.warning("the kernel has no pressure files, so stalls are told from throttling and use alone")
