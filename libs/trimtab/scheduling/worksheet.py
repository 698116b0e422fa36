"""What is known of one shape on every node. Between two pods of that shape, only changed rows are worked out again."""

import numpy as np

from trimtab.scheduling.diagnosis import rejected
from trimtab.scheduling.inventory import Ints, Mask
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Plugin, PluginError, Reach
from trimtab.scheduling.profile import Profile
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.state import State

_Scorer = tuple[Plugin, int]


class Stages:
    """A profile's plugins, sorted by how long their answers hold."""

    def __init__(self, profile: Profile) -> None:
        self.filters = {reach: [each for each in profile.filters if each.reach is reach] for reach in Reach}
        self.scorers: dict[Reach, list[_Scorer]] = {reach: [] for reach in Reach}
        for plugin, weight in profile.scorers:
            # Normalising needs all feasible nodes, which defeats keeping a sum by row.
            relative = plugin.reach is Reach.PODS and plugin.has("normalize")
            self.scorers[Reach.CLUSTER if relative else plugin.reach].append((plugin, weight))
        self.local_filters, self.cluster_filters = self.filters[Reach.PODS], self.filters[Reach.CLUSTER]
        self.local_scorers, self.cluster_scorers = self.scorers[Reach.PODS], self.scorers[Reach.CLUSTER]


class Worksheet:
    def __init__(self, pod: Shape, state: State, stages: Stages) -> None:
        self._pod, self._state, self._stages = pod, state, stages
        self._everywhere = Nodes(state)
        self._fixed_rejections = rejected(stages.filters[Reach.NODE], pod, self._everywhere)
        self._fixed_scores = np.zeros(len(state.inventory), np.int64)
        self._relative: list[tuple[Plugin, int, Ints]] = []
        self._error: PluginError | None = None
        try:
            self._score_once()
        except PluginError as error:
            self._error = error  # it counts only if there is a choice to make
        self._rejections, self._scores = self._work_out(self._everywhere)
        self._version = state.version

    def rejections(self) -> Mask:
        self._catch_up()
        return rejected(self._stages.cluster_filters, self._pod, self._everywhere, self._rejections)

    def totals(self, feasible: Ints) -> Ints:
        """Call after `rejections`."""
        if self._error:
            raise self._error
        totals = self._scores[feasible]
        for plugin, weight, scores in self._relative:
            totals += weight * plugin.normalize(scores[feasible])
        nodes = Nodes(self._state, feasible)
        for plugin, weight in self._stages.cluster_scorers:
            if (raw := plugin.score(self._pod, nodes)) is not None:
                totals += weight * plugin.normalize(for_each(raw, nodes))
        return totals

    def _score_once(self) -> None:
        for plugin, weight in self._stages.scorers[Reach.NODE]:
            scores = plugin.score(self._pod, self._everywhere)
            if isinstance(scores, int):
                self._fixed_scores += weight * plugin.normalize(np.array([scores])).item()
            elif scores is not None and plugin.has("normalize"):
                self._relative.append((plugin, weight, scores))
            elif scores is not None:
                self._fixed_scores += weight * scores

    def _catch_up(self) -> None:
        changed = self._state.changed_since(self._version)
        if changed is None or 2 * len(changed) > len(self._scores):
            self._rejections, self._scores = self._work_out(self._everywhere)
        elif changed:
            rows = np.array(changed)
            self._rejections[rows], self._scores[rows] = self._work_out(Nodes(self._state, rows))
        self._version = self._state.version

    def _work_out(self, nodes: Nodes) -> tuple[Mask, Ints]:
        scores = nodes.pick(self._fixed_scores)
        for plugin, weight in self._stages.local_scorers:
            if (raw := plugin.score(self._pod, nodes)) is not None:
                scores = scores + (raw if weight == 1 else weight * raw)
        return rejected(self._stages.local_filters, self._pod, nodes, nodes.pick(self._fixed_rejections)), scores


def for_each(scores: Ints | int, nodes: Nodes) -> Ints:
    return np.full(len(nodes), scores) if isinstance(scores, int) else scores
