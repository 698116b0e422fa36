"""One container from second to second: its open cgroup, its counts since the last report, and what is wrong with it."""

from datetime import datetime

from trimtab.messages.agents import ContainerReading
from trimtab.messages.samples import Usage
from trimtab.runtime.telemetry import log
from trimtab_agent.cgroups import Cgroup, CgroupError, open_cgroup
from trimtab_agent.counters import Counters, Limits, NodeTime, usage_of
from trimtab_agent.stalls import StallDetector
from trimtab_agent.tree import Place, Tree

_GRACE_READS = 3  # a container that has ended loses its cgroup before its pod's status says so
_MOST_CORES = 1e5
_RESTARTED = "a counter of its cgroup has restarted"


class WatchedContainer:
    def __init__(self, id_: str, name: str) -> None:
        self._id, self._name = id_, name or id_
        self.cgroup: Cgroup | None = None
        self._limits = Limits(())
        self._run: list[Counters] = []  # the first is the last of the previous report
        self._stalls = StallDetector()
        self._cause = "its cgroup is not in the node's tree"  # why there is no open cgroup
        self._failed_reads = 0
        self._problem = ""
        self._logged: set[str] = set()

    def open(self, tree: Tree, place: Place) -> None:
        try:
            self.cgroup = open_cgroup(tree, place)
        except CgroupError as error:
            self._cause = str(error)

    def read(self, node: NodeTime | None, time: datetime, *, to_report: bool) -> Usage | None:
        """Returns the usage of the last second if it has begun to stall."""
        if self.cgroup:
            try:
                return self._read(self.cgroup, node, time, to_report)
            except CgroupError as error:
                self._cause = str(error)
                self.close()
        self._failed_reads += 1
        if self._failed_reads >= _GRACE_READS:
            self._complain(self._cause)
        return None

    def report(self, time: datetime) -> ContainerReading:
        """Of the time since the last report."""
        usage = usage_of(self._run, self._limits, time) if len(self._run) > 1 else None
        problem, self._problem, self._run = self._problem, "", self._run[-1:]
        return ContainerReading(self._id, usage, problem=problem)

    def close(self) -> None:
        if self.cgroup:
            self.cgroup.close()
        self.cgroup, self._run = None, []

    def _read(self, cgroup: Cgroup, node: NodeTime | None, time: datetime, to_report: bool) -> Usage | None:
        if to_report or not self._run:
            self._limits = cgroup.limits()
        now = cgroup.counters(node, exact=to_report)
        before, self._failed_reads = self._run[-1] if self._run else None, 0
        if before and not (now.follows(before) and now.cpu - before.cpu < _MOST_CORES * (now.at - before.at)):
            self._complain(_RESTARTED)
            before, self._run = None, []
        self._run.append(now)
        if before is None:
            return None
        urgent = None
        if self._stalls.suspects(before, now, self._limits):
            self._limits = cgroup.limits()
            second = usage_of((before, now), self._limits, time)
            urgent = second if self._stalls.is_news(before, now, second, self._limits) else None
        self._stalls.note(before, now)
        return urgent

    def _complain(self, problem: str) -> None:
        self._problem = problem
        if problem not in self._logged:
            self._logged.add(problem)
            log.warning("container at fault", container=self._name, cause=problem)
