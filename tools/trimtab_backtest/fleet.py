"""The pods of the modelled workload, and what Kubernetes would do with them.

Load is spread evenly, so pods of one size and revision behave alike. They are kept as one group, which makes the
cost of a step independent of their number.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import count

from trimtab.api.sla import Survive
from trimtab_backtest.scenario import ZONES, Scenario
from trimtab_workload.model import PodModel

_SURGE = _UNAVAILABLE = 0.25  # a Deployment's defaults
_numbers = count()


@dataclass(eq=False, slots=True)
class Group:
    pods: int
    cores: float
    ready_at: float
    outdated: bool = False  # a rollout will replace it
    resizing_to: float = 0
    model: PodModel = field(default_factory=PodModel)
    number: int = field(default_factory=lambda: next(_numbers))


class Fleet:
    def __init__(self, scenario: Scenario, replicas: int, cores: float) -> None:
        self._scenario = scenario
        self.replicas = replicas
        self.template = scenario.pod_cores
        self.serving, self.starting = [Group(replicas, cores, -math.inf)], list[Group]()
        self.ready, self.changed_at = replicas, -math.inf
        self.now, self.writes, self.zones = 0.0, 0, ZONES
        self.rolling = False

    @property
    def largest_group(self) -> Group:
        """Of those that serve, the one with the most pods."""
        return max(self.serving, key=lambda group: group.pods)

    def room(self, group: Group) -> float:
        """On packed nodes, whatever a pod does not hold is taken."""
        return group.cores if self._scenario.packed else self._scenario.max_cores

    def spread(self, survive: Survive) -> tuple[int, ...]:
        """The serving pods in each zone, or on each node, the fullest first. Each pod has a node of its own."""
        if survive != "Zone":
            return (1,) * self.ready if survive == "Node" else ()
        each, more = divmod(self.ready, self.zones)
        return tuple(filter(None, (each + (zone < more) for zone in range(self.zones))))

    def resize(self, group: Group, cores: float) -> None:
        """It takes effect one step later."""
        cores = min(cores, self.room(group))
        if cores != (group.resizing_to or group.cores):
            group.resizing_to = cores
            self.writes += group.pods

    def scale(self, replicas: int) -> None:
        if replicas != self.replicas:
            self.replicas = replicas
            self.writes += 1
            self._reconcile()

    def split(self, group: Group, pods: int) -> Group:
        """Some of a serving group's pods, as a group of their own."""
        if pods == group.pods:
            return group
        group.pods -= pods
        self.serving.append(Group(pods, group.cores, group.ready_at, group.outdated, model=replace(group.model)))
        return self.serving[-1]

    def evict(self, group: Group, pods: int) -> None:
        group.pods -= pods
        self.writes += pods
        self._reconcile()

    def roll_out(self) -> None:
        for group in (*self.serving, *self.starting):
            group.outdated = True
        self.rolling = True

    def lose_a_zone(self) -> None:
        self._remove(self.serving, min(math.ceil(self.ready / self.zones), self.ready - 1))
        self.zones -= 1
        self._reconcile()

    def advance(self, now: float) -> None:
        self.now = now
        for group in (*self.serving, *self.starting):
            if group.resizing_to:
                group.cores, group.resizing_to = group.resizing_to, 0
        if self.rolling or (self.starting and self.starting[0].ready_at <= now):
            self.serving += [group for group in self.starting if group.ready_at <= now]
            self.starting = [group for group in self.starting if group.ready_at > now]
            self._reconcile()
        if len(self.serving) > 1:
            self._merge()

    def _reconcile(self) -> None:
        """What the Deployment and ReplicaSet controllers do. Pods that do not serve yet are removed first."""
        groups = [*self.serving, *self.starting]
        old, new = [g for g in groups if g.outdated], [g for g in groups if not g.outdated]
        if old:
            unneeded = _pods(self.serving) - (self.replicas - math.floor(_UNAVAILABLE * self.replicas))
            self._remove(old, max(unneeded, 0) + _pods([g for g in self.starting if g.outdated]))
        allowed = self.replicas + math.ceil(_SURGE * self.replicas) - _pods(old)
        missing = min(self.replicas, max(allowed, _pods(new))) - _pods(new)
        if missing > 0:
            self.starting.append(Group(missing, self.template, self.now + self._scenario.pod_delay))
        self._remove(new, -missing)
        self.serving, self.starting = [g for g in self.serving if g.pods], [g for g in self.starting if g.pods]
        self.rolling = any(group.pods for group in old)
        if self.ready != _pods(self.serving):
            self.ready, self.changed_at = _pods(self.serving), self.now

    def _remove(self, groups: list[Group], pods: int) -> None:
        for group in reversed(groups):
            taken = max(min(pods, group.pods), 0)
            group.pods, pods = group.pods - taken, pods - taken

    def _merge(self) -> None:
        alike: dict[tuple[float, bool], Group] = {}
        for group in self.serving:
            if (kept := alike.setdefault((group.cores, group.outdated), group)) is not group:
                share = group.pods / (kept.pods + group.pods)
                kept.model.backlog += share * (group.model.backlog - kept.model.backlog)
                kept.model.serving += share * (group.model.serving - kept.model.serving)
                kept.pods += group.pods
        self.serving = list(alike.values())


def _pods(groups: list[Group]) -> int:
    return sum(group.pods for group in groups)
